package clients

import (
	"cmp"
	"slices"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Delivery to a connected client may take this long, on top of the time that reading it takes.
const deliveryGrace = 5 * timeline.Second

// An attempt is worth a word once it has waited this long.
const slowAnswer = timeline.Second

// A client that has an open socket and no subscription after this long is not about to get one.
const subscribeWithin = 20 * timeline.Second

// Evidence returns how each cohort has behaved, as of the latest tick.
func (r *Roster) Evidence() []view.CohortEvidence { return slices.Clone(r.evidence) }

// gather turns the groups into each cohort's evidence. place says where each cohort is in r.cohorts.
func (r *Roster) gather(now timeline.Instant, place map[string]int) {
	r.evidence = make([]view.CohortEvidence, len(r.cohorts))
	blackhole := r.run.Faults.Around(now, deliveryGrace, func(a observe.Action) bool { return a.Kind == observe.ActionBlackhole })
	for _, g := range r.groups {
		if g.has(left) || !g.fresh {
			continue
		}
		e := &r.evidence[place[g.cohort]]
		if !blackhole {
			countStale(e, g, now)
		}
		countAbsent(e, g, now)
		countSilent(e, g, now)
		countLoops(e, g)
		r.countRecurrent(e, g)
		r.countFailing(e, g)
	}
	for i, cohort := range r.cohorts {
		e := &r.evidence[i]
		if e.Cohort = cohort; r.stateByCohort[cohort.Name] == nil {
			continue
		}
		s := r.stateByCohort[cohort.Name]
		if e.Held.Clients > 0 {
			s.unnoticed = e.Unnoticed
		}
		e.AcceptClose, e.Cycling, e.CycleEnd = s.acceptClose, s.cycling, s.cycleEnd
		e.Waves, e.Forgotten, e.Endings, e.Unnoticed = s.waves, s.forgotten, s.endings, s.unnoticed
	}
}

func countStale(c *view.CohortEvidence, g *group, now timeline.Instant) {
	// An application that only reports a version may be behind because it is not connected.
	streaming, application := g.transport == observe.Streaming, g.transport == ""
	if stale := (g.status == view.Behind && streaming) || (g.status == view.Diverged && (streaming || application)); !stale {
		return
	}
	for member := g.first; member != nil; member = member.next {
		stale := now.Since(max(g.since, member.changed))
		if stale < deliveryGrace+2*g.source.Every {
			break // the rest joined later still
		}
		c.Stale++
		c.StaleFor = max(c.StaleFor, stale)
		// One that resumed and has had nothing may as well have been denied a replay.
		if g.has(empty) && (g.has(encoded) || g.version == nil) {
			c.StaleEmpty++
		}
	}
}

// note adds some of a group's clients to a symptom. The largest group gives the detail.
func note(s *view.Symptom, clients int, span observe.Millis, detail string) {
	if clients > s.Clients {
		s.Detail = detail
	}
	if clients > 0 {
		s.Clients, s.For = s.Clients+clients, max(s.For, span)
	}
}

// noteAnswer is note for a symptom whose detail is an answer.
func noteAnswer(s *view.Symptom, clients int, span observe.Millis, detail string, status int) {
	if clients > s.Clients {
		s.Status = status
	}
	note(s, clients, span, detail)
}

func countAbsent(e *view.CohortEvidence, g *group, now timeline.Instant) {
	c := g.first
	switch {
	case g.has(pending):
		for ; c != nil; c = c.next {
			if age := now.Since(c.trouble.pendingSince); age >= slowAnswer {
				note(&e.Pending, 1, age, "")
			}
			if age := now.Since(c.trouble.pendingSince); age >= subscribeWithin && g.has(subscribing) {
				note(&e.Unsubscribed, 1, age, "")
			}
		}
	case g.transport == observe.Gone:
		if g.size > e.GaveUp.Clients {
			e.GaveUpAtClose = c.eventBefore(0).is(observe.EventEnd, observe.Closed)
		}
		noteAnswer(&e.GaveUp, g.size, now.Since(cmp.Or(c.lastSign, c.changed)), c.lastStraw(), c.lastStatus())
	case g.missing() && !g.has(loops|cycling) && c.lastSign != 0:
		if silence := now.Since(c.lastSign); silence > max(c.retryAfter.wide(), c.hint.wide()) {
			note(&e.Unheard, g.size-g.usualAbsences(now)-g.excused, silence, c.lastStraw())
		}
	}
	if g.has(notSSE) {
		e.NotSSE += g.size
	}
}

func countSilent(e *view.CohortEvidence, g *group, now timeline.Instant) {
	if g.has(encoded) {
		e.Encoded += g.size
	}
	if !g.has(empty | held) {
		return
	}
	t := g.first.trouble
	silence := now.Since(t.silentSince)
	switch {
	case g.has(held) && g.has(timesOut):
	case g.has(held):
		note(&e.Held, g.size, silence, "")
		e.Unnoticed = view.Unnoticed{Symptom: e.Held, Heartbeat: max(e.Unnoticed.Heartbeat, t.heartbeat)}
	case g.has(encoded):
		note(&e.Undecoded, g.size, silence, t.encoding)
	case !g.has(notSSE):
		note(&e.Empty, g.size, silence, "")
	}
}

func countLoops(e *view.CohortEvidence, g *group) {
	if g.has(expiredLoop) {
		e.ExpiredLoop += g.size
	}
	t := g.first.trouble
	if g.has(refusedLoop) {
		noteAnswer(&e.RefusedLoop, g.size, 0, t.denial, t.failureStatus)
	}
	if g.has(pollsFailing) {
		note(&e.PollsFailing, g.size, g.first.lastSign.Since(t.pollsFailingSince), t.pollFailure)
	}
	if g.has(flapping) {
		note(&e.Flapping, g.size, g.first.lifetime.wide(), "")
	}
	if g.has(redialing) {
		note(&e.Redialing, g.size, t.firstWaits/loopStreams, "")
	}
	if g.has(duplicated) {
		note(&e.Duplicated, g.size, 0, "")
		for c := g.first; c != nil; c = c.next {
			e.DuplicateStreams += c.trouble.streams
		}
	}
}

func (r *Roster) countRecurrent(e *view.CohortEvidence, g *group) {
	t := g.first.trouble
	if g.has(takenOver) {
		if example := r.byID[g.state.sharedID]; example == nil || !example.conduct.has(takenOver) {
			g.state.sharedID = g.first.id
		}
		note(&e.TakenOver, g.size, t.period, g.state.sharedID)
	}
	if g.has(losesSessions) {
		noteAnswer(&e.LostSessions, g.size, 0, "", t.sessionStatus)
	}
	if g.has(noTimeout) {
		note(&e.NoTimeout, g.size, t.longestPending, "")
	}
}

func (r *Roster) countFailing(e *view.CohortEvidence, g *group) {
	if c := g.first; g.has(failing) && !r.admitsRetries(g.last.trouble) {
		noteAnswer(&e.Failing, g.size, c.lastSign.Since(c.trouble.failingSince), c.trouble.failure, c.trouble.failureStatus)
	}
}
