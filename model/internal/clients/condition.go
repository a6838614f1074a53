package clients

import (
	"fmt"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// trickleSpan outlasts the window in which storms are detected, and a read.
const trickleSpan = 6 * timeline.Second

// Condition is what the clients say about the state of the system. It leaves out those that are between two
// streams as their cohort usually is, and visitors that have most likely left.
type Condition struct {
	// Away counts the clients that want a stream and have none.
	Away int
	// Recovered is set when no client is missing, stale or unknown.
	Recovered bool
	// Trickle is set while streams end, but only one by one and after a useful life, as with bounded ages.
	// However many do, that is no storm.
	Trickle bool
	// Mass is set when far more streams than usual were reported to have ended since the last tick.
	Mass bool
	// LongestBehind is the longest time that any client has been behind or diverged.
	LongestBehind observe.Millis

	// These say in words what is unhealthy: Stale most of all, then Unsure, and Unconnected where no storm
	// explains it.
	Stale, Unsure, Unconnected text.Phrases
}

// Condition judges the latest tick.
func (r *Roster) Condition() Condition { return r.condition }

func (r *Roster) judgeCondition(now timeline.Instant) {
	var c Condition
	var behind, unconnected int
	for _, g := range r.groups {
		unhealthy := g.size - g.usualAbsences(now) - g.excused
		if !g.counted() || !g.fresh || unhealthy <= 0 {
			continue
		}
		if g.transport == observe.Waiting {
			unconnected += unhealthy
		}
		if g.transport == observe.Waiting || g.transport == observe.Polling || g.transport == observe.Gone {
			c.Away += unhealthy
		}
		if g.status == view.Behind && g.transport != observe.Gone {
			behind += unhealthy
		}
		c.LongestBehind = max(c.LongestBehind, g.first.behindFor(now))
	}

	var unanswered, undecoded, unnoticed view.Symptom
	var flaps, duplicates int
	for i := range r.evidence {
		e := &r.evidence[i]
		merge(&unanswered, e.Pending)
		merge(&unnoticed, e.Held)
		if e.Buffered() {
			merge(&undecoded, e.Undecoded)
		}
		if e.Flaps() {
			flaps += e.Flapping.Clients
		}
		duplicates += e.Duplicated.Clients
	}

	t := r.tally
	c.Trickle = now.Since(r.routineLoss) < trickleSpan && now.Since(r.otherLoss) >= trickleSpan
	c.Mass, r.sawMass = r.sawMass, false
	c.Recovered = c.Away+behind+t.Diverged+t.Unknown+flaps+undecoded.Clients == 0 && !r.catchingUp()
	for _, s := range r.sources {
		if s.probe != nil && s.Up {
			c.Stale.If(s.probe.state.Error != "", s.probe.state.Error)
		}
	}
	c.Stale.Count(t.Gone, "client", "gone")
	c.Stale.Count(unanswered.Clients, "attempt", fmt.Sprint("pending for ", unanswered.For))
	c.Stale.Count(unnoticed.Clients, "client", fmt.Sprint("in a blackhole, unnoticed for ", unnoticed.For))
	c.Stale.Count(undecoded.Clients, "compressed stream", fmt.Sprint("silent for ", undecoded.For))
	c.Stale.Count(flaps, "client", "flapping")
	c.Stale.Count(t.Diverged, "client", "diverged")
	c.Stale.Count(behind, "client", "behind")
	c.Stale.Count(duplicates, "client", "with duplicate streams")
	c.Unsure.Count(t.Unknown, "client", "unknown")
	c.Unsure.Count(t.Polling, "client", "polling")
	c.Unsure.If(r.catchingUp(), "a probe is still being read")
	c.Unconnected.Count(unconnected-unanswered.Clients, "client", "not connected")
	r.condition = c
}

func merge(sum *view.Symptom, part view.Symptom) {
	sum.Clients, sum.For = sum.Clients+part.Clients, max(sum.For, part.For)
}

// catchingUp reports whether the latest page of some probe was not its last.
func (r *Roster) catchingUp() bool {
	for _, s := range r.sources {
		if s.probe != nil && s.probe.more && s.Up {
			return true
		}
	}
	return false
}
