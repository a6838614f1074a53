package model

import (
	"math"
	"slices"

	"stormwatch/model/view"
)

// flowPeaks are the highest rates since the latest storm's onset.
type flowPeaks struct{ accepted, shed, arrivals *float64 }

// figures fills in the headline numbers.
func (f *Fold) figures(s *Snapshot) {
	unheard := f.sources.unheard()
	if l := f.layerOf(signalActive); l != nil {
		g := l.gauges()
		s.Streams.Origin = Origin{Layer: l.name, Partial: g.read > 0 && (g.missing > 0 || unheard)}
		if g.read > 0 {
			s.Streams.Active = &g.active
			f.streamsPeak = higher(f.streamsPeak, g.high)
		}
		if g.read > 0 && g.capped == g.read { // one instance without a cap leaves the whole without one
			s.Streams.Cap = &g.limit
		}
		s.Streams.Peak = f.streamsPeak
	}
	if l := f.layerOf(signalAccepted); l != nil {
		s.Accepted = flow(l, l.rates(acceptedMeter), l.accepted, &f.peaks.accepted, unheard)
	}
	if l := f.layerOf(signalShed); l != nil {
		s.Shed = flow(l, l.rates(shedMeter), l.shed, &f.peaks.shed, unheard)
	}
	for _, l := range f.layers {
		if l.exports[signalShed] {
			s.ShedByLayer = append(s.ShedByLayer, flow(l, l.rates(shedMeter), l.shed, new(*float64), unheard))
		}
	}
	s.Arrivals, s.EarlierArrivals = f.arrivals(), f.storms.earlier
}

func flow(l *layer, r rates, total int64, peak **float64, unheard bool) Flow {
	flow := Flow{Total: &total, Origin: Origin{Layer: l.name, Partial: r.missing > 0 || unheard}}
	if r.read > 0 {
		flow.PerSecond = roundRate(r.now)
		*peak = higher(*peak, *roundRate(r.highest))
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
func (f *Fold) point(previous instant, s *Snapshot) Point {
	p := view.EmptyPoint(previous.time(), f.now.time())
	if s.Streams.Active != nil {
		g := f.layerOf(signalActive).gauges()
		p.ActiveLow, p.ActiveHigh = float64(g.low), float64(g.high)
	}
	if s.Streams.Cap != nil {
		p.Cap = float64(*s.Streams.Cap)
	}
	p.Shed = f.layerOf(signalShed).rates(shedMeter).orGap()
	p.Arrivals = f.arrivalLayer().rates(arrivalMeter).orGap()
	if c := s.Clients; c.Total > c.Unknown {
		p.Converged = float64(c.Converged) / float64(c.Total)
	}
	for _, l := range f.layers {
		l.settle()
	}
	return p
}

// streamsBefore returns the open streams as last measured before a time, or failing that as first measured.
func streamsBefore(h History, at instant) *int64 {
	var found *int64
	for _, p := range slices.Backward(h) {
		if math.IsNaN(p.ActiveHigh) {
			continue
		}
		found = new(int64(p.ActiveHigh))
		if instantOf(p.To) <= at {
			break
		}
	}
	return found
}
