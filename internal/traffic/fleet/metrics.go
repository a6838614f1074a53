package fleet

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"stormwatch/model/observe"
)

type metrics struct {
	handler http.Handler
	clients *prometheus.GaugeVec
	events  map[observe.EventKind]*prometheus.CounterVec
	late    prometheus.Histogram
}

func newMetrics(cohorts []Cohort, logins bool) *metrics {
	const prefix = "stormwatch_fleet_"
	registry := prometheus.NewRegistry()
	counter := func(name, help string, outcomes ...observe.Outcome) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, []string{"cohort", "outcome"})
		registry.MustRegister(vector)
		// A series that first appears in a storm would lose that storm's count.
		for _, cohort := range cohorts {
			for _, outcome := range outcomes {
				vector.WithLabelValues(cohort.Name, string(outcome))
			}
		}
		return vector
	}
	answers := []observe.Outcome{observe.Accepted, observe.Shed, observe.Expired, observe.Rejected, observe.Failed, observe.Local}
	m := &metrics{
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		clients: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: prefix + "clients", Help: "Clients, by how they get their updates.",
		}, []string{"cohort", "transport"}),
		events: map[observe.EventKind]*prometheus.CounterVec{
			observe.EventAttempt: counter("attempts_total", "Requests for a stream.", answers...),
			observe.EventPoll:    counter("polls_total", "Poll requests.", answers...),
			observe.EventEnd:     counter("streams_ended_total", "Streams that ended.", observe.Reset, observe.Closed, observe.Silent, observe.Left),
		},
		late: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "attempt_lateness_seconds", Help: "How long after its planned time an attempt began.",
			Buckets: prometheus.ExponentialBuckets(0.005, 2, 11),
		}),
	}
	if logins {
		m.events[observe.EventLogin] = counter("logins_total", "Requests for a token.", answers...)
	}
	for _, cohort := range cohorts {
		for _, transport := range []observe.Transport{observe.Streaming, observe.Polling, observe.Waiting, observe.Gone} {
			m.clients.WithLabelValues(cohort.Name, string(transport))
		}
	}
	registry.MustRegister(m.clients, m.late, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// count takes one client's change of transport, from "" at first, and the events that came with it.
func (m *metrics) count(cohort string, from, to observe.Transport, events []observe.ClientEvent) {
	if from != to {
		m.clients.WithLabelValues(cohort, string(to)).Inc()
		if from != "" {
			m.clients.WithLabelValues(cohort, string(from)).Dec()
		}
	}
	for i := range events {
		event := &events[i]
		m.events[event.Kind].WithLabelValues(cohort, string(event.Outcome)).Inc()
		if event.Planned != 0 {
			m.late.Observe((event.At - event.Planned).Duration().Seconds())
		}
	}
}
