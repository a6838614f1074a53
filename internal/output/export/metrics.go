package export

import (
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model/view"
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("stormwatch_"+name, help, labels, nil)
}

// The figures are named watch_..., so that a Prometheus that scrapes both cannot take them for the reference server's.
var (
	stateMetric     = gauge("state", "1 for the present state, and 0 for the others.", "state")
	allClearMetric  = gauge("all_clear", "1 when the dashboard would be green.")
	findingMetric   = gauge("finding", "1 while a finding stands, and 0 once it has gone.", "id")
	sourceMetric    = gauge("source_up", "1 when a source answers.", "source")
	undecidedMetric = gauge("watch_undecided", "Findings with a hint but too little evidence.")
	doubtsMetric    = gauge("watch_doubts", "Suspect readings, which are reasons not to trust the figures.")
	streamsMetric   = gauge("watch_streams", "Open streams.")
	partialMetric   = gauge("watch_streams_partial", "1 when some instances did not answer, so that the streams are a lower bound.")
	expectedMetric  = gauge("watch_expected_streams", "Streams that would be open if every client were connected.")
	missingMetric   = gauge("watch_missing_streams", "Clients that want a stream and have none: the low end, the estimate and the high end.", "bound")
	recordingMetric = gauge("watch_recording_ok", "0 after a recording could not be written.")
	pendingMetric   = gauge("watch_pending_attempts", "Arrivals that await an answer.")
	flowMetric      = gauge("watch_flow_per_second", "Arrivals, what became of them, and streams that ended.", "flow")
	clientsMetric   = gauge("watch_clients", "Clients, by how their version compares with the reference.", "status")
	onsetMetric     = gauge("watch_storm_onset_timestamp_seconds", "When the open storm began.")
	etaMetric       = gauge("watch_storm_eta_seconds", "Time until the open storm is over, if its trend holds.")

	groupStreamsMetric  = gauge("watch_group_streams", "Open streams of one group.", "label", "value")
	groupExpectedMetric = gauge("watch_group_expected_streams", "Expected streams of one group.", "label", "value")
	groupMissingMetric  = gauge("watch_group_missing_streams", "Missing clients of one group.", "label", "value", "bound")
)

// samples is one scrape.
type samples struct {
	out chan<- prometheus.Metric
	// sent keeps two things of one name from failing the whole scrape.
	sent map[series]bool
}

type series struct {
	metric *prometheus.Desc
	labels string
}

func (m samples) add(metric *prometheus.Desc, value float64, labels ...string) {
	id := series{metric, strings.Join(labels, "\x00")}
	if sample, err := prometheus.NewConstMetric(metric, prometheus.GaugeValue, value, labels...); err == nil && !m.sent[id] {
		m.sent[id] = true
		m.out <- sample
	}
}

func (m samples) flag(metric *prometheus.Desc, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	m.add(metric, value, labels...)
}

// count leaves out a figure that is not known.
func (m samples) count(metric *prometheus.Desc, n *int64, labels ...string) {
	if n != nil {
		m.add(metric, float64(*n), labels...)
	}
}

// bounds adds a range, whose bound is the last label.
func (m samples) bounds(metric *prometheus.Desc, r *view.Range, labels ...string) {
	if r != nil {
		for bound, n := range map[string]int64{"low": r.Low, "estimate": r.Estimate, "high": r.High} {
			m.add(metric, float64(n), append(slices.Clip(labels), bound)...)
		}
	}
}

func (h *Handler) collect(out chan<- prometheus.Metric) {
	s, m := h.current(), samples{out, map[series]bool{}}
	for _, state := range []view.State{view.StateNoData, view.StateSteady, view.StateStorm, view.StateRecovering, view.StateStuck} {
		m.flag(stateMetric, s.State == state, string(state))
	}
	m.flag(allClearMetric, s.AllClear)
	for _, source := range s.Sources {
		m.flag(sourceMetric, source.Up, source.Name)
	}
	for _, f := range s.Findings {
		m.flag(findingMetric, true, f.ID)
	}
	if s.State != view.StateNoData { // without data, that a finding has gone is not known
		for _, id := range h.everFound() {
			m.flag(findingMetric, false, id)
		}
		m.add(undecidedMetric, float64(len(s.Undecided)))
		m.add(doubtsMetric, float64(len(s.Doubts)))
	}
	if h.Recording != nil {
		if records, ok := h.Recording(); records {
			m.flag(recordingMetric, ok)
		}
	}
	m.figures(s)
}

func (h *Handler) everFound() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.found))
}

func (m samples) figures(s *view.Snapshot) {
	m.count(streamsMetric, s.Streams.Active)
	if s.Streams.Active != nil {
		m.flag(partialMetric, s.Streams.Partial)
	}
	m.count(expectedMetric, s.Streams.Expected)
	m.bounds(missingMetric, s.Streams.Missing)
	m.count(pendingMetric, s.Streams.Pending)
	for name, flow := range map[string]view.Flow{"attempts": s.Attempts, "admitted": s.Accepted, "refused": s.Shed, "abandoned": s.Abandoned, "ended": s.Ended} {
		if flow.PerSecond != nil {
			m.add(flowMetric, *flow.PerSecond, name)
		}
	}
	if c := s.Clients; c.Total > 0 {
		for status, n := range map[view.Status]int{
			view.Converged: c.Converged, view.Behind: c.Behind, view.Diverged: c.Diverged, view.Unknown: c.Unknown, view.Unversioned: c.Unversioned,
		} {
			m.add(clientsMetric, float64(n), string(status))
		}
	}
	if storm := s.Storm; storm != nil && storm.Recovered == nil {
		m.add(onsetMetric, float64(storm.Onset.Unix()))
		if storm.ETA != nil {
			m.add(etaMetric, storm.ETA.Duration().Seconds())
		}
	}
	for _, g := range s.Groups {
		m.count(groupStreamsMetric, g.Active, g.Label, format.GroupName(g))
		m.count(groupExpectedMetric, g.Expected, g.Label, format.GroupName(g))
		m.bounds(groupMissingMetric, g.Missing, g.Label, format.GroupName(g))
	}
}
