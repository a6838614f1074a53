package clients

import (
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// retryTrace is what one client has done since it last had a stream.
type retryTrace struct {
	wave   *view.Wave
	lostAt timeline.Instant
	// last is the time of its loss or of its latest refusal, on its probe's clock; 0 while it has a stream.
	last observe.Millis
	// held is the cursor that it had at its loss.
	held string
	// retryAfter and hint are what the server last asked for.
	retryAfter, hint, firstGap span
	// longestGap is the longest wait that it chose, and shortGaps counts the far shorter ones that it has made since,
	// all about shortGap long.
	longestGap, shortGap span
	// place is its number among its wave's losses.
	place              int32
	tries              int16
	expired, shortGaps uint8

	// away and collapsed are set while it is in those counts of its wave.
	away, collapsed bool
	// early is set once it has not waited as told, and judged while its wave waits for its third gap.
	early, judged bool
	// steered is set once a wait was the server's choice, and so says nothing about backoff.
	steered bool
}

// habits is what is kept of a client from one stream to the next.
type habits struct {
	lastSign timeline.Instant
	// sent is the cursor on its latest attempt.
	sent string
	// lifetime is that of its latest stream, unless an action ended it. idle is set if it hung up on that one.
	lifetime, idle span
	// firstDelays are those after its latest two losses, the newer first.
	firstDelays [2]span
	conduct     flags
	// attempts is from its report.
	attempts  int32
	streams   int16
	lastEvent uint8
	// counted has the counts of the wave numbered countedIn that the client is in already.
	counted   waveCounts
	countedIn uint8
	// overlapped is set for an id in a log that had two streams at once, and so may name several clients.
	overlapped bool
	// holdsID is set while it counts towards its event id, and departed while it counts as having left.
	holdsID, departed bool
}

// settle takes a client that is back, or no longer tracked, out of its wave's running counts.
func (c *client) settle() {
	if c.away {
		c.wave.Away--
	}
	if c.expired >= loopExpired {
		c.wave.Looping--
	}
	c.retryTrace = retryTrace{}
	c.conduct &^= routine | expiredLoop
}

// study adds a client's event to the evidence.
func (r *Roster) study(c *client, at timeline.Instant, e *observe.ClientEvent) {
	if e.Kind == observe.EventLogin || c.overlapped {
		return
	}
	previous := c.lastSign
	c.lastSign = max(c.lastSign, at)
	switch e.Kind {
	case observe.EventEnd:
		if !r.studyEnd(c, at, e) {
			return
		}
	case observe.EventPoll:
		c.conduct &^= left | routine
		c.countPoll(at, e)
	default:
		if c.source.isLog() && e.Outcome == observe.Accepted && at.Add(timeline.Second+c.source.probe.state.Resolution) < previous {
			c.settle()
			c.overlapped, c.conduct = true, 0
			return
		}
		r.studyArrival(c, at, previous, e)
		if e.Abandoned && e.Took < slowAnswer && c.attempts == 1 && c.source.isTap() {
			r.depart(c) // a page that was closed as it loaded
			return
		}
	}
	if c.wave == nil {
		c.wave = r.waveFor(c, at, false)
	}
	w := c.wave
	if at > timeline.InstantOf(w.LastSign) {
		w.LastSign = at.Time()
	}
	switch {
	case e.Outcome == observe.Local:
		w.Local++
		c.last, c.steered = 0, true
	case e.Kind == observe.EventAttempt:
		c.studyAttempt(e)
	}
	if !w.Planned && !w.Unseen && e.Kind != observe.EventPoll && c.tries <= 1 {
		w.Unseen = r.run.Faults.Around(at, 0, func(a observe.Action) bool { return a.Kind == observe.ActionOutage && a.Status == 0 })
	}
}

// studyArrival looks at what an attempt says of the client's loops and of its cohort's churn.
func (r *Roster) studyArrival(c *client, at, previous timeline.Instant, e *observe.ClientEvent) {
	if e.Outcome == observe.Accepted && c.takesOver(at) {
		c.retractLoss()
	}
	c.studyCycle(at)
	c.countWait(e)
	c.countSession(at, e)
	r.countFailure(c, at, previous, e)
	state, waited := c.group.state, at.Since(c.lostAt)
	if (c.idle > 0 || c.eventBefore(1).is(observe.EventEnd, observe.Ended)) && c.lifetime > 0 && at.Since(previous) < longSilence {
		// It was no visitor who left: it hung up only to come back, as when its own read timeout ran out, or it was cut.
		state.noteEnding(previous, c.lifetime.wide(), c.idle.wide())
	}
	if c.trouble != nil && c.trouble.briefStreams > 0 && c.lostAt != 0 && c.tries == 0 {
		c.countRedial(waited)
	}
	c.countDenial(e)
	if e.Outcome == observe.Accepted {
		c.streams++
		c.endPollFailures()
		if c.lostAt != 0 {
			state.returned(at, waited)
		}
		if c.conduct.has(routine) && !state.inMass(c.lostAt) {
			state.gapAfter(c.conduct).add(at, waited)
		}
	}
	if c.departed {
		r.left, c.departed = r.left-1, false
	}
	c.idle, c.conduct = 0, c.conduct&^(left|routine)
}

// studyEnd reports whether the end of a stream was a loss that the client should return from.
func (r *Roster) studyEnd(c *client, at timeline.Instant, e *observe.ClientEvent) bool {
	if c.streams--; c.streams > 0 && (c.group.transport == observe.Streaming || c.source.isLog()) {
		if c.takenOverAtEnd(at, e) {
			r.routineLoss = max(r.routineLoss, at)
		}
		return false // it has another
	}
	c.streams = 0
	c.settle()
	state := c.group.state
	if e.Outcome == observe.Silent {
		c.conduct |= timesOut
		state.unnoticed = view.Unnoticed{} // the next tick counts those that are still held
	}
	if e.Outcome == observe.Left {
		r.studyHangUp(c, at, e)
		return false
	}
	around := func(matches func(observe.ActionKind) bool) bool {
		return r.run.Faults.Around(at, timeline.Second, func(a observe.Action) bool { return matches(a.Kind) })
	}
	prompted := around(func(k observe.ActionKind) bool { return k != observe.ActionIdleTimeout && k != observe.ActionCap })
	cut := around(func(k observe.ActionKind) bool { return k != observe.ActionAcceptClose && k != observe.ActionCap })
	if !prompted && c.expectsTakeover(e.Lifetime) {
		r.routineLoss = max(r.routineLoss, at)
		return false
	}
	// A log may not know how long a stream lasted.
	brief := !c.countSession(at, e) && e.Lifetime < briefStream && !cut && (e.Lifetime > 0 || !c.source.isLog())
	if c.countStream(brief); brief {
		state.acceptClose = prompted
	}
	c.lostAt = at

	mass := state.lose(at, state.size)
	r.sawMass = r.sawMass || (mass && !c.source.isLog())
	if e.Outcome == observe.Ended && !mass {
		c.lifetime = spanOf(e.Lifetime)
		return false // most likely a visitor who left
	}
	if !prompted && !mass && (!brief || c.trouble.briefStreams == 1) {
		c.conduct |= afterClose.when(e.Outcome == observe.Closed) | afterReset.when(e.Outcome == observe.Reset)
	}
	switch {
	case c.source.isLog():
	case c.conduct.has(routine):
		r.routineLoss = max(r.routineLoss, at)
	default:
		r.otherLoss = max(r.otherLoss, at)
	}
	if !prompted && e.Lifetime > 0 && e.Outcome != observe.Ended {
		state.noteEnding(at, e.Lifetime, e.Idle)
	}
	c.wave = r.waveFor(c, at, true)
	c.studyLoss(at, e, prompted)
	return true
}

// studyHangUp takes a real client that ends its own stream for a visitor who left, unless it does so regularly.
func (r *Roster) studyHangUp(c *client, at timeline.Instant, e *observe.ClientEvent) {
	if !c.source.isTap() {
		return
	}
	if c.lifetime, c.idle = spanOf(e.Lifetime), spanOf(e.Idle); !c.conduct.has(cycling) {
		c.group.state.departed(at)
		r.depart(c)
	}
}
