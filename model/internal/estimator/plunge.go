package estimator

// plunge is a sudden fall of all the bare gauges that has not been made up. A gauge shows only what is left after
// clients have tried again, and counts a stream until its server notices the end. So any of the streams may be
// attempts that have already failed.
type plunge struct {
	short, seconds float64
	// before is the last round's fall. It is negative for a gain, which a fall must undo before it counts.
	before float64
}

// step takes a whole round.
func (p plunge) step(r Round, b Baseline) plunge {
	fell := min(0, b.trend)*r.Seconds - r.Gained - r.outOfSight()
	if p.short > 0 {
		if p.short, p.seconds = p.short+fell, p.seconds+r.Seconds; p.short < Notable(r.Open)/20 || p.seconds > memory {
			return plunge{}
		}
		return p
	}
	sudden := func(streams, seconds float64) bool {
		return streams > max(Notable(r.Open), 2*evenFall*r.Open*seconds, abrupt(b.jitter*seconds))
	}
	if both := p.before + fell; !r.Counted && r.AllFell && (sudden(min(fell, both), r.Seconds) || sudden(both, 2*r.Seconds)) {
		return plunge{short: both}
	}
	return plunge{before: fell}
}
