package streams

import (
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// change is the difference between two readings of one instance.
type change struct {
	instance *instance
	// from is 0 for an instance's first reading. seen is when the fold got it.
	from, at, seen                      timeline.Instant
	accepted, shed, attempts, abandoned int64
	// ended is the streams that must have ended, and fell how many fewer are open.
	ended, fell int64
	// closed is fell, with the streams that a probe saw their own client hang up.
	closed int64
	// held is the mean of the streams at its two ends.
	held float64
	// emptied is how many of the ended streams went with a process.
	emptied int64
	// losses are the parts of ended that may belong to a drain.
	losses []loss
	// judged is set when it can be compared with the usual rates, and learned once they have taken it in.
	judged, learned bool
}

func (c *change) seconds() float64 { return seconds(c.at.Since(c.from)) }

// missedReading reports whether a reading of the instance is missing between its two.
func (c *change) missedReading(cadence observe.Millis) bool { return c.at.Since(c.from) > cadence*3/2 }

// movedBy is when the streams that it lost had all gone. A process that was unreadable and then new lost them at the start of that.
func (c *change) movedBy(cadence observe.Millis) timeline.Instant {
	if c.emptied > 0 && c.missedReading(cadence) {
		return c.from.Add(cadence)
	}
	return c.at
}

func seconds(span observe.Millis) float64 { return float64(span) / 1000 }

// measure works out what happened to an instance's streams. It runs before the instance takes the reading's gauges.
func (in *instance) measure(at timeline.Instant, r *observe.Reading, grown *[counterCount]int64, logged int64, restarted, admissionsKnown bool) change {
	l := in.layer
	c := change{instance: in, from: in.read, at: at, accepted: grown[acceptedCounter], shed: grown[shedCounter], attempts: grown[attemptCounter]}
	watched := c.from != 0 && !in.unwatched
	in.unwatched = false
	c.judged = watched && (l.usual.Known || restarted)
	if l.rank == rankLog {
		c.ended, c.closed = logged-grown[hungUpCounter], logged-c.accepted
	}
	switch {
	case r.Active == nil:
		in.unbalanced += c.accepted
	case watched && in.hasActive:
		in.balance(&c, *r.Active, restarted, admissionsKnown)
		if l.IsProbe() { // a probe knows who left of their own accord
			c.ended, c.fell = c.ended-grown[hungUpCounter], c.fell-grown[hungUpCounter]
		}
	default:
		in.level, in.unbalanced, in.decline = *r.Active, 0, nil
	}
	in.readUpstreams(&c, r.Upstreams, watched && !restarted)
	c.abandoned = in.abandonedIn(&c, r, grown)
	if watched && !c.judged {
		if float64(c.fell)*10 <= c.held && (l.usual.trusting || (c.shed+c.abandoned <= c.accepted && orZero(r.Pending)*4 <= int64(c.held)+80)) {
			l.usual.learn(&c, l)
		}
		c.ended = c.fell // with nothing to compare, only a fall counts
	}
	c.learned = !c.judged
	return c
}

// balance finds the streams that ended: those that were open or admitted, and are not open now.
func (in *instance) balance(c *change, active int64, restarted, admissionsKnown bool) {
	before := in.level
	c.fell, c.closed, c.held = before-active, before-active, float64(before+active)/2
	// Not clamped at 0: a gauge that lags its counter gives the difference back in the next reading.
	if c.ended = c.fell; admissionsKnown {
		c.ended += c.accepted + in.unbalanced
	}
	in.unbalanced = 0
	switch {
	case in.layer.IsProbe() || len(in.upstreams) > 0:
		in.level = active
	case restarted:
		in.layer.empty(&in.holder, c, false)
		in.level = active
	default:
		in.layer.step(&in.holder, c, active, c.accepted)
	}
	if restarted {
		c.ended, c.emptied = max(c.ended, before), before
	}
}

// abandonedIn counts the attempts whose client left without a stream.
func (in *instance) abandonedIn(c *change, r *observe.Reading, grown *[counterCount]int64) int64 {
	switch {
	case r.Abandoned != nil:
		return grown[abandonedCounter]
	case !infersAbandoned(r) || in.pending == nil:
		return 0
	case min(*in.pending, *r.Pending) >= max(10, orZero(r.Active)/10):
		// Behind a standing queue, a proxy admits requests whose clients have left, and only then finds out.
		return max(0, min(grown[hungUpCounter]-int64(in.layer.usual.Hazard*c.held*c.seconds()), c.attempts))
	}
	return max(0, min(grown[hungUpCounter], c.attempts-c.accepted-c.shed-(*r.Pending-*in.pending)))
}

func infersAbandoned(r *observe.Reading) bool {
	return r.HungUp != nil && r.Attempts != nil && r.Pending != nil
}

// count adds a change to the meters that no counter feeds by itself.
func (in *instance) count(c *change, r *observe.Reading, unanswered int64) {
	if r.Attempts == nil {
		c.attempts = c.accepted + c.shed + unanswered
	}
	in.arrivals.add(c.at, c.attempts, r.Accepted != nil || r.Attempts != nil)
	if known := r.Abandoned != nil || infersAbandoned(r); known || in.abandoned.exported {
		in.abandoned.add(c.at, c.abandoned, known)
	}
	if known := r.Accepted != nil && r.Active != nil; known || in.ended.exported {
		in.ended.add(c.at, c.finished(), known)
	}
}

// finished is every stream that ended, whoever ended it.
func (c *change) finished() int64 {
	if c.from == 0 {
		return 0
	}
	return max(0, c.ended, c.accepted+c.closed)
}
