package clients

import (
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// Silence counts as long from here on, however slow the others were: a tap calls a client gone at 45 s.
const longSilence = 40 * timeline.Second

// usualAbsences counts a group's clients that are between two streams, as their cohort usually is.
func (g *group) usualAbsences(now timeline.Instant) int {
	if !g.has(routine) || g.transport != observe.Waiting || !g.usual(g.last, now) {
		return 0
	}
	n := g.size
	for c := g.first; !g.usual(c, now); c = c.next { // those after it lost their streams later
		n--
	}
	return n
}

func (g *group) usual(c *client, now timeline.Instant) bool {
	gap := g.state.usualGap(g.flags)
	return gap > 0 && !g.state.inMass(c.lostAt) && now.Since(c.lostAt) <= gap+g.source.Every
}

// missing reports whether a tap has heard nothing from the group's clients since a loss or a refusal.
func (g *group) missing() bool {
	return g.fresh && g.source.isTap() && !g.has(left|pending) && (g.transport == observe.Waiting || g.transport == observe.Gone)
}

// excuseVisitors finds the silent clients that have most likely closed their pages. It needs their cohort's
// visitors to come and go, and no more to be silent than that explains. Once gone, they count as left.
func (r *Roster) excuseVisitors(now timeline.Instant) {
	for _, g := range r.groups {
		if g.excused = 0; g.missing() {
			g.state.missing = append(g.state.missing, g)
		}
	}
	for _, state := range r.cohortStates {
		for _, c := range state.presumedVisitors(now) {
			if c.group.transport != observe.Gone {
				c.group.excused++
				continue
			}
			state.periodAt(c.lastSign).presumed++
			r.depart(c)
			r.place(c, c.withConduct(c.group.groupKey), now)
		}
		state.missing = nil
	}
}

func (s *cohortState) presumedVisitors(now timeline.Instant) (silent []*client) {
	if len(s.missing) == 0 {
		return nil
	}
	most, longestWait := s.unseenDepartures()
	for _, g := range s.missing {
		for c := g.first; c != nil && len(silent) <= most; c = c.next {
			overdue := now.Since(c.lastSign) > min(withMargin(longestWait), longSilence)
			if g.has(routine) && s.usualGap(g.flags) > 0 && !s.inMass(c.lostAt) {
				overdue = !g.usual(c, now)
			}
			if overdue || g.transport == observe.Gone {
				silent = append(silent, c)
			}
		}
	}
	if len(silent) > most {
		return nil
	}
	return silent
}

// depart marks a client as having left. The caller places it.
func (r *Roster) depart(c *client) {
	c.settle()
	if c.conduct = left | c.conduct&(noTimeout|recurrent); !c.departed {
		c.departed = true
		r.left++
	}
}
