package fleet

import (
	"fmt"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
)

// retrying is where a client stands in its backoff.
type retrying struct {
	// retries counts the delays taken since the counter was last reset, and lastDelay is the latest.
	retries   int
	lastDelay time.Duration
	// basePlace is where in the profile's range of base delays this client lies, from 0 to 1.
	basePlace float64
	// hint is the server's latest retry: value.
	hint    time.Duration
	hasHint bool
	// due is when the next attempt is planned.
	due time.Time
}

// attempt asks for a stream, and hands the client on to hold it or to wait.
func (c *client) attempt() {
	j := c.fleet.journal
	event := observe.ClientEvent{Kind: observe.EventAttempt, At: j.Offset(time.Now()), Cursor: c.presented()}
	if c.attempts > 0 {
		event.Planned = j.Offset(c.due)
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
	p := c.profile()
	event.Outcome, event.Status, event.RetryAfter = r.outcome, r.status, observe.ToMillis(r.retryAfter)
	if r.outcome == observe.Shed {
		event.RetryHint = observe.ToMillis(c.hint)
	}
	c.lastError = r.reason
	switch {
	case r.outcome == observe.Local:
		// The server saw nothing, so this neither grows the backoff nor uses up an attempt.
		c.due = time.Now().Add(time.Second/2 + c.chance.within(time.Second))
		c.rest(event)
	case r.outcome == observe.Expired && p.onExpired == expiryResync:
		c.cursor = ""
		c.due = time.Now().Add(c.delays.within(p.resyncJitter))
		c.rest(event)
	case r.final:
		c.giveUp(event)
	default:
		c.askFirst = r.outcome == observe.Shed
		c.retry(time.Now(), r.wait(), event)
	}
}

// lost decides what follows the end of a stream that was healthy for this long.
func (c *client) lost(event observe.ClientEvent, now time.Time, healthy time.Duration) {
	p := c.profile()
	if event.Outcome == observe.Left || (event.Outcome == observe.Closed && p.stopsOnClose) {
		c.giveUp(event)
		return
	}
	if healthy >= p.resetAfter {
		c.retries = 0
	}
	c.polling, c.askFirst = false, false
	c.retry(now, 0, event)
}

// retry plans the next attempt, if the profile allows one more. The server asked for a wait, or 0.
func (c *client) retry(now time.Time, asked time.Duration, events ...observe.ClientEvent) {
	p := c.profile()
	if p.maxAttempts > 0 && c.retries >= p.maxAttempts {
		c.lastError = fmt.Sprintf("%s; gave up after %s", c.lastError, model.CountOf(c.retries, "more attempt"))
		c.giveUp(events...)
		return
	}
	c.due, c.notBefore = now.Add(c.nextDelay(p)), now
	if asked > 0 && p.honoursRetryAfter {
		c.due = now.Add(asked)
		c.notBefore = c.due
	}
	c.considerPolling(p, now)
	c.rest(events...)
}

// nextDelay draws the profile's own delay and advances the counter.
func (c *client) nextDelay(p *Profile) time.Duration {
	policy := p.backoff
	policy.Base = p.base.At(c.basePlace)
	if c.hasHint && p.honoursHint {
		policy.Base, policy.Steps = c.hint, nil
	}
	c.lastDelay = policy.Delay(c.retries, c.lastDelay, c.delays.roll())
	c.retries++
	return c.lastDelay
}
