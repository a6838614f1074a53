package streams

import (
	"math"
	"sort"

	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

const (
	// Window is the span over which a sudden change is summed, unless readings are further apart.
	Window = 5 * timeline.Second
	// LongWindow is the span over which a slower one is.
	LongWindow = 20 * timeline.Second
)

// Count is something seen over a span, beside what the baseline would have given.
type Count struct{ Seen, Baseline float64 }

// Excess is how much more was seen than the baseline has.
func (c Count) Excess() float64 { return c.Seen - c.Baseline }

// Above reports whether the excess is beyond chance by a floor. The floor says what is large enough to matter.
func (c Count) Above(floor float64) bool {
	return c.Excess() >= floor && c.Excess() >= floor/2+estimator.Chance(c.Baseline)
}

// Flows is what happened to a layer's streams over the latest readings.
type Flows struct {
	// Seconds is the span of the readings, as a mean over the instances, and Longest the widest gap between two.
	Seconds                          float64
	Longest                          observe.Millis
	Accepted, Shed, Abandoned, Ended Count
	Attempts                         float64
	// Fell is how many fewer are open. Wiped counts those of servers that lost most of theirs in one reading.
	Fell, Wiped float64
	// Life is the mean life of a stream in seconds, and infinite if none ended.
	Life float64
	// LastLoss is the latest reading in which an instance lost far more than the baseline has.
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

// ends returns the streams that ended in a change, beside the baseline. With no baseline, only a fall counts,
// and the rise in which the clients first connected does not cancel it.
func (l *Layer) ends(c *change, b *estimator.Baseline) Count {
	switch {
	case b.Seconds == 0 && !c.restarted:
		return Count{Seen: float64(max(0, c.fell-c.left))}
	case l.IsLog():
		return Count{float64(c.ended), b.Closed * c.seconds() / float64(max(1, l.reporting))}
	}
	return Count{float64(c.ended), b.Closing * c.held()}
}

// Flows sums each instance's changes over a span, but only those that began after a time.
func (l *Layer) Flows(span observe.Millis, after timeline.Instant) Flows {
	var f Flows
	var held float64
	b, share := l.Baseline(), 1/float64(max(1, l.reporting))
	changes := l.since(span)
	for i := range changes {
		c := &changes[i]
		if (c.from != 0 && c.from <= after) || c.at <= after || !l.within(c, span) {
			continue
		}
		if c.from == 0 { // A new instance's first streams came from somewhere.
			f.Accepted.Seen += float64(c.accepted)
			continue
		}
		elapsed, ended := c.seconds()*share, l.ends(c, &b)
		f.Seconds, f.Longest, held = f.Seconds+elapsed, max(f.Longest, c.at.Since(c.from)), held+c.held()
		if c.watched && (b.Seconds > 0 || c.restarted) {
			f.Accepted.add(c.accepted, b.Opened*elapsed)
			f.Shed.add(c.shed, b.Refused*elapsed)
			f.Abandoned.add(c.abandoned, b.Abandoned*elapsed)
		} else {
			f.Accepted.add(c.accepted, float64(c.accepted))
			f.Shed.add(c.shed, float64(c.shed))
			f.Abandoned.add(c.abandoned, float64(c.abandoned))
		}
		f.Ended.Seen, f.Ended.Baseline = f.Ended.Seen+ended.Seen, f.Ended.Baseline+ended.Baseline
		f.Attempts, f.Fell, f.Wiped = f.Attempts+float64(c.attempts), f.Fell+float64(c.fell-c.left), f.Wiped+float64(c.wiped)
		if ended.Above(max(1, ended.Baseline)) {
			f.LastLoss = max(f.LastLoss, c.at)
		}
	}
	if f.Life = math.Inf(1); f.Ended.Seen > 0 {
		f.Life = held / f.Ended.Seen
	}
	return f
}

func (c *Count) add(seen int64, baseline float64) {
	c.Seen, c.Baseline = c.Seen+float64(seen), c.Baseline+baseline
}

// Onset is when the latest losses or refusals began: at the first change that is large beside the
// largest, so that the ordinary churn before a storm does not move it earlier.
func (l *Layer) Onset(span observe.Millis, after timeline.Instant, ofLoss bool) timeline.Instant {
	b := l.Baseline()
	size := func(c *change) float64 {
		switch {
		case c.from <= after || !l.within(c, span):
			return -1
		case ofLoss:
			return max(0, l.ends(c, &b).Excess())
		}
		return float64(max(c.shed, c.abandoned, c.attempts-c.accepted))
	}
	var largest float64
	changes := l.since(span)
	for i := range changes {
		largest = max(largest, size(&changes[i]))
	}
	onset := l.run.Now
	for i := range changes {
		if c := &changes[i]; size(c)*4 >= largest {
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

func (c *change) increment() Increment {
	return Increment{c.at, c.instance.layer, c.accepted, c.shed, c.attempts}
}

// Fresh returns the increments since the last call.
func (t *Tiers) Fresh() []Increment {
	fresh := t.fresh
	t.fresh = t.fresh[:0]
	return fresh
}

// Recent yields every increment that is still held.
func (t *Tiers) Recent(yield func(Increment) bool) {
	for _, l := range t.layers {
		for i := range l.changes {
			if !yield(l.changes[i].increment()) {
				return
			}
		}
	}
}
