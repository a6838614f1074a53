package server

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"stormwatch/internal/policy"
)

type metrics struct {
	handler             http.Handler
	accepted, polls     prometheus.Counter
	attempts, abandoned prometheus.Counter
	pending             prometheus.Gauge
	shed                *prometheus.CounterVec
}

func newMetrics(s *Server) *metrics {
	registry := prometheus.NewRegistry()
	add := promauto.With(registry)
	m := &metrics{
		handler:   promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		accepted:  add.NewCounter(prometheus.CounterOpts{Name: "stormwatch_streams_accepted_total", Help: "Streams opened."}),
		attempts:  add.NewCounter(prometheus.CounterOpts{Name: "stormwatch_stream_attempts_total", Help: "Requests for a stream."}),
		abandoned: add.NewCounter(prometheus.CounterOpts{Name: "stormwatch_streams_abandoned_total", Help: "Requests for a stream whose client left before the answer."}),
		pending:   add.NewGauge(prometheus.GaugeOpts{Name: "stormwatch_streams_pending", Help: "Requests for a stream that wait for their handshake."}),
		polls:     add.NewCounter(prometheus.CounterOpts{Name: "stormwatch_polls_total", Help: "Polls answered."}),
		shed:      add.NewCounterVec(prometheus.CounterOpts{Name: "stormwatch_streams_shed_total", Help: "Streams refused."}, []string{"reason"}),
	}
	// A series that appears with its first burst hides that burst from rate().
	for _, reason := range []policy.Reason{policy.ReasonCap, policy.ReasonRate, policy.ReasonOutage, policy.ReasonDraining} {
		m.shed.WithLabelValues(string(reason))
	}
	add.NewCounterFunc(
		prometheus.CounterOpts{Name: "stormwatch_origin_reads_total", Help: "Reads of the origin that the cache did not spare."},
		func() float64 { return float64(s.cache.reads.Load()) })
	add.NewGauge(prometheus.GaugeOpts{Name: "stormwatch_start_time_seconds", Help: "When this instance started, in Unix time."}).
		Set(float64(time.Now().UnixMicro()) / 1e6)

	active := prometheus.NewDesc("stormwatch_streams_active", "Streams open.", nil, nil)
	limit := prometheus.NewDesc("stormwatch_streams_limit", "The cap in force; absent when there is none.", nil, nil)
	version := prometheus.NewDesc("stormwatch_flags_version", "The newest version, and the hash of its state.", []string{"hash"}, nil)
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		open, most := s.streams.Load()
		out <- prometheus.MustNewConstMetric(active, prometheus.GaugeValue, float64(open))
		if most != policy.NoLimit {
			out <- prometheus.MustNewConstMetric(limit, prometheus.GaugeValue, float64(most))
		}
		head := s.config.Origin.latest()
		out <- prometheus.MustNewConstMetric(version, prometheus.GaugeValue, float64(head.version), head.hash)
	}))
	return m
}
