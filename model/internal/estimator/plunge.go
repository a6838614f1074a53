package estimator

import "math"

// plunge is a sudden fall of bare gauges that has not been made up, and that no emptied server explains. A gauge shows
// only what is left after clients have tried again, and counts a stream until its server notices the end. So any of
// the streams may be attempts that have already failed.
type plunge struct {
	short, seconds float64
	// before is the last round's fall. It is negative for a gain, which a fall must undo before it counts.
	before float64
	// stands is set once it has stopped looking like a drain, in which most who are cut come back to other servers.
	stands bool
}

// step takes a whole round, and the calm ones before it.
func (p plunge) step(r Round, b Baseline, rounds []calm) plunge {
	fell := min(0, b.trend)*r.Seconds - r.Gained - r.outOfSight()
	sudden := func(streams, seconds float64) bool {
		return streams > max(Notable(r.Open), 2*evenFall*r.Open*seconds, abrupt(b.jitter*seconds))
	}
	switch both := p.before + fell; {
	case r.Counted || r.Emptied:
		return plunge{}
	case p.short > 0:
		p.short, p.seconds = p.short+fell, p.seconds+r.Seconds
	case r.Compared && (sudden(min(fell, both), r.Seconds) || sudden(both, 2*r.Seconds)):
		p = plunge{short: both}
	default:
		return plunge{before: fell}
	}
	// Streams that move between servers may be counted twice for a while. A fall back to the old level is the end of that.
	undone := r.Staggered && r.Cut > 0 && r.Open > lowestOfLate(rounds, b.trend)-Notable(r.Open)
	if undone || p.short < Notable(r.Open)/20 || p.seconds > memory {
		return plunge{before: fell}
	}
	p.stands = p.stands || r.Cut <= max(0, 2*fell)
	return p
}

// lowestOfLate is the fewest streams in the latest rounds, with the rise that a trend has brought since.
func lowestOfLate(rounds []calm, trend float64) float64 {
	recent := last(rounds, lately)
	lowest, ago := math.Inf(1), sum(recent, secondsOf)
	for _, c := range recent {
		ago -= c.seconds
		lowest = min(lowest, c.open+max(0, trend)*ago)
	}
	return lowest
}
