package estimator

import "slices"

const (
	// dailyFall, 18% in an hour, is the share of the streams that any day may take away in a second.
	dailyFall = 0.00005
	// evenFall, 36% in ten minutes, is the same for a fall that no deploy of these servers could cause, as it is
	// on all of them alike or has come on gradually.
	evenFall = 0.0006
	// gentleBend is how much steeper a gradual fall gets in a second. It reaches evenFall in 25 minutes.
	gentleBend = 4e-7
)

// fall finds clients who are gone with no cut to explain it, as when a deploy is seen only through a proxy.
// Demand may have fallen instead, so it only raises the high end.
//
// Demand changes its pace gradually, while a loss begins at once and ends. So in each calm round demand is taken to
// have kept up the lower of two paces: the highest before the round, and the highest since. That shows a loss under
// rising demand in hindsight, when the rise goes on. What the streams lack of that pace adds up to a [dip].
type fall struct {
	// rounds are the latest calm ones. before is the dip when they began, and now the dip at their end.
	rounds      []sample
	before, now dip
	// bend is the dip from the latest pace and admissions. Demand that fell earlier does not explain a steeper fall.
	bend dip
}

// sample is a calm round, with what was known at its end.
type sample struct {
	seconds, open, gained, opened float64
	counted, compared             bool
	// base is the baseline before it.
	base *Baseline
	// trend is the pace at its end, least the lowest that this may be, and held the lowest of that through a
	// minute. A pace that lasts less may be that of clients who return.
	trend, least, held float64
	// highest is the highest pace that has been held so far, and gentle the same after a gentle bend since then.
	highest, gentle float64
}

// step adds a calm round, in which so many clients were gained. now is the baseline after it.
func (f fall) step(r Round, gained float64, base, now Baseline) fall {
	steepest := -evenFall * r.Open
	s := sample{
		seconds: r.Seconds, open: r.Open, gained: gained, opened: r.Opened, counted: r.Counted, compared: r.Compared, base: &base,
		trend: now.trend, least: now.leastTrend, held: now.leastTrend, highest: steepest, gentle: steepest,
	}
	var ago float64
	for _, c := range slices.Backward(f.rounds) {
		if ago < lately/2 {
			s.held = min(s.held, c.least)
		}
		ago += c.seconds
		s.highest, s.gentle = max(s.highest, c.held), max(s.gentle, c.held-gentleBend*r.Open*ago)
	}
	s.highest, s.gentle = max(s.highest, s.held), max(s.gentle, s.held)
	f.rounds = append(slices.Clip(f.rounds), s)
	if r.Counted && !r.Compared { // With several servers, the ledger shows a cut on one of them.
		f.bend = f.bent(s)
	}
	return f.added(ago + r.Seconds)
}

// bent adds a round to the bend, which begins afresh whenever admissions explain all of it.
func (f fall) bent(s sample) dip {
	bend, base := f.bend, *s.base
	if base.Opened = min(base.Opened, base.openedLast); bend.streams <= 0 {
		bend, s.base = dip{base: base}, &base
	}
	demand := min(0, bend.base.trend)
	if !bend.large {
		demand -= evenFall / 2 * s.open
	}
	return bend.step(s, demand)
}

// bounds returns the most that can be missing, and what to show as the estimate.
func (f fall) bounds() (most, likely float64) {
	most, likely = f.now.bounds()
	bent, _ := f.bend.bounds()
	return max(most, bent), likely
}

// unsettled returns how many seconds ago the streams fell while admissions rose, looking back over some rounds.
func (f fall) unsettled(rounds int) (seconds float64) {
	var ago float64
	for _, c := range slices.Backward(f.rounds[max(0, len(f.rounds)-rounds):]) {
		ago += c.seconds
		fell := min(0, c.base.trend)*c.seconds - c.gained
		if fell > abrupt(c.base.jitter*c.seconds)+dailyFall*c.open*c.seconds && c.opened > c.base.Opened*c.seconds {
			seconds = ago
		}
	}
	return seconds
}

// without takes back the latest rounds, which turn out to be part of a loss.
func (f fall) without(rounds int) fall {
	f.rounds, f.bend = f.rounds[:max(0, len(f.rounds)-rounds)], dip{}
	return f.added(0)
}

// added adds up the rounds afresh. Of the seconds that they span, those that are too old become final.
func (f fall) added(seconds float64) fall {
	// A trend rests on three rounds, so only the third after a round is all later than it.
	const lag = 3
	later := make([]float64, len(f.rounds)+1)
	for i, c := range slices.Backward(f.rounds) {
		own := shrunk(c.gained, striking(c.base.jitter*c.seconds)) / max(1, c.seconds)
		if later[i] = max(later[i+1], own); i+lag < len(f.rounds) {
			later[i] = max(later[i], f.rounds[i+lag].trend)
		}
	}
	f.now = f.before
	for i, c := range f.rounds {
		earlier := c.gentle
		if f.now.sure() > 0 { // This bend was not gentle.
			earlier = c.highest
		}
		f.now = f.now.step(c, min(earlier, later[i]))
		if seconds > memory && len(f.rounds) > fewestRounds {
			f.before, f.rounds, seconds = f.now, f.rounds[1:], seconds-c.seconds
		}
	}
	return f
}

// steady returns a trend without any bend down in the last minute, which may be a drain that was noticed late.
func (f fall) steady(trend float64) float64 {
	var ago float64
	for _, c := range slices.Backward(f.rounds) {
		if trend, ago = max(trend, min(0, c.trend), c.held), ago+c.seconds; ago > lately/2 {
			break
		}
	}
	return trend
}
