package estimator

// dip is how far the streams have fallen short of demand in calm rounds.
//
//	short' = max(0, short + (demand - allowed fall) × dt - gained)
//
// Admissions settle it where they can. When demand falls, they fall too, and explain as large a share of the dip
// as they account for. When they keep up, the clients still want their streams, and nothing is explained.
type dip struct {
	// base is the baseline, and top the open streams, when it began.
	base         Baseline
	top, seconds float64
	// open is the streams after the latest round.
	open float64
	// streams is the part of short that admissions do not explain.
	short, streams float64
	// closed is the streams that closed beyond the baseline, less those whose visits would have ended since.
	closed float64
	// whole and recent tally the admissions since it began, and over about the last minute.
	whole, recent tally
	// keptUp is set once admissions have surely kept up, and large once it is past the margin, stood seconds ago.
	keptUp, large bool
	stood         float64
}

// step takes a round in which demand kept up a pace.
func (d dip) step(c sample, demand float64) dip {
	if d.seconds == 0 {
		d = dip{base: *c.base, top: max(1, c.open-c.gained)}
	}
	b, held := d.base, (c.open-c.gained/2)*c.seconds
	d.open, d.seconds, d.stood = c.open, d.seconds+c.seconds, d.stood+c.seconds
	d.closed = d.closed*decay(b.Leaving, c.seconds) + c.opened - c.gained - b.Closing*held
	round := tally{c.seconds, c.opened, d.top*c.seconds - held}
	d.whole, d.recent = d.whole.plus(round, 1), d.recent.plus(round, decay(2.0/lately, c.seconds))
	var explained float64
	if c.counted {
		explained, d.keptUp = d.explained()
	}

	fell := demand*c.seconds - c.gained
	switch {
	case d.large:
	case c.compared && !d.keptUp && c.counted && c.opened < b.Opened*c.seconds: // Fewer are coming, too.
		fell, d.stood = fell-2*evenFall*held, 0
	case c.compared && !d.keptUp:
		fell, d.stood = fell-evenFall*held, 0
	default:
		fell, d.stood = fell-dailyFall*held, 0
	}
	if d.short += fell; d.short <= 0 || lingering(d.stood) == 0 {
		return dip{}
	}
	streams := d.short - explained*clamp(d.top-c.open, 0, d.short)
	if b.OfVisitors && c.counted && c.compared { // No more can be missing than were closed.
		streams = min(streams, max(0, d.closed))
	}
	if d.large { // Demand that falls now does not explain the streams that went before.
		streams = max(streams, min(d.streams, d.streams+fell))
	}
	clients := c.open + streams
	d.streams, d.large = streams, d.large || streams > max(b.chance(clients, d.seconds)+Notable(clients), MarginOf(clients))
	return d
}

// explained returns the share of the fall in streams that fewer admissions surely account for.
func (d dip) explained() (share float64, keptUp bool) {
	usual := d.base.quietOpened(d.top)
	if d.keptUp || usual == 0 || d.whole.lacking <= 0 {
		return 0, d.keptUp
	}
	least, most := d.whole.explains(d.base, usual, d.top)
	leastOfLate, mostOfLate := d.recent.explains(d.base, usual, d.top)
	switch {
	case d.sure() > 0 && d.short*(1-min(most, mostOfLate)) > d.noticeable():
		return 0, true
	case d.whole.opened < usual*d.seconds/20: // A server that admits nobody is draining or out of reach.
		return 0, false
	}
	return clamp(least, leastOfLate, mostOfLate), false
}

// noticeable is more than the clients who are between two streams in a good deploy.
func (d dip) noticeable() float64 { return 1.5 * Notable(d.top) }

// sure is the part that chance does not explain.
func (d dip) sure() float64 {
	return beyond(d.streams, max(d.noticeable(), striking(d.base.jitter*lasting(d.base.Leaving, d.seconds))))
}

// bounds returns the most that can be missing, and what to show as the estimate. A sure dip may be the smaller
// part of a loss, with rising demand hiding as much again.
func (d dip) bounds() (most, likely float64) {
	unseen := 2 * d.sure()
	if d.large {
		// It is measured from a peak, which is already on the high side, so half of chance is enough.
		unseen = max(unseen, d.base.chance(d.top, d.seconds)/deviations)
		// A rise that never showed in the streams is no part of the estimate.
		likely = clamp(d.top-d.open, 0, d.streams)
	}
	return (d.streams + min(d.streams, unseen)) * lingering(d.stood), likely * lingering(d.stood)
}

// tally sums some rounds of a dip. lacking is how far the streams were under its top, in stream-seconds.
type tally struct{ seconds, opened, lacking float64 }

// plus adds a round, and keeps a share of the earlier ones.
func (t tally) plus(round tally, keep float64) tally {
	return tally{t.seconds*keep + round.seconds, t.opened*keep + round.opened, t.lacking*keep + round.lacking}
}

// explains bounds how far admissions fell from their usual rate, as a share of how far the streams fell from their top.
func (t tally) explains(b Baseline, usual, top float64) (least, most float64) {
	chance := Chance(max(b.openedJitter, usual) * t.seconds * (1 + t.seconds/b.Seconds))
	share := func(opened float64) float64 { return clamp((t.seconds-opened/usual)*top/max(t.lacking, 1), 0, 1) }
	return share(t.opened + chance), share(t.opened - chance)
}
