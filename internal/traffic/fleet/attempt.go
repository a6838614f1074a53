package fleet

import (
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

// attempt asks for a stream, and hands the client on to hold it or to wait.
func (c *client) attempt() {
	j := c.fleet.journal
	event := observe.ClientEvent{Kind: observe.EventAttempt, At: j.Offset(time.Now()), Cursor: c.presented()}
	if c.attempts > 0 {
		event.Planned = c.fleet.offset(c.retry.Due)
	}
	c.attempts++
	first := c.call(c.fleet.stream)
	// Dialling needs twice the stack that the rest does. In a storm most clients are waiting for an answer.
	c.fleet.busy.Go(func() {
		if s := c.connect(first, &event); s != nil {
			s.hold()
		}
	})
}

func (c *client) connect(first call, attempt *observe.ClientEvent) *stream {
	connect := c.connectSSE
	if c.fleet.config.webSocket() {
		connect = c.connectWebSocket
	}
	s, refusal := connect(first)
	if refusal != nil {
		c.refused(*attempt, refusal)
		return nil
	}
	s.attempt = attempt
	return s
}

// refused decides what follows an attempt that gave no stream.
func (c *client) refused(event observe.ClientEvent, r *refusal) {
	if r.outcome == observe.Left {
		c.giveUp() // the fleet is stopping, which says nothing about the server
		return
	}
	event.Outcome, event.Status, event.RetryAfter = r.outcome, r.status, observe.ToMillis(r.retryAfter)
	if r.outcome == observe.Shed {
		event.RetryHint = observe.ToMillis(c.retry.Hint())
	}
	c.lastError = r.reason
	c.decide(r.event(policy.Refused), c.fleet.now(), event)
}
