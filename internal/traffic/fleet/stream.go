package fleet

import (
	"errors"
	"io"
	"os"
	"time"

	"stormwatch/internal/protocol/sse"
	"stormwatch/model/observe"
)

// stream is an answered attempt, on either protocol.
type stream struct {
	*client
	wire *wire
	// attempt is reported once the stream is known not to be a shed.
	attempt  *observe.ClientEvent
	status   int
	accepted bool

	opened, lastEvent time.Time
	// reader applies what arrives.
	reader reader
}

// reader is a protocol's way to read a stream.
type reader interface {
	// receive waits for more of the stream and applies it. A clean end is io.EOF.
	receive() error
	// finish lets go of the connection, and returns the shed that the stream turned out to be, if it did.
	finish(cause error) *refusal
}

func (c *client) newStream(a *answer) *stream {
	now := time.Now()
	a.wire.carryStream(now, c.profile().readTimeout)
	return &stream{client: c, wire: a.wire, status: a.StatusCode, opened: now, lastEvent: now}
}

// hold reads the stream to its end. Its frame is what a streaming client keeps, so it does little itself.
func (s *stream) hold() {
	var err error
	for err == nil {
		err = s.reader.receive()
	}
	s.end(err)
}

// confirm reports that the client is streaming, and what it holds.
func (s *stream) confirm() {
	if s.accepted {
		s.report(observe.Streaming)
		return
	}
	s.accepted, s.wire.alarm = true, nil
	s.open.Store(s.wire) // first, so that a drop can hit every stream that has been reported
	s.attempt.Outcome, s.attempt.Status = observe.Accepted, s.status
	s.report(observe.Streaming, *s.attempt)
	s.attempt = nil
}

func (s *stream) end(cause error) {
	now := time.Now()
	if shed := s.reader.finish(cause); shed != nil {
		s.refused(*s.attempt, shed)
		return
	}
	if !s.accepted {
		s.confirm()
	}
	s.open.Store(nil)
	event := observe.ClientEvent{
		Kind: observe.EventEnd, At: s.fleet.journal.Offset(now), Cursor: s.cursor, RetryHint: observe.ToMillis(s.hint),
		Lifetime: observe.ToMillis(now.Sub(s.opened)), Silence: observe.ToMillis(s.wire.silence),
	}
	switch how := s.wire.cutAs(); {
	case how != "":
		event.Outcome, s.lastError = how, errCut.Error()
	case errors.Is(cause, io.EOF):
		event.Outcome, s.lastError = observe.Closed, "stream closed by the server"
		if closing, ok := errors.AsType[closeError](cause); ok {
			s.lastError += " with " + closing.Error()
		}
	case errors.Is(cause, os.ErrDeadlineExceeded):
		event.Outcome, s.lastError = observe.Silent, "stream silent for "+s.wire.timeout.String()
	default:
		event.Outcome, s.lastError = observe.Reset, "stream lost: "+describe(cause)
	}
	switch {
	case errors.Is(cause, sse.ErrDataTooLarge), errors.Is(cause, sse.ErrLineTooLong):
		s.giveUp(event) // the same event would come again, and the loop would look like the server's fault
	case s.profile().resetFromEvent:
		s.lost(event, now, now.Sub(s.lastEvent))
	default:
		s.lost(event, now, now.Sub(s.opened))
	}
}
