package streams

import (
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Alarm is the evidence for a storm.
type Alarm struct {
	Onset timeline.Instant
	Cause string
	// Loss is set when streams were lost, and not only refused.
	Loss bool
}

// Alarm looks for a storm in the changes that began after a time.
func (t *Tiers) Alarm(after timeline.Instant, calm bool) (found *Alarm) {
	for _, l := range t.layers {
		l.age(t.run.Now, after, calm)
		if l.rank < rankTap && l != t.layerOf(signalActive) && l != t.layerOf(signalShed) {
			continue
		}
		if a, raised := l.alarm(t.run.Now, after); raised && (found == nil || (a.loss && !found.Loss)) {
			found = &Alarm{a.onset, a.cause, a.loss}
		}
	}
	return found
}

// Increment is what one reading added to the counters that a storm is measured by.
type Increment struct {
	At timeline.Instant
	// Shed is nil unless the sheds come from this layer, and Bin is 0 unless the arrivals do.
	Shed     *int64
	Arrivals int64
	Bin      observe.Millis
}

// Increments returns those since the last call, or with all set those that the detector still holds.
func (t *Tiers) Increments(all bool) (increments []Increment) {
	changes := t.fresh
	if all {
		changes = nil
		for _, l := range t.layers {
			changes = append(changes, l.changes...)
		}
	}
	for _, c := range changes {
		l, i := c.instance.layer, Increment{At: c.at, Arrivals: c.accepted + c.shed}
		if l == t.layerOf(signalShed) {
			i.Shed = new(c.shed)
		}
		if l == t.layerOf(signalAccepted) && l.rank < rankTap {
			i.Bin = l.cadence()
		}
		increments = append(increments, i)
	}
	t.fresh = t.fresh[:0]
	return increments
}

// Discard forgets the increments that nobody needs.
func (t *Tiers) Discard() { t.fresh = t.fresh[:0] }

// ResetPeaks starts the peak rates afresh, for a new storm.
func (t *Tiers) ResetPeaks() { t.peaks, t.storms = flowPeaks{}, t.storms+1 }

// Before returns the open streams as last measured before a time.
func (t *Tiers) Before(at timeline.Instant) *int64 { return streamsBefore(t.history, at) }

// Low is the fewest open streams since the last tick.
func (t *Tiers) Low() int64 { return t.layerOf(signalActive).gauges().low }

// Counted reports whether anything exports the open streams, and whether all of that has been read since a time.
func (t *Tiers) Counted(since timeline.Instant) (exported, read bool) {
	l := t.layerOf(signalActive)
	return l != nil, l != nil && !slices.ContainsFunc(l.instances, func(in *instance) bool { return in.up && in.read <= since })
}

// Shedding reports whether more is being refused than in calm times.
func (t *Tiers) Shedding(s *view.Snapshot) bool {
	return s.Shed.PerSecond != nil && *s.Shed.PerSecond > 2*t.layerOf(signalShed).usually(func(u usual) float64 { return u.shed })
}

// Refusals names every layer that sheds. A proxy can refuse streams that its backend never hears of.
func (t *Tiers) Refusals(s *view.Snapshot) (list []string) {
	if rate := orZero(s.Shed.PerSecond); rate > 0 {
		return []string{"shedding " + text.PerSecond(rate)}
	}
	for _, l := range t.layers {
		if r := l.rates(shedMeter); r.now > 0 && l.rank < rankFleet {
			list = append(list, l.name+" shedding "+text.PerSecond(r.now))
		}
	}
	return list
}

// Dark counts the instances that are down behind a source that is up, as with Prometheus.
func (t *Tiers) Dark() (n int) {
	for _, l := range t.layers {
		for _, in := range l.instances {
			if !in.up && in.source.Up {
				n++
			}
		}
	}
	return n
}

// Unhealthy reports whether the latest health check failed.
func (t *Tiers) Unhealthy() bool { return t.load.unhealthy }

// ArrivalLayer prefers probes, which also see the attempts that got no answer, unless a storm passed them by.
func (t *Tiers) ArrivalLayer(fromMetrics bool) *Layer {
	accepted := t.layerOf(signalAccepted)
	if fromMetrics && accepted != nil {
		return accepted
	}
	for _, l := range t.layers {
		if l.rank >= rankTap {
			return l
		}
	}
	return accepted
}

// Bin is the resolution of a layer's arrivals, or 0 for a probe, which has exact times.
func (l *Layer) Bin() observe.Millis {
	if l.rank >= rankTap {
		return 0
	}
	return l.cadence()
}

// Arrivals returns the rate of attempts, now and at its highest since the last tick; nil when unknown.
func (l *Layer) Arrivals() (now, highest *float64) {
	if r := l.rates(arrivalMeter); r.read > 0 {
		return text.RoundRate(r.now), text.RoundRate(r.highest)
	}
	return nil, nil
}
