package clients

import (
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

const (
	// A client that has failed for this long, while others are served, is not just waiting for a restart.
	failingFor = 15 * timeline.Second
	// A restart costs a client one session. So many, no further apart than this, went to the wrong server.
	loopSessions, sessionsApart = 3, 35 * timeline.Second
	// A log has a line for each request of a session that is refused, and they come this close together.
	sameSession = timeline.Second / 2
)

// admissions is what tells a client that keeps failing from one that waits its turn.
type admissions struct {
	// readmitted counts the attempts that were accepted after a refusal.
	readmitted int
	latest     timeline.Instant
}

// countFailure follows the attempts that fail without a denial, and without a word on when to return.
func (r *Roster) countFailure(c *client, at, previous timeline.Instant, e *observe.ClientEvent) {
	if e.Outcome == observe.Accepted {
		if r.admissions.latest = max(r.admissions.latest, at); c.tries > 0 {
			r.admissions.readmitted++
		}
	}
	failed := e.Outcome == observe.Failed || ((e.Outcome == observe.Shed || e.Outcome == observe.Rejected) && !denied(e) && e.RetryAfter+e.RetryHint == 0)
	othersServed := r.tally.Streaming > 0 || (c.source.isLog() && (c.source.probe.open > 0 || r.admissions.latest > previous))
	if !failed || c.tries < 2 || !othersServed || r.run.Faults.Around(at, timeline.Second, func(observe.Action) bool { return true }) {
		if c.conduct &^= failing; c.trouble != nil {
			c.trouble.failingSince = 0
		}
		return
	}
	t := c.troubled()
	if t.failingSince == 0 || r.admitsRetries(t) {
		t.failingSince, t.readmittedBefore = at, r.admissions.readmitted
	}
	t.failure, t.failureStatus = answerOf(e), e.Status
	c.conduct = c.conduct&^failing | failing.when(at.Since(t.failingSince) >= failingFor)
}

// admitsRetries reports whether enough refused clients have got in, since one began to fail, that its turn may come.
func (r *Roster) admitsRetries(t *trouble) bool {
	return (r.admissions.readmitted-t.readmittedBefore)*10 > min(r.tally.Waiting, 100)
}

// countSession reports whether an event is a session that the server refused to go on with.
func (c *client) countSession(at timeline.Instant, e *observe.ClientEvent) bool {
	if e.Reason != observe.ReasonSessionRefused {
		return false
	}
	t := c.troubled()
	switch since := at.Since(t.sessionRefused); {
	case since < sameSession:
		return true
	case since > sessionsApart:
		t.refusedSessions = 0
	}
	if t.refusedSessions, t.sessionRefused = t.refusedSessions+1, at; t.refusedSessions >= loopSessions {
		t.sessionStatus = e.Status
		c.keep(losesSessions, at.Add(2*sessionsApart))
	}
	return true
}
