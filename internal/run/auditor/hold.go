package auditor

import (
	"errors"
	"fmt"
	"time"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/protocol"
)

const (
	// liveTimeout is how long the server gets to open a stream.
	liveTimeout = 15 * time.Second
	// overlap is how long two streams must both stay open, so that a handover from one to the next does not count.
	overlap = 1500 * time.Millisecond
)

// holdStream passes an attempt on to the server, leaves its stream alone for a while, and then ends it as the answer says.
func (c *clientCopy) holdStream(x *exchange, a audit.Answer, until time.Duration, r *audit.Reaction) error {
	s := c.front.open(x, treatment{hint: a.Hint, forget: a.Forget})
	defer func() {
		if c.silenced != s {
			s.reset()
		}
	}()
	select {
	case <-s.live:
	case <-s.failed:
		return s.err
	case <-s.left:
		return errors.New("the client closed its connection before the stream was live: check that it speaks the server's protocol")
	case <-time.After(liveTimeout):
		return fmt.Errorf("the server gave no stream within %s", liveTimeout)
	case <-c.timer(until):
		r.Partial = true
		return nil
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
	if err := c.keepHealthy(s, a, until, r); err != nil {
		return err
	}
	c.prove(s.traits())
	for i, topic := range r.Topics {
		r.Topics[i] = protocol.Redact(c.secrets.Mask(topic))
	}
	if old := c.silenced; old != nil {
		r.Doubled = r.Doubled || (!r.Partial && a.Hold > overlap && old.isHeld())
		old.reset()
		c.silenced = nil
	}
	r.Ended = c.Now()
	switch {
	case r.Partial || r.Doubled:
	case a.End == audit.Close:
		s.closeCleanly(a.CloseCode)
	case a.End == audit.Silence:
		c.silenced = s
		c.awaitLeaving(s.left, s.silence(), until, r)
	case a.PortClosed > 0:
		c.front.port.Refuse(true)
		defer c.front.port.Refuse(false)
		s.reset()
		select {
		case <-c.timer(min(r.Ended+a.PortClosed, until)):
		case <-c.ctx.Done():
		}
	}
	return nil
}

// keepHealthy leaves a stream alone for as long as the answer says, and watches for its loss and for a second one.
func (c *clientCopy) keepHealthy(s *stream, a audit.Answer, until time.Duration, r *audit.Reaction) error {
	// Some clients count a stream as open only from its first event.
	r.WasBusy = c.front.upstream.publish() && a.Busy
	began, tick := c.Now(), time.NewTicker(time.Second)
	defer tick.Stop()
	describe := func() {
		r.Lasted = c.Now() - began
		s.describe(r)
	}
	for end := began + a.Hold; ; {
		select {
		case <-c.timer(min(end, until)):
			describe()
			if r.Partial = end > until; r.Partial || len(r.Topics)-r.Denied >= a.Expected || r.Lasted >= a.Hold+audit.SubscribeWithin {
				return nil
			}
			end += time.Second / 4
		case <-tick.C:
			if a.Busy {
				c.front.upstream.publish()
			}
		case x := <-c.front.attempts:
			describe()
			if r.Doubled = c.holdsBoth(s, x); r.Doubled || s.isHeld() {
				r.Partial = !r.Doubled
				return nil
			}
			return c.lost(s, r)
		case <-s.failed:
			describe()
			return c.lost(s, r)
		case <-s.left:
			describe()
			return c.lost(s, r)
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
}

// lost records the end of a stream that the audit did not cause. If it is the very first stream, nothing can be audited.
func (c *clientCopy) lost(s *stream, r *audit.Reaction) error {
	loss, err := s.loss()
	if loss == nil || !c.isProven() {
		return err
	}
	loss.Why = c.secrets.Mask(loss.Why)
	r.Lost, r.Partial = loss, true
	return nil
}

func (c *clientCopy) holdsBoth(first *stream, x *exchange) bool {
	second := c.front.open(x, treatment{})
	defer second.reset()
	select {
	case <-time.After(overlap):
	case <-c.ctx.Done():
	}
	return first.isHeld() && second.isHeld()
}
