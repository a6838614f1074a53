package streams

import (
	"math"
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/view"
)

// flowPeaks are the highest rates since the latest storm's onset.
type flowPeaks struct{ accepted, shed *float64 }

// figures fills in the headline numbers.
func (t *Tiers) figures(s *view.Snapshot, unheard bool) {
	if l := t.layerOf(signalActive); l != nil {
		g := l.gauges()
		s.Streams.Origin = view.Origin{Layer: l.name, Partial: g.read > 0 && (g.missing > 0 || unheard)}
		if g.read > 0 {
			s.Streams.Active = &g.active
			t.streamsPeak = higher(t.streamsPeak, g.high)
		}
		if g.read > 0 && g.capped == g.read { // one instance without a cap leaves the whole without one
			s.Streams.Cap = &g.limit
		}
		s.Streams.Peak = t.streamsPeak
	}
	if l := t.layerOf(signalAccepted); l != nil {
		s.Accepted = flow(l, l.rates(acceptedMeter), l.accepted, &t.peaks.accepted, unheard)
	}
	if l := t.layerOf(signalShed); l != nil {
		s.Shed = flow(l, l.rates(shedMeter), l.shed, &t.peaks.shed, unheard)
	}
	for _, l := range t.layers {
		if l.exports[signalShed] {
			s.ShedByLayer = append(s.ShedByLayer, flow(l, l.rates(shedMeter), l.shed, new(*float64), unheard))
		}
	}
}

func flow(l *Layer, r rates, total int64, peak **float64, unheard bool) view.Flow {
	flow := view.Flow{Total: &total, Origin: view.Origin{Layer: l.name, Partial: r.missing > 0 || unheard}}
	if r.read > 0 {
		flow.PerSecond = text.RoundRate(r.now)
		*peak = higher(*peak, *text.RoundRate(r.highest))
	}
	flow.PeakPerSecond = *peak
	return flow
}

// higher never writes through peak, which earlier snapshots still point to.
func higher[N int64 | float64](peak *N, value N) *N {
	if peak == nil || value > *peak {
		return &value
	}
	return peak
}

// point closes the stretch of history since the previous tick.
func (t *Tiers) point(previous timeline.Instant, s *view.Snapshot, arrivals *Layer) view.Point {
	p := view.EmptyPoint(previous.Time(), t.run.Now.Time())
	if s.Streams.Active != nil {
		g := t.layerOf(signalActive).gauges()
		p.ActiveLow, p.ActiveHigh = float64(g.low), float64(g.high)
	}
	if s.Streams.Cap != nil {
		p.Cap = float64(*s.Streams.Cap)
	}
	p.Shed = t.layerOf(signalShed).rates(shedMeter).orGap()
	p.Arrivals = arrivals.rates(arrivalMeter).orGap()
	if c := s.Clients; c.Total > c.Unknown {
		p.Converged = float64(c.Converged) / float64(c.Total)
	}
	for _, l := range t.layers {
		l.settle()
	}
	return p
}

// streamsBefore returns the open streams as last measured before a time, or failing that as first measured.
func streamsBefore(h view.History, at timeline.Instant) *int64 {
	var found *int64
	for _, p := range slices.Backward(h) {
		if math.IsNaN(p.ActiveHigh) {
			continue
		}
		found = new(int64(p.ActiveHigh))
		if timeline.InstantOf(p.To) <= at {
			break
		}
	}
	return found
}
