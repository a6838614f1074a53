package estimator

// plunge is a sudden fall of bare gauges that has not been made up. A gauge shows only what is left after clients
// have tried again, and counts a stream until its server notices the end. So any of the streams may be attempts
// that have already failed.
type plunge struct {
	short, seconds float64
	// jumped is the last round's gain beyond the trend. A fall that only undoes it is the end of such attempts.
	jumped float64
}

// step takes a whole round. cut is the streams that the spell under way has cut, if there is one.
func (p plunge) step(r Round, b Baseline, cut float64) plunge {
	fell := min(0, b.trend)*r.Seconds - r.Gained - r.outOfSight()
	if p.short > 0 {
		if p.short, p.seconds = p.short+fell, p.seconds+r.Seconds; p.short < Notable(r.Open)/20 || p.seconds > memory {
			return plunge{}
		}
		return p
	}
	fell -= p.jumped
	// In a drain, most of those that are cut come back to the other servers.
	drain := cut+r.Cut+r.Unread+r.Delisted+r.Found >= 2*fell
	if r.Counted || !r.Compared || drain || fell <= max(Notable(r.Open), 2*evenFall*r.Open*r.Seconds, abrupt(b.jitter*r.Seconds)) {
		return plunge{jumped: beyond(r.Gained-max(0, b.trend)*r.Seconds, Chance(b.jitter*r.Seconds))}
	}
	return plunge{short: fell}
}
