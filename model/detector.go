package model

import (
	"fmt"
	"math"
	"slices"
)

const (
	// The detector sums changes over this long, or over one scrape interval if that is longer.
	stormWindow = 5 * second
	// usualMemory is how far back an instance's usual rates reach.
	usualMemory = 120 * second
	// Ordinary churn must not reach a threshold by chance: it is this many standard deviations away.
	noiseMargin = 6
)

// change is the difference between two readings of one instance.
type change struct {
	instance *instance
	// from is 0 for an instance's first reading. seen is when the fold got it.
	from, at, seen instant
	accepted, shed int64
	// ended is the streams that must have ended, and fell how many fewer are open.
	ended, fell int64
	// judged is set when ended and shed can be compared with the instance's usual rates.
	judged bool
}

// usual holds what an instance does in calm times, as decaying sums.
type usual struct{ seconds, accepted, shed, ended float64 }

func (u *usual) learn(c change) {
	span := float64(c.at.since(c.from))
	keep := math.Exp(-span / float64(usualMemory))
	*u = usual{
		u.seconds*keep + span/1000, u.accepted*keep + float64(c.accepted),
		u.shed*keep + float64(c.shed), u.ended*keep + float64(c.ended),
	}
}

// perSecond turns one of the sums into a rate.
func (u *usual) perSecond(sum float64) float64 {
	if u.seconds == 0 {
		return 0
	}
	return sum / u.seconds
}

// measure works out the streams that ended. It runs before the instance takes the reading's gauges.
func (c *change) measure(r *Reading, restarted bool) {
	in := c.instance
	unwatched := in.unwatched
	in.unwatched = false
	if c.from == 0 || unwatched {
		return
	}
	var before int64
	if in.active != nil && r.Active != nil {
		before = *in.active
		c.fell = before - *r.Active
		// Not clamped at 0: a gauge that lags its counter gives the difference back in the next reading.
		c.ended = c.fell
		if r.Accepted != nil {
			c.ended += c.accepted
		}
	}
	if restarted && in.active != nil {
		c.ended = max(c.ended, *in.active)
	}
	c.judged = in.usual.seconds > 0 || restarted
	if !c.judged && c.fell*10 <= before {
		in.usual.learn(*c)
	}
}

// lookAway keeps the detector from reading hours of ordinary drift as one sudden change.
func (l *layer) lookAway() {
	l.changes = nil
	for _, in := range l.instances {
		in.unwatched = true
	}
}

// excess is a count over the window, beside what calm times would have given.
type excess struct{ seen, expected float64 }

func (e *excess) add(seen int64, perSecond float64, span Millis) {
	e.seen += float64(seen)
	e.expected += max(0, perSecond) * float64(span) / 1000
}

func (e *excess) over(floor float64) bool {
	return e.seen-e.expected >= max(floor, noiseMargin*math.Sqrt(e.expected))
}

// alarm is the evidence for a storm in one layer.
type alarm struct {
	onset instant
	cause string
	// loss is set when streams were lost, and not only refused.
	loss bool
}

// alarm looks at the changes that began after a time.
func (l *layer) alarm(now, after instant) (alarm, bool) {
	var ended, shed, accepted excess
	var fell int64
	for _, c := range l.changes {
		if c.from <= after {
			continue
		}
		fell += c.fell
		if u, span := &c.instance.usual, c.at.since(c.from); c.judged {
			ended.add(c.ended, u.perSecond(u.ended), span)
			shed.add(c.shed, u.perSecond(u.shed), span)
			accepted.add(c.accepted, u.perSecond(u.accepted), span)
		}
	}
	before := float64(l.gauges().active + max(fell, 0))
	lossFloor := max(20, before/10)
	if l.rank >= rankTap { // a probe counts exactly, so half of a small fleet is enough
		lossFloor = min(lossFloor, max(2, before/2))
	}
	switch {
	case ended.over(lossFloor) || float64(fell) >= max(lossFloor, noiseMargin*math.Sqrt(ended.expected)):
		onset := l.onset(after, func(c change) int64 { return max(c.ended, c.fell) })
		return alarm{onset, "at least " + CountOf(max(int64(ended.seen), fell), "stream") + " ended", true}, true
	case l.lost > after && now.since(l.lost) <= l.cadence()+30*second && accepted.over(lossFloor):
		return alarm{l.lost, fmt.Sprintf("an instance went dark and %s arrived elsewhere", CountOf(int64(accepted.seen), "stream")), true}, true
	case shed.over(max(10, before/50)):
		return alarm{l.onset(after, func(c change) int64 { return c.shed }), "at least " + CountOf(int64(shed.seen), "stream") + " shed", false}, true
	}
	return alarm{}, false
}

// onset is the start of the first change that is large beside the largest, so that the ordinary churn
// before a storm does not move it earlier.
func (l *layer) onset(after instant, size func(change) int64) instant {
	var largest int64
	for _, c := range l.changes {
		if c.from > after {
			largest = max(largest, size(c))
		}
	}
	onset := instant(math.MaxInt64)
	for _, c := range l.changes {
		if c.from > after && size(c)*4 >= largest {
			onset = min(onset, c.from)
		}
	}
	return onset
}

// age lets old changes out of the window. Those from calm times teach each instance what is usual.
func (l *layer) age(now instant, calmSince instant, calm bool) {
	window := max(stormWindow, l.cadence())
	l.changes = slices.DeleteFunc(l.changes, func(c change) bool {
		old := now.since(c.seen) > window
		if old && calm && c.judged && c.from > calmSince {
			c.instance.usual.learn(c)
		}
		return old
	})
}

// usually sums one of the usual rates over the layer.
func (l *layer) usually(of func(usual) float64) (perSecond float64) {
	for _, in := range l.instances {
		perSecond += in.usual.perSecond(of(in.usual))
	}
	return perSecond
}

// detect starts a storm when the data shows one.
func (f *Fold) detect() {
	log := &f.storms
	var found *alarm
	for _, l := range f.layers {
		l.age(f.now, log.judgeAfter, !log.open())
		if l.rank < rankTap && l != f.layerOf(signalActive) && l != f.layerOf(signalShed) {
			continue
		}
		if a, raised := l.alarm(f.now, log.judgeAfter); raised && (found == nil || (a.loss && !found.loss)) {
			found = &a
		}
	}
	losing := found != nil && found.loss
	switch {
	case !log.open() && found != nil, log.open() && losing && log.latest.lossesEnded:
		f.beginStorm(found.onset, found.cause, "onset")
	case log.open() && !losing && f.now.since(log.latest.noticed) > stormWindow:
		log.latest.lossesEnded = true
	}
}
