package fleet

import (
	"errors"
	"net/http"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

// Some libraries keep their socket when a subscription fails, and ask again on it. Each such request is an attempt.

func (s *stream) awaitResubscription(next policy.Decision, events ...observe.ClientEvent) {
	s.live, s.connected, s.attempt, s.refusal = false, false, nil, nil
	s.graceEnds, s.resubscribeAt = never, next.At
	s.follow(next, events...)
	s.setAlarm()
}

func (s *stream) resubscribe() {
	now := s.fleet.now()
	s.begin()
	s.attempt.Status, s.attempt.deadline = http.StatusSwitchingProtocols, s.connectDeadline()
	s.resubscribeAt, s.becomesLive = never, false
	s.opened, s.lastEvent, s.call.lastByte, s.call.silence = now, now, now, 0
	session, _ := s.session.(protocol.Resubscriber)
	session.Resubscribe(s)
	s.report(observe.Waiting)
}

// interrupted takes what happens to the socket while the client waits. There is no attempt or stream to report on.
func (s *stream) interrupted(cause error) {
	event := policy.Event{Kind: policy.Ended, Outcome: observe.Reset}
	if r, inBand := errors.AsType[*refusal](cause); inBand {
		if r.within == policy.AtSubscription && !s.closing {
			s.refusal = nil // another of its subscriptions, which the same attempt will ask for
			return
		}
		s.lastError, event = r.reason, s.afterRefusal(r, policy.Ended)
		event.Outcome = observe.Closed
	}
	s.call.hangUp(false)
	s.decide(event, s.fleet.now())
}
