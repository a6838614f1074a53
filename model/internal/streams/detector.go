package streams

import (
	"fmt"
	"math"
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

const (
	// Window is how long the detector sums changes over, or one scrape interval if that is longer.
	Window = 5 * timeline.Second
	// usualMemory is how far back an instance's usual rates reach.
	usualMemory = 120 * timeline.Second
	// Ordinary churn must not reach a threshold by chance: it is this many standard deviations away.
	noiseMargin = 6
)

// change is the difference between two readings of one instance.
type change struct {
	instance *instance
	// from is 0 for an instance's first reading. seen is when the fold got it.
	from, at, seen timeline.Instant
	accepted, shed int64
	// ended is the streams that must have ended, and fell how many fewer are open.
	ended, fell int64
	// judged is set when ended and shed can be compared with the instance's usual rates.
	judged bool
}

// usual holds what an instance does in calm times, as decaying sums.
type usual struct{ seconds, accepted, shed, ended float64 }

func (u *usual) learn(c change) {
	span := float64(c.at.Since(c.from))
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
func (c *change) measure(r *observe.Reading, restarted bool) {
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
func (l *Layer) lookAway() {
	l.changes = nil
	for _, in := range l.instances {
		in.unwatched = true
	}
}

// excess is a count over the window, beside what calm times would have given.
type excess struct{ seen, expected float64 }

func (e *excess) add(seen int64, perSecond float64, span observe.Millis) {
	e.seen += float64(seen)
	e.expected += max(0, perSecond) * float64(span) / 1000
}

func (e *excess) over(floor float64) bool {
	return e.seen-e.expected >= max(floor, noiseMargin*math.Sqrt(e.expected))
}

// alarm is the evidence for a storm in one layer.
type alarm struct {
	onset timeline.Instant
	cause string
	// loss is set when streams were lost, and not only refused.
	loss bool
}

// alarm looks at the changes that began after a time.
func (l *Layer) alarm(now, after timeline.Instant) (alarm, bool) {
	var ended, shed, accepted excess
	var fell int64
	for _, c := range l.changes {
		if c.from <= after {
			continue
		}
		fell += c.fell
		if u, span := &c.instance.usual, c.at.Since(c.from); c.judged {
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
		return alarm{onset, "at least " + text.CountOf(max(int64(ended.seen), fell), "stream") + " ended", true}, true
	case l.lost > after && now.Since(l.lost) <= l.cadence()+30*timeline.Second && accepted.over(lossFloor):
		return alarm{l.lost, fmt.Sprintf("an instance went dark and %s arrived elsewhere", text.CountOf(int64(accepted.seen), "stream")), true}, true
	case shed.over(max(10, before/50)):
		return alarm{l.onset(after, func(c change) int64 { return c.shed }), "at least " + text.CountOf(int64(shed.seen), "stream") + " shed", false}, true
	}
	return alarm{}, false
}

// onset is the start of the first change that is large beside the largest, so that the ordinary churn
// before a storm does not move it earlier.
func (l *Layer) onset(after timeline.Instant, size func(change) int64) timeline.Instant {
	var largest int64
	for _, c := range l.changes {
		if c.from > after {
			largest = max(largest, size(c))
		}
	}
	onset := timeline.Instant(math.MaxInt64)
	for _, c := range l.changes {
		if c.from > after && size(c)*4 >= largest {
			onset = min(onset, c.from)
		}
	}
	return onset
}

// age lets old changes out of the window. Those from calm times teach each instance what is usual.
func (l *Layer) age(now timeline.Instant, calmSince timeline.Instant, calm bool) {
	window := max(Window, l.cadence())
	l.changes = slices.DeleteFunc(l.changes, func(c change) bool {
		old := now.Since(c.seen) > window
		if old && calm && c.judged && c.from > calmSince {
			c.instance.usual.learn(c)
		}
		return old
	})
}

// usually sums one of the usual rates over the layer.
func (l *Layer) usually(of func(usual) float64) (perSecond float64) {
	for _, in := range l.instances {
		perSecond += in.usual.perSecond(of(in.usual))
	}
	return perSecond
}
