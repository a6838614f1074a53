package clients

import (
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// countWait takes the time that an attempt waited. A client that stops waiting has a timeout, however long.
func (c *client) countWait(e *observe.ClientEvent) {
	switch {
	case e.Abandoned:
		c.conduct &^= noTimeout
	case e.Took >= view.LongestConnectTimeout && !socketOpened(e):
		c.waited(e.Took)
	}
}

func (c *client) waited(span observe.Millis) {
	t := c.troubled()
	t.longestPending = max(t.longestPending, span)
	c.conduct |= noTimeout
}

// socketOpened reports whether an attempt that gave no stream got as far as an open socket or session.
func socketOpened(e *observe.ClientEvent) bool {
	return e.Status == switchingProtocols || e.Status == firstStatus
}

// reviewPending marks the clients whose attempts are still waiting after any usual connect timeout.
func (r *Roster) reviewPending(now timeline.Instant) {
	var marked []*client
	for _, g := range r.groups {
		for c := g.first; c != nil && g.fresh && g.has(pending) && !g.has(subscribing); c = c.next {
			// The age is as of the report, which may be older than the tick.
			if age := min(now, g.source.reported).Since(c.trouble.pendingSince); age >= view.LongestConnectTimeout {
				if c.waited(age); !g.has(noTimeout) {
					marked = append(marked, c)
				}
			}
		}
	}
	for _, c := range marked {
		r.place(c, c.withConduct(c.group.groupKey), now)
	}
}
