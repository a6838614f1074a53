package streams

import (
	"math"
	"sort"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

const (
	// Window is the span over which a sudden change is summed, unless readings are further apart.
	Window = 5 * timeline.Second
	// LongWindow is the span over which a slower one is.
	LongWindow = 20 * timeline.Second
	// FastestEbb is the largest share of the streams that is taken to ebb in a second.
	FastestEbb = 0.004
)

// Count is something seen over a span, beside what calm times would have given.
type Count struct{ Seen, Usual float64 }

// Excess is how much more was seen than is usual.
func (c Count) Excess() float64 { return c.Seen - c.Usual }

// Above reports whether the excess reaches a floor, and lies so many standard deviations from chance.
func (c Count) Above(floor, deviations float64) bool {
	return c.Excess() >= max(floor, deviations*math.Sqrt(c.Usual))
}

// Flows is what happened to a layer's streams over the latest readings.
type Flows struct {
	// Seconds is the span of the readings, as a mean over the instances, and Longest the widest gap between two.
	Seconds float64
	Longest observe.Millis
	// Ended leaves out the streams that Moved, as their instance was drained.
	Accepted, Shed, Abandoned, Ended Count
	Attempts, Moved                  float64
	// InTransit is those of Moved that may be counted nowhere yet, as some instance has not been read since.
	InTransit float64
	// Fell is how many fewer are open. Emptied counts those among Ended that went with a process.
	Fell, Emptied float64
	// Life is the mean life of a stream in seconds, and infinite if none ended.
	Life float64
	// LastLoss is the latest reading in which an instance lost far more than is usual.
	LastLoss timeline.Instant
}

// within reports whether a change is among the latest of its instance, which always include the last.
func (l *Layer) within(c *change, span observe.Millis) bool {
	in := c.instance
	if !in.up || in.gone {
		return l.run.Now.Since(c.seen) <= max(span, l.cadence)
	}
	return in.read.Since(c.at) < span-span/20
}

// since leaves out the changes that arrived too long ago to be within a span.
func (l *Layer) since(span observe.Millis) []change {
	from := min(l.oldestRead.Add(-span), l.run.Now.Add(-max(span, l.cadence)))
	return l.changes[sort.Search(len(l.changes), func(i int) bool { return l.changes[i].seen >= from }):]
}

// Flows sums each instance's changes over a span, but only those that began after a time.
func (l *Layer) Flows(span observe.Millis, after timeline.Instant) Flows {
	var f Flows
	var streamSeconds float64
	u, share := l.usual.Usual, 1/float64(max(1, l.reporting))
	changes := l.since(span)
	for i := range changes {
		c := &changes[i]
		if (c.from != 0 && c.from <= after) || c.at <= after || !l.within(c, span) {
			continue
		}
		if c.from == 0 { // a new instance's first streams came from somewhere
			f.Accepted.Seen += float64(c.accepted)
			continue
		}
		moved := l.moved(c)
		ended, elapsed := Count{Seen: float64(c.ended) - moved}, c.seconds()
		f.Seconds, f.Longest = f.Seconds+elapsed*share, max(f.Longest, c.at.Since(c.from))
		if c.judged {
			ended.Usual, streamSeconds = u.Hazard*c.held*elapsed, streamSeconds+c.held*elapsed
			if l.rank == rankLog {
				ended.Usual = u.Ended * elapsed * share
			}
			f.Accepted.add(c.accepted, u.Accepted*elapsed*share)
			f.Shed.add(c.shed, u.Shed*elapsed*share)
			f.Abandoned.add(c.abandoned, u.Abandoned*elapsed*share)
		} else {
			f.Accepted.add(c.accepted, float64(c.accepted))
			f.Shed.add(c.shed, float64(c.shed))
			f.Abandoned.add(c.abandoned, float64(c.abandoned))
		}
		f.Attempts += float64(c.attempts)
		f.Ended.Seen, f.Ended.Usual = f.Ended.Seen+ended.Seen, f.Ended.Usual+ended.Usual
		f.Moved, f.Fell, f.Emptied = f.Moved+moved, f.Fell+float64(c.fell), f.Emptied+max(0, float64(c.emptied)-moved)
		if c.movedBy(l.cadence) > l.oldestRead {
			f.InTransit += moved
		}
		if ended.Above(max(1, ended.Usual), 3) {
			f.LastLoss = max(f.LastLoss, c.at)
		}
	}
	if f.Life = math.Inf(1); f.Ended.Seen > 0 {
		f.Life = streamSeconds / f.Ended.Seen
	}
	return f
}

func (c *Count) add(seen int64, usual float64) { c.Seen, c.Usual = c.Seen+float64(seen), c.Usual+usual }

// Onset is when the latest losses or refusals began: at the first change that is large beside the
// largest, so that the ordinary churn before a storm does not move it earlier.
func (l *Layer) Onset(span observe.Millis, after timeline.Instant, ofLoss bool) timeline.Instant {
	size := func(c *change) float64 {
		switch {
		case c.from <= after || !l.within(c, span):
			return -1
		case ofLoss:
			return max(0, float64(max(c.ended, c.fell))-l.moved(c)-l.usual.Hazard*c.held*c.seconds())
		}
		return float64(max(c.shed, c.abandoned, c.attempts-c.accepted))
	}
	var largest float64
	for i := range l.changes {
		largest = max(largest, size(&l.changes[i]))
	}
	onset := l.run.Now
	for i := range l.changes {
		if c := &l.changes[i]; size(c)*4 >= largest {
			onset = min(onset, c.from)
		}
	}
	return onset
}

// Increment is what one reading added to the counts that a storm is measured by.
type Increment struct {
	At                       timeline.Instant
	Layer                    *Layer
	Accepted, Shed, Attempts int64
}

// Increments yields those since the last call, or with all set every one that is still held.
func (t *Tiers) Increments(all bool, yield func(Increment)) {
	each := func(changes []change) {
		for i := range changes {
			c := &changes[i]
			yield(Increment{c.at, c.instance.layer, c.accepted, c.shed, c.attempts})
		}
	}
	if all {
		for _, l := range t.layers {
			each(l.changes)
		}
	} else {
		each(t.fresh)
	}
	t.fresh = t.fresh[:0]
}
