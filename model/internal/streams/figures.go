package streams

import (
	"cmp"
	"slices"

	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/view"
)

// Describe fills in the figures. With unheard set, some source has never answered.
func (t *Tiers) Describe(s *view.Snapshot, unheard bool) {
	s.Instances, s.Health = t.instances(), t.load.healthRecord()
	if l := t.Primary(); l != nil {
		s.Streams, s.Deploy = t.gaugesOf(l, unheard), l.deploy.describe()
	}
	for i, flow := range [...]*view.Flow{signalAccepted: &s.Accepted, signalAttempts: &s.Attempts, signalAbandoned: &s.Abandoned, signalEnded: &s.Ended} {
		if l := t.layerOf(signal(i)); flow != nil && l != nil {
			*flow = l.flow(signal(i), unheard)
		}
	}
	shedder := t.chooseShedder()
	if shedder == nil {
		return
	}
	s.Shed = shedder.flow(signalShed, unheard)
	s.ShedByLayer = []view.Flow{s.Shed}
	for _, l := range t.layers {
		if l.exports[signalShed] && l != shedder {
			s.ShedByLayer = append(s.ShedByLayer, l.flow(signalShed, unheard))
		}
	}
}

func (t *Tiers) gaugesOf(l *Layer, unheard bool) view.Streams {
	g := l.gauges
	s := view.Streams{Origin: view.Origin{Layer: l.name, Partial: g.read > 0 && (g.missing > 0 || g.twice > 0 || l.moving() || unheard)}}
	if g.read > 0 {
		_, high := g.extremes()
		s.Active, t.streamsPeak = new(g.open()), higher(t.streamsPeak, high)
	}
	if g.read > 0 && g.capped == g.read { // one instance without a cap leaves the whole without one
		s.Cap = new(g.limit)
	}
	s.Peak = t.streamsPeak
	for _, other := range slices.Backward(t.layers) {
		if other.gauges.queuing > 0 {
			s.Pending = new(other.gauges.pending)
		}
		s.Route = cmp.Or(other.route(), s.Route)
	}
	return s
}

// moving reports whether many streams were cut on one instance, and may be on another that has not been read since.
func (l *Layer) moving() bool {
	m := l.account.estimate
	return m.InTransit >= estimator.MarginOf(m.Open+m.Likely)/2
}

func (l *Layer) route() string {
	for _, in := range l.instances {
		if in.route != "" {
			return in.route
		}
	}
	return ""
}

// chooseShedder takes an access log that has seen the most refusals. Otherwise it stays with
// a layer until it refuses nothing while another does. A proxy or a tap can
// refuse streams that the server never hears of.
func (t *Tiers) chooseShedder() *Layer {
	current := t.Shedder()
	if log := t.Log(); current != nil && log != nil && t.refusedMost(log) {
		t.shedder = log
		return log
	}
	if current == nil || len(t.layers) == 1 || current.ShedRate() > 0 {
		return current
	}
	for _, l := range t.layers {
		if l.rank < rankFleet && l.ShedRate() > 0 && (l.rank < current.rank || current.Flows(Window, 0).Shed.Seen == 0) {
			t.shedder = l
			return l
		}
	}
	return current
}

// Log returns the layer of an access log, or nil.
func (t *Tiers) Log() *Layer {
	if n := len(t.layers); n > 0 && t.layers[n-1].IsLog() {
		return t.layers[n-1]
	}
	return nil
}

func (t *Tiers) refusedMost(l *Layer) bool {
	return !slices.ContainsFunc(t.layers, func(other *Layer) bool { return other != l && other.totals[signalShed] >= l.totals[signalShed] })
}

// Shedder returns the layer that the refusals are taken from, or nil.
func (t *Tiers) Shedder() *Layer { return cmp.Or(t.shedder, t.layerOf(signalShed)) }

// flow has as its peak the highest rate since the last tick.
func (l *Layer) flow(s signal, unheard bool) view.Flow {
	r := l.rates(s)
	flow := view.Flow{Total: new(l.totals[s]), Origin: view.Origin{Layer: l.name, Partial: r.missing > 0 || unheard}}
	if r.read > 0 {
		flow.PerSecond, flow.PeakPerSecond = text.RoundRate(r.now), text.RoundRate(r.highest)
	}
	return flow
}

// higher never writes through peak, which earlier snapshots still point to.
func higher(peak *int64, value int64) *int64 {
	if peak == nil || value > *peak {
		return new(value)
	}
	return peak
}

func (t *Tiers) instances() []view.Instance {
	described := []view.Instance{}
	for _, l := range t.layers {
		if l.IsProbe() {
			continue
		}
		from := len(described)
		described = slices.Grow(described, len(l.instances))
		for _, in := range l.instances {
			described = append(described, in.describe(t.run.Now))
		}
		slices.SortFunc(described[from:], func(a, b view.Instance) int { return text.CompareNames(a.Name, b.Name) })
	}
	return described
}

// Unread counts the instances that are down behind a source that is up, as with Prometheus, and those that
// answer without a figure that they had. One that went down after a drain is not missed.
func (t *Tiers) Unread() (down, incomplete int) {
	for _, l := range t.layers {
		for _, in := range l.instances {
			switch {
			case !in.up && in.source.Up && !in.retired:
				if in.failed > 1 || !in.hasActive { // After one lost scrape, its streams in the range say all that is known.
					down++
				}
			case in.up && in.hasActive && in.active == nil:
				incomplete++
			}
		}
	}
	return down, incomplete
}

// ArrivalLayer prefers probes, which have exact times, unless a storm passed them by.
func (t *Tiers) ArrivalLayer(fromMetrics bool) *Layer {
	metrics := t.layerOf(signalAttempts)
	if metrics == nil || metrics.IsProbe() {
		metrics = t.layerOf(signalAccepted)
	}
	if i := slices.IndexFunc(t.layers, (*Layer).IsProbe); i >= 0 && (!fromMetrics || metrics == nil) {
		return t.layers[i]
	}
	return metrics
}

// point closes the stretch of history since the previous tick.
func (t *Tiers) point(previous timeline.Instant, s *view.Snapshot, arrivals *Layer) view.Point {
	p := view.EmptyPoint(previous.Time(), t.run.Now.Time())
	if s.Streams.Active != nil {
		low, high := t.Primary().gauges.extremes()
		p.ActiveLow, p.ActiveHigh = float64(low), float64(high)
	}
	if s.Streams.Cap != nil {
		p.Cap = float64(*s.Streams.Cap)
	}
	if s.Streams.Expected != nil && s.Streams.Missing != nil {
		expected, m := float64(*s.Streams.Expected), s.Streams.Missing
		p.Expected, p.ExpectedLow, p.ExpectedHigh = expected, expected-float64(m.Estimate-m.Low), expected+float64(max(0, m.High-m.Estimate-s.Streams.Suspect))
	}
	p.Shed = t.Shedder().rates(signalShed).orGap()
	p.Arrivals = arrivals.rates(signalAttempts).orGap()
	if c := s.Clients; c.Total > c.Unknown {
		p.Converged = float64(c.Converged) / float64(c.Total)
	}
	return p
}
