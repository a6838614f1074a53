package simulator

import (
	"net/http"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/server"
	"stormwatch/model/observe"
)

// refusal is why a request gave no stream or no answer.
type refusal struct {
	outcome observe.Outcome
	status  int
	// retryAfter comes from the header, and hint from a shed with retry:.
	retryAfter, hint time.Duration
	// reason is set when there is no status to go by.
	reason    string
	abandoned bool
}

var (
	connectionRefused = refusal{outcome: observe.Failed, reason: "connection refused"}
	connectionReset   = refusal{outcome: observe.Failed, reason: "connection reset by peer"}
	timedOut          = refusal{outcome: observe.Failed, reason: "no answer in time", abandoned: true}
	cursorExpired     = refusal{outcome: observe.Expired, status: http.StatusGone}
)

func (r refusal) event(kind policy.EventKind) policy.Event {
	return policy.Event{Kind: kind, Outcome: r.outcome, Status: r.status, Wait: max(r.retryAfter, r.hint)}
}

// shed words the refusal of an instance that is full.
func (w *World) shed(mayUseRetry bool) refusal {
	pacing := &w.config.Server.Pacing.Pacing
	if mayUseRetry && pacing.ShedWith == policy.ShedRetry {
		return w.shedWithRetry()
	}
	return refusal{outcome: observe.Shed, status: http.StatusServiceUnavailable, retryAfter: pacing.StatusWait(w.rng.Float64())}
}

// attempt is a request for a stream reaching the balancer.
func (w *World) attempt(i int) {
	c := &w.clients[i]
	c.attempts++
	w.totals.Attempts++
	in := w.pick()
	if in == nil {
		w.attemptWhileDown(i)
		return
	}
	in.attempts++
	switch outage := w.faultOn(i, in, observe.ActionOutage); {
	case outage != nil:
		in.shed++
		w.refused(i, outage.refusal(w.presented(c) != 0))
	case w.broken(server.DefenceCap) && in.slots(w.now) > 0:
		w.holdWithoutSlot(i, in)
		w.wakeAt(i, w.now+racyCapGap, pastCapCheck)
	default:
		w.admit(i, in, in.held)
	}
}

func (w *World) admit(i int, in *Instance, held int) {
	c := &w.clients[i]
	ready, refused := in.admission.Admit(held, w.now)
	answer := toBeAnswered
	switch {
	case refused == "":
		w.hold(i, in)
	case ready == w.now:
		w.shedBy(i, in)
		return
	default:
		w.holdWithoutSlot(i, in)
		answer = toBeShed
	}
	if in.busyUntil = ready; ready-w.now > time.Second {
		w.reporter.changed(i)
	}
	switch deadline := c.since + w.profile(c).ConnectTimeout; {
	case ready+w.oneWay(i) > deadline:
		w.wakeAt(i, deadline, toTimeOut)
	case ready > w.now:
		w.wakeAt(i, ready, answer)
	default:
		w.answer(i)
	}
}

func (w *World) shedBy(i int, in *Instance) {
	in.shed++
	w.refused(i, w.shed(!w.config.WebSocket))
}

// answer ends a handshake whose client is still there.
func (w *World) answer(i int) {
	c, in := &w.clients[i], w.instances[w.serverOf[i]]
	w.readOrigin(in)
	if w.config.Server.RefuseExpired && w.expired(c) {
		w.release(i)
		w.refused(i, cursorExpired)
		return
	}
	in.accepted++
	w.reporter.attempted(i, refusal{outcome: observe.Accepted, status: http.StatusOK})
	w.open(i)
}

// abandon gives up the slot of a client that has had no answer. Its handshake stays in the queue.
func (w *World) abandon(i int) {
	w.instances[w.serverOf[i]].abandoned++
	w.release(i)
}

func (w *World) refused(i int, r refusal) {
	if r.hint > 0 {
		w.clients[i].retry.SetHint(r.hint)
	}
	w.reporter.attempted(i, r)
	w.decide(i, r.event(policy.Refused))
}

func (w *World) hasRoom(i int, in *Instance) bool {
	return w.faultOn(i, in, observe.ActionOutage) == nil && in.slots(w.now) > 0
}

func (w *World) poll(i int) {
	if in := w.pick(); in != nil {
		w.polled(i, in, w.answerPoll(i, in))
	} else if !w.hangs(i, pollHangs) {
		w.polled(i, nil, w.proxyAnswer(false))
	}
}

// polled gives a client the answer to its poll. Only a refusal may come from no instance.
func (w *World) polled(i int, in *Instance, r refusal) {
	c := &w.clients[i]
	w.reporter.polled(i, r)
	e := r.event(policy.Polled)
	if r.outcome == observe.Accepted {
		w.catchUp(c)
		if e.Slots = policy.SlotsNone; w.hasRoom(i, in) {
			e.Slots = policy.SlotsFree
		}
	}
	c.retry.Postpone(c.since, w.now+w.oneWay(i))
	w.decide(i, e)
}

func (w *World) answerPoll(i int, in *Instance) refusal {
	if in.polls++; w.broken(server.DefencePoll) && !w.hasRoom(i, in) {
		return w.noRoom(i, in)
	}
	if w.readOrigin(in); w.config.Server.RefuseExpired && w.expired(&w.clients[i]) {
		return cursorExpired
	}
	return refusal{outcome: observe.Accepted, status: http.StatusOK}
}

// noRoom is how an instance without room answers what is not a stream.
func (w *World) noRoom(i int, in *Instance) refusal {
	if outage := w.faultOn(i, in, observe.ActionOutage); outage != nil {
		return outage.refusal(false)
	}
	return w.shed(false)
}

// askForRoom is a HEAD, which takes no slot. The attempt that follows may reach another instance.
func (w *World) askForRoom(i int) {
	var r refusal
	switch in := w.pick(); {
	case in == nil && w.hangs(i, askHangs):
		return
	case in == nil:
		r = w.proxyAnswer(false)
	case !w.hasRoom(i, in):
		r = w.noRoom(i, in)
		r.outcome = observe.Shed // whatever an outage's status, the answer says that there is no slot
	}
	if r.outcome != observe.Shed {
		w.attemptAfterAsking(i)
		return
	}
	w.reporter.changed(i)
	w.decide(i, policy.Event{Kind: policy.NoRoom, Wait: r.retryAfter})
}

func (w *World) attemptAfterAsking(i int) {
	c, answered := &w.clients[i], w.now+w.oneWay(i)
	c.retry.Postpone(c.since, answered)
	w.follow(i, policy.Decision{Step: policy.Attempt, At: answered})
}

// readOrigin counts the reads that an instance's cache does not spare.
func (w *World) readOrigin(in *Instance) {
	if in.cached != w.version || w.now-in.cachedAt > w.config.Server.CacheTTL || w.broken(server.DefenceCache) {
		in.originReads++
		in.cached, in.cachedAt = w.version, w.now
	}
}
