package fleet

import (
	"errors"
	"io"
	"os"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/spool"
	"stormwatch/internal/protocol/sse"
	"stormwatch/internal/protocol/ws"
	"stormwatch/model/observe"
)

var errDropped = errors.New("dropped by the fleet")

// stream is an attempt, and the stream that it becomes once it is live.
type stream struct {
	*client
	// attempt is nil once it has been reported.
	attempt *attempt
	// events is set for SSE and frames for a WebSocket. Over plain TCP there is only the client's session.
	events *protocol.EventStream
	frames *ws.Reader
	// refusal is what the protocol has made of the latest bytes, if they end the stream.
	refusal *refusal

	// opened is 0 until there is an answer.
	opened, lastEvent, readTimeout time.Duration
	// At graceEnds an attempt that has not been refused is live.
	graceEnds           time.Duration
	nextPing, pingEvery time.Duration
	// resubscribeAt is when the next attempt is made on this socket.
	resubscribeAt time.Duration

	// heard is set once any content has come.
	live, heard bool
	// connected is set from the protocol's greeting until the first outcome, and closing if a close frame follows a refusal.
	connected, closing bool
	// becomesLive and hasNews hold back what the journal must be told, so that one read makes one report.
	becomesLive, hasNews bool
}

func (s *stream) received(data []byte) (err error) {
	s.hasNews, s.heard = s.hasNews || !s.heard, true
	switch {
	case s.events != nil:
		err = s.events.Receive(data, s)
		if hint, ok := s.events.Retry(); ok {
			s.retry.SetHint(hint)
		}
	case s.frames != nil:
		err = s.frames.Read(data, s)
	default:
		err = s.session.Receive(data, s)
	}
	if s.becomesLive && s.attempt != nil {
		s.accept()
	} else if s.hasNews && s.live {
		s.report(observe.Streaming)
	}
	if s.hasNews = false; s.refusal != nil {
		return s.refusal
	}
	return err
}

func (s *stream) accept() {
	event := s.attempt.ClientEvent
	event.Outcome = observe.Accepted
	s.live, s.attempt, s.graceEnds, s.freshToken = true, nil, never, false
	s.report(observe.Streaming, event)
	s.setAlarm()
}

// timeoutAt is when the client stops waiting: for the attempt to be confirmed, or for another byte.
func (s *stream) timeoutAt() time.Duration {
	switch {
	case s.attempt != nil && s.graceEnds == never:
		return s.attempt.deadline
	case s.readTimeout > 0:
		return s.call.lastByte + s.readTimeout
	}
	return never
}

// setAlarm is not called for each read. An alarm that finds the timeout has moved sets the next.
func (s *stream) setAlarm() { s.setTimer(min(s.timeoutAt(), s.graceEnds, s.nextPing, s.resubscribeAt)) }

func (s *stream) alarm(now time.Duration) {
	if now >= s.timeoutAt() {
		s.ended(errNoAnswer)
		return
	}
	if now >= s.graceEnds {
		s.accept()
	}
	if now >= s.resubscribeAt {
		s.resubscribe()
	}
	if now >= s.nextPing {
		s.nextPing = now + s.pingEvery
		s.session.Ping(s)
	}
	s.setAlarm()
}

func (s *stream) ended(cause error) {
	if s.resubscribeAt != never {
		s.interrupted(cause)
		return
	}
	if !s.live {
		if r := s.refusalBy(cause); r != nil {
			s.refused(r)
			return
		}
		s.accept()
	}
	r, inBand := errors.AsType[*refusal](cause)
	switch {
	case inBand:
		s.lastError = r.reason
		event := s.afterRefusal(r, policy.Ended)
		event.Outcome = observe.Closed
		s.end(event, false)
	case errors.Is(cause, io.EOF) && s.frames == nil: // a WebSocket ends cleanly only with a close frame
		s.lastError = "stream closed by the server"
		s.end(policy.Event{Outcome: observe.Closed}, false)
	case errors.Is(cause, os.ErrDeadlineExceeded):
		s.lastError = "stream silent for " + s.readTimeout.String()
		s.end(policy.Event{Outcome: observe.Silent}, false)
	default:
		s.lastError = "stream lost: " + describe(cause)
		// The same event would come again, and the loop would look like the server's fault.
		s.end(policy.Event{Outcome: observe.Reset, Fatal: errors.Is(cause, spool.ErrTooLarge) || errors.Is(cause, sse.ErrLineTooLong)}, false)
	}
}

// refusalBy says how an attempt that is not live yet was refused, or returns nil if it was a stream, however short.
func (s *stream) refusalBy(cause error) *refusal {
	r, inBand := errors.AsType[*refusal](cause)
	switch {
	case s.opened == 0:
		return failure(cause)
	case s.events != nil:
		if hint, shed := s.events.Shed(); shed && errors.Is(cause, io.EOF) {
			return &refusal{outcome: observe.Shed, status: s.attempt.Status, hint: hint, reason: "shed with retry: " + hint.String()}
		}
		return nil
	case s.attempt.suspect != nil:
		return s.unspoken(s.attempt.suspect)
	case s.fleet.config.Protocol == nil:
		return nil
	case !inBand:
		r = failure(cause)
		r.reason = "not subscribed: " + r.reason
	case r.outcome == observe.Closed:
		r.outcome, r.reason = observe.Failed, "not subscribed: "+r.reason
	}
	r.status = s.attempt.Status
	return r
}

// cut ends a live stream from the fleet's side.
func (s *stream) cut(how observe.Outcome) {
	gently := how != observe.Reset
	if gently && s.frames != nil {
		s.writeFrame(ws.Close, ws.ClosePayload(ws.NormalClosure, ""))
	}
	s.lastError = errDropped.Error()
	s.end(policy.Event{Outcome: how}, gently)
}

// end reports that a live stream has ended, and plans what follows.
func (s *stream) end(e policy.Event, gently bool) {
	now := s.fleet.now()
	idle := now - s.call.lastByte
	e.Kind, e.Lifetime, e.SinceEvent = policy.Ended, now-s.opened, now-s.lastEvent
	s.conclude(e, now, gently, observe.ClientEvent{
		Kind: observe.EventEnd, At: s.fleet.offset(now), Outcome: e.Outcome, Cursor: s.cursor, RetryHint: observe.ToMillis(s.retry.Hint()),
		Lifetime: observe.ToMillis(e.Lifetime), Silence: observe.ToMillis(max(s.call.silence, idle)), Idle: observe.ToMillis(idle),
	})
}

// conclude reports the end of an attempt or a stream, and plans the next attempt. It hangs up, unless the client
// will subscribe again on this socket.
func (s *stream) conclude(e policy.Event, now time.Duration, gently bool, events ...observe.ClientEvent) {
	next := s.next(e, now)
	if _, can := s.session.(protocol.Resubscriber); next.SameSocket && can {
		if s.awaitResubscription(next, events...); s.closing {
			s.interrupted(io.EOF)
		}
		return
	}
	if s.call != nil { // a negotiation that failed has hung up already
		s.call.hangUp(gently)
	}
	s.follow(next, events...)
}
