package verdict

import (
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Guard applies abort_if to the snapshots of one run.
type Guard struct {
	condition *Condition
	held      []Streak
}

// NewGuard returns a guard that has seen nothing. With a nil condition it never aborts.
func NewGuard(c *Condition) *Guard {
	if c == nil {
		c = &Condition{}
	}
	return &Guard{c, make([]Streak, len(c.tests))}
}

// Unready says why the steps may not begin: a guard that cannot see guards nothing.
func (g *Guard) Unready(s *view.Snapshot) string {
	for _, t := range g.condition.tests {
		if result, seen := t.look(s); result != observe.Fail {
			return "abort_if has to be measurable and not yet met: " + seen
		}
	}
	return ""
}

// Check takes the evidence after each snapshot, and returns the verdict's row once the drill must end.
func (g *Guard) Check(e *Evidence) *observe.Check {
	for i, t := range g.condition.tests {
		if result, seen := t.look(e.last); g.held[i].Lasts(result == observe.Pass, e.last.Time, g.condition.For) {
			r := ruled(false, "aborted at %s", seen).unless(e.clientDoubt())
			return &observe.Check{Name: "abort_if", Limit: t.text, Measured: r.measured, Outcome: r.outcome}
		}
	}
	return nil
}
