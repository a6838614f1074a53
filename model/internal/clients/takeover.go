package clients

import (
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// A server that allows one stream for each id closes the old one when another arrives. So that stream ends
// after the next attempt has begun, whereas a client that is reconnecting begins its attempt after the end.

const (
	// The old stream ends no later than this after the new attempt began.
	takeoverWithin = 2 * timeline.Second
	// One takeover may be a client that replaces its own dead stream. So many in a row are a fight.
	loopTakeovers = 3
)

// takenOverAtEnd reports whether a stream that ended beside a newer one was closed in its favour.
func (c *client) takenOverAtEnd(at timeline.Instant, e *observe.ClientEvent) bool {
	newer := c.eventBefore(1)
	if !newer.is(observe.EventAttempt, observe.Accepted) || hungUp(e.Outcome) || at < newer.at || at.Since(newer.at) > takeoverWithin {
		return false
	}
	c.countTakeover(at, e.Lifetime)
	return true
}

// takesOver reports whether an accepted attempt is what ended the stream whose end was reported before it.
func (c *client) takesOver(at timeline.Instant) bool {
	older := c.eventBefore(1)
	if !older.is(observe.EventEnd, observe.Closed, observe.Reset, observe.Ended) || c.streams > 0 {
		return false
	}
	switch lead, resolution := older.at.Since(at), c.source.probe.state.Resolution; {
	case lead > resolution && lead <= takeoverWithin:
		c.countTakeover(at, older.span.wide())
		return true
	case lead < -resolution && c.trouble != nil:
		c.trouble.takeovers = 0
	}
	return false
}

func (c *client) countTakeover(at timeline.Instant, lifetime observe.Millis) {
	if lifetime > loopMemory {
		return // that is how a sound client renews its stream
	}
	t := c.troubled()
	if t.takeovers++; t.takeovers >= loopTakeovers {
		t.period = lifetime
		c.keep(takenOver, at.Add(10*timeline.Second+3*lifetime))
	}
}

// expectsTakeover reports whether the client's last stream was taken over, so that this one most likely was too.
func (c *client) expectsTakeover(lifetime observe.Millis) bool {
	return c.trouble != nil && c.trouble.takeovers > 0 && lifetime <= loopMemory
}

// retractLoss takes an end that turned out to be a takeover out of the evidence on how clients retry.
func (c *client) retractLoss() {
	if c.away {
		c.wave.Lost--
	}
	c.settle()
	c.countStream(false)
}

func hungUp(how observe.Outcome) bool { return how == observe.Left || how == observe.Silent }
