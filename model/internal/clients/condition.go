package clients

import (
	"stormwatch/model/internal/text"
	"stormwatch/model/observe"
)

// Condition is what the clients say about the state of the system.
type Condition struct {
	// Away counts the clients that lost a stream and have not had one since.
	Away int
	// Recovered is set when no client is missing, stale or unknown.
	Recovered bool
	// LongestBehind is the longest time that any client has been behind or diverged.
	LongestBehind observe.Millis

	// These say in words what is amiss: Stale most of all, then Unsure, and Unconnected where no storm
	// explains it.
	Stale, Unsure, Unconnected text.Phrases
}

// Condition judges the latest tick.
func (r *Roster) Condition() Condition {
	t := r.tally
	c := Condition{Away: r.waves.away(), LongestBehind: r.longestBehind}
	c.Recovered = c.Away+t.Polling+t.Gone+t.Behind+t.Diverged+r.unsure == 0
	c.Stale.Count(t.Gone, "client", "gone")
	c.Stale.Count(t.Diverged, "client", "diverged")
	c.Stale.Count(t.Behind-r.goneBehind, "client", "behind")
	c.Unsure.Count(r.unsure, "client", "unknown")
	c.Unsure.Count(t.Polling, "client", "polling")
	c.Unconnected.Count(r.unconnected, "client", "not connected")
	return c
}
