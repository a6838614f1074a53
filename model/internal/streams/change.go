package streams

import (
	"stormwatch/model/internal/ledger"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// change is the difference between two readings of one instance.
type change struct {
	instance *instance
	// from is 0 for an instance's first reading. seen is when the fold got it.
	from, at, seen                      timeline.Instant
	accepted, shed, attempts, abandoned int64
	// before is the open streams at its start, and fell how many fewer are open at its end.
	before, fell int64
	// ended is the streams that must have ended, less those that a probe saw their own client hang up, which are left.
	ended, left int64
	// restarted is set when the streams that were open before went with their process.
	restarted bool
	// wiped counts the streams of a server that lost most of what it held in this one reading, with no drain before.
	wiped int64
	// watched is set when it follows on from the reading before.
	watched bool
}

func (c *change) seconds() float64 { return c.at.Since(c.from).Seconds() }

// held is the open streams summed over its span, in stream-seconds.
func (c *change) held() float64 { return (float64(c.before) - float64(c.fell)/2) * c.seconds() }

func secondsAt(at timeline.Instant) float64 { return float64(at) / 1000 }

// measure works out what happened to an instance's streams. It runs before the instance takes the reading's gauges.
func (in *instance) measure(at timeline.Instant, r *observe.Reading, grown *[counterCount]int64, logged int64, restarted, admissionsKnown bool) change {
	l := in.layer
	c := change{instance: in, from: in.read, at: at, accepted: grown[acceptedCounter], shed: grown[shedCounter], attempts: grown[attemptCounter]}
	c.watched, c.restarted, in.unwatched = c.from != 0 && !in.unwatched, restarted && !in.unwatched, false
	if l.IsProbe() {
		c.left = grown[hungUpCounter]
	}
	switch {
	case l.IsLog():
		c.ended = logged - c.left
	case r.Active == nil:
		in.unbalanced += c.accepted
	case c.watched && in.hasActive:
		// Not clamped at 0: a gauge that lags its counter gives the difference back in the next reading.
		c.before, c.fell = in.level, in.level-*r.Active
		if c.ended = c.fell - c.left; admissionsKnown {
			c.ended += c.accepted + in.unbalanced
		}
		if in.unbalanced = 0; restarted {
			c.ended = max(c.ended, c.before)
		}
	default:
		in.unbalanced = 0
	}
	c.abandoned = in.abandonedIn(&c, r, grown)
	return c
}

// entry is the change as the ledger takes it.
func (c *change) entry(open int64, counted, adopted bool) ledger.Entry {
	e := ledger.Entry{
		At: secondsAt(c.at), Open: float64(open), Refused: float64(c.shed), Abandoned: float64(c.abandoned),
		Left: float64(c.left), Counted: counted, Restarted: c.restarted, Adopted: adopted,
	}
	if counted {
		e.Opened = float64(c.accepted)
	}
	if c.instance.layer.IsLog() { // It has no gauge, so the streams that are still open are set aside.
		e.Left = e.Opened - float64(c.ended)
	}
	return e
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
		return max(0, min(grown[hungUpCounter]-int64(in.layer.Baseline().Closing*c.held()), c.attempts))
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
	return max(0, c.ended+c.left)
}
