package streams

import (
	"math"
	"slices"

	"stormwatch/model/internal/timeline"
)

const (
	// The usual rates reach back this far, and over this many periods at least.
	usualMemory = 120.0
	minPeriods  = 6
)

// Usual is what a layer does in calm times, per second.
type Usual struct {
	Known                            bool
	Accepted, Shed, Abandoned, Ended float64
	// Hazard is the share of the open streams that ends: the inverse of their mean life.
	Hazard float64
	// Seconds is how much calm the rates rest on.
	Seconds float64
}

// baseline learns the usual rates from the latest calm periods.
type baseline struct {
	Usual
	periods []period
	open    period
	// trusting is set once the flows have been declared ordinary, however they look.
	trusting bool
}

// period sums the changes of a few seconds, or of one round of readings.
type period struct{ seconds, streamSeconds, accepted, shed, abandoned, ended float64 }

func (b *baseline) learn(c *change, l *Layer) {
	p := &b.open
	p.seconds += c.seconds() / float64(max(1, l.reporting))
	p.streamSeconds += c.held * c.seconds()
	p.accepted, p.shed = p.accepted+float64(c.accepted), p.shed+float64(c.shed)
	p.abandoned, p.ended = p.abandoned+float64(c.abandoned), p.ended+float64(c.ended)
	switch {
	case p.seconds >= 0.9*seconds(max(Window, l.cadence)):
		b.periods, b.open = append(b.periods, *p), period{}
		for len(b.periods) > minPeriods && b.Seconds > usualMemory {
			b.Seconds, b.periods = b.Seconds-b.periods[0].seconds, b.periods[1:]
		}
		b.Usual = usualOf(b.periods)
	case len(b.periods) == 0 && p.seconds >= 0.9*seconds(l.cadence): // one instance alone may have had a quiet moment
		b.Usual = usualOf([]period{*p})
	}
}

func usualOf(periods []period) Usual {
	u := Usual{Known: true}
	for _, p := range periods {
		u.Seconds += p.seconds
	}
	u.Accepted = typical(periods, func(p period) (float64, float64) { return p.accepted, p.seconds })
	u.Shed = typical(periods, func(p period) (float64, float64) { return p.shed, p.seconds })
	u.Abandoned = typical(periods, func(p period) (float64, float64) { return p.abandoned, p.seconds })
	u.Ended = max(0, typical(periods, func(p period) (float64, float64) { return p.ended, p.seconds }))
	u.Hazard = max(0, typical(periods, func(p period) (float64, float64) { return p.ended, p.streamSeconds }))
	return u
}

// typical is the mean rate over the periods that are not far above the median, so that a start-up or a
// small upset does not count as usual.
func typical(periods []period, of func(period) (count, exposure float64)) float64 {
	rates := make([]float64, 0, 32)
	for _, p := range periods {
		if count, exposure := of(p); exposure > 0 {
			rates = append(rates, count/exposure)
		}
	}
	if len(rates) == 0 {
		return 0
	}
	slices.Sort(rates)
	median := rates[(len(rates)-1)/2]
	var counts, exposures float64
	for _, p := range periods {
		count, exposure := of(p)
		if expected := math.Abs(median) * exposure; count <= 1.5*expected+4*math.Sqrt(expected+1) {
			counts, exposures = counts+count, exposures+exposure
		}
	}
	return counts / exposures
}

// Usual returns the layer's rates in calm times.
func (l *Layer) Usual() Usual { return l.usual.Usual }

// Learn takes in the changes that began after a time and have left the detector's window. With calm unset,
// or while instances drain, it passes them over for good.
func (t *Tiers) Learn(after timeline.Instant, calm bool) {
	draining := t.Draining()
	for _, l := range t.layers {
		l.troubled = !calm
		for i := range l.changes {
			c := &l.changes[i]
			if c.learned || l.within(c, Window) {
				continue
			}
			if c.learned = true; calm && !draining && c.from > after {
				l.usual.learn(c, l)
			}
		}
	}
}

// Relearn forgets what was usual, so that the flows from now on are.
func (t *Tiers) Relearn() {
	for _, l := range t.layers {
		l.usual, l.changes = baseline{trusting: true}, nil
	}
}
