package clients

import (
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// Looking over the clients with recurrent flags is put off by this long for each, so that a tick stays cheap.
const reviewPerClient, longestReview observe.Millis = 10, 30 * timeline.Second

// keep sets a recurrent flag until some time.
func (c *client) keep(f flags, until timeline.Instant) {
	c.conduct |= f
	c.trouble.expires = max(c.trouble.expires, until)
}

// reviewRecurrent clears the flags that have expired, and finds the cycle that each cohort's clients have in common.
func (r *Roster) reviewRecurrent(now timeline.Instant) {
	if now < r.nextReview {
		return
	}
	var expired []*client
	var reviewed observe.Millis
	cycles := map[*cohortState][]*trouble{}
	for _, g := range r.groups {
		for c := g.first; c != nil && g.has(recurrent); c = c.next {
			if reviewed++; now > c.trouble.expires {
				expired = append(expired, c)
			} else if g.has(cycling) && g.fresh {
				cycles[g.state] = append(cycles[g.state], c.trouble)
			}
		}
	}
	for _, c := range expired {
		c.conduct &^= recurrent
		c.trouble.takeovers, c.trouble.refusedSessions = 0, 0
		r.place(c, c.withConduct(c.group.groupKey), now)
	}
	for _, s := range r.cohortStates {
		s.cycling, s.cycleEnd = commonCycle(cycles[s])
	}
	r.nextReview = now.Add(min(reviewed*reviewPerClient, longestReview))
}
