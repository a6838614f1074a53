package verdict

import (
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Guard applies abort_if to the snapshots of one run.
type Guard struct {
	condition *Condition
	held      []Streak
	// blind is the first test that could not be measured.
	blind *observe.Check
}

// NewGuard returns a guard that has seen nothing. With a nil condition it never aborts.
func NewGuard(c *Condition) *Guard {
	if c == nil {
		c = &Condition{}
	}
	return &Guard{condition: c, held: make([]Streak, len(c.tests))}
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
		result, seen := t.look(e.last)
		if result == observe.Inconclusive && g.blind == nil {
			g.blind = &observe.Check{Name: "abort_if", Limit: t.text, Measured: seen, Outcome: result}
		}
		if g.held[i].Lasts(result == observe.Pass, e.last.Time, g.condition.For) {
			r := ruled(false, "aborted at %s", seen).unless(e.clientDoubt())
			return &observe.Check{Name: "abort_if", Limit: t.text, Measured: r.measured, Outcome: r.outcome}
		}
	}
	return nil
}

// Doubt returns the verdict's row for a guard that may have been met while its source went unread.
func (g *Guard) Doubt(e *Evidence) *observe.Check {
	doubt := e.metricsDoubt()
	if g.blind == nil || doubt == "" {
		return nil
	}
	row := *g.blind
	row.Measured += ", as " + doubt
	return &row
}
