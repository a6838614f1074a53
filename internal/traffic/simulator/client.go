package simulator

import (
	"math"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

// client holds no pointer, so that millions cost the collector nothing.
type client struct {
	retry policy.State
	// since is when its request began, or its stream opened. closeAt is its turn in a drain, or 0.
	since, closeAt time.Duration
	// timer is the one that counts, of those that have been set for it.
	timer           uint32
	version, cursor uint32
	attempts        uint32
	cohort          uint8
	phase           phase
	// diverged is set once it has missed a delta.
	diverged bool
	// slotless is set while an instance has its request, but has given it no slot.
	slotless bool
}

// phase is what a client waits for.
type phase uint8

const (
	toAttempt phase = iota
	toPoll
	toAskForRoom
	// pastCapCheck is the gap in which a careless server has checked its cap, and not yet taken the slot.
	pastCapCheck
	toBeAnswered
	toBeShed
	toTimeOut
	// In the next four phases, the proxy has left a request unanswered.
	attemptHangs
	pollHangs
	askHangs
	hungForGood
	streaming
	gone
)

const (
	noInstance = -1
	// racyCapGap is how long pastCapCheck lasts in the reference server.
	racyCapGap = 250 * time.Millisecond
)

// timesOut reports whether the phase ends by the client's own timer, so that no news has to travel.
func (p phase) timesOut() bool { return p >= toTimeOut && p <= askHangs }

func (w *World) profile(c *client) *policy.Profile { return &w.cohorts[c.cohort].current }

// oneWay is half of a client's round trip. The golden ratio spreads any run of clients evenly over the range.
func (w *World) oneWay(i int) time.Duration {
	if w.config.NetworkDelay.Max == 0 {
		return 0
	}
	return w.config.NetworkDelay.At(float64(uint32(i)*0x9e3779b9)/(1<<32)) / 2
}

func (w *World) wakeAt(i int, at time.Duration, p phase) {
	c := &w.clients[i]
	c.phase, c.timer = p, w.timers.add(uint32(i), at, w.now)
}

// follow carries out a decision. The client next wakes as its request arrives, after TCP's own round trip.
func (w *World) follow(i int, d policy.Decision) {
	c := &w.clients[i]
	if d.DropCursor {
		c.cursor = 0
	}
	next := toAttempt
	switch d.Step {
	case policy.GiveUp:
		c.phase = gone
		w.totals.Gone++
		w.totals.Stranded++
		return
	case policy.Poll:
		next = toPoll
	case policy.AskForRoom:
		next = toAskForRoom
	}
	c.since = max(d.At, w.now)
	w.wakeAt(i, c.since+3*w.oneWay(i), next)
}

// decide tells the policy of something that has happened at the server, once the news has travelled.
func (w *World) decide(i int, e policy.Event) {
	c, heard := &w.clients[i], w.now
	if !c.phase.timesOut() && e.Outcome != observe.Silent {
		heard += w.oneWay(i)
	}
	w.follow(i, w.profile(c).Next(&c.retry, e, heard, &w.rng))
}

func (w *World) wake(i int) {
	next := w.clients[i].phase
	if next <= toAskForRoom {
		w.totals.Requests++
	}
	switch next {
	case toAttempt:
		w.attempt(i)
	case toPoll:
		w.poll(i)
	case toAskForRoom:
		w.askForRoom(i)
	case pastCapCheck:
		in := w.instances[w.serverOf[i]]
		w.release(i)
		w.admit(i, in, -1)
	case toBeAnswered:
		w.answer(i)
	case toBeShed:
		in := w.instances[w.serverOf[i]]
		w.release(i)
		w.shedBy(i, in)
	case toTimeOut:
		w.abandon(i)
		w.refused(i, timedOut)
	case attemptHangs:
		w.refused(i, timedOut)
	case pollHangs:
		w.polled(i, nil, timedOut)
	case askHangs:
		w.attemptAfterAsking(i)
	case streaming:
		w.watchStream(i)
	}
}

// presented is the cursor that the client sends, or 0.
func (w *World) presented(c *client) uint32 {
	if !w.profile(c).Resumes {
		return 0
	}
	return c.cursor
}

func (w *World) expired(c *client) bool {
	cursor := w.presented(c)
	return cursor != 0 && int(w.version-cursor) > w.config.Server.Retain
}

// catchUp gives the client what its cursor lacks: deltas, or else a snapshot.
func (w *World) catchUp(c *client) {
	if w.presented(c) == 0 || w.expired(c) {
		c.version, c.cursor, c.diverged = w.version, w.version, false
		return
	}
	w.applyDeltas(c, c.cursor)
}

func (w *World) applyDeltas(c *client, from uint32) {
	if from == w.version {
		return
	}
	c.diverged = c.diverged || from != c.version
	if skips := float64(w.profile(c).SkipDeltas); skips > 0 {
		c.diverged = c.diverged || w.rng.Float64() >= math.Pow(1-skips, float64(w.version-from))
	}
	c.version, c.cursor = w.version, w.version
}

// planVisit sets when the client leaves. An exponential stay has no memory, so it suits those there at the start too.
func (w *World) planVisit(i int) {
	if mean := w.cohorts[w.clients[i].cohort].Visit; mean > 0 {
		w.timers.add(uint32(i)|visitEnds, w.now+time.Duration(-math.Log(1-w.rng.Float64())*float64(mean)), w.now)
	}
}

// replaceVisitor has a client leave, whatever it is doing, and a newcomer arrive.
func (w *World) replaceVisitor(i int) {
	c := &w.clients[i]
	switch c.phase {
	case streaming:
		w.reporter.ended(i, observe.Left)
		w.release(i)
	case pastCapCheck, toBeAnswered, toBeShed, toTimeOut:
		w.abandon(i)
	case gone, hungForGood:
		w.totals.Gone--
	}
	w.reporter.replaced(i)
	*c = client{retry: policy.NewState(&w.rng, true), cohort: c.cohort}
	w.planVisit(i)
	w.follow(i, c.retry.Start(w.now))
}
