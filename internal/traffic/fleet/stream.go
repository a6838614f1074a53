package fleet

import (
	"errors"
	"io"
	"os"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/sse"
	"stormwatch/model/observe"
)

// stream is an answered attempt, on either protocol.
type stream struct {
	*client
	socket *socket
	// attempt is reported once the stream is known not to be a shed.
	attempt  *observe.ClientEvent
	status   int
	accepted bool
	// hasNews is set when something has come that the journal has not been told.
	hasNews bool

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
	a.socket.carryStream(now, c.profile().ReadTimeout)
	return &stream{client: c, socket: a.socket, status: a.StatusCode, opened: now, lastEvent: now}
}

// hold reads the stream to its end. Its frame is what a streaming client keeps, so it does little itself.
func (s *stream) hold() {
	var err error
	for err == nil {
		err = s.reader.receive()
	}
	s.end(err)
}

// Live implements protocol.Listener.
func (s *stream) Live() { s.hasNews = s.hasNews || !s.accepted }

// Event implements protocol.Listener.
func (s *stream) Event(e protocol.Event) {
	if !e.IsHeartbeat() || !s.fleet.config.webSocket() {
		s.hasNews, s.lastEvent = true, time.Now()
	}
	s.client.Event(e)
}

// reportNews makes one report of all that a read has brought.
func (s *stream) reportNews() {
	if s.hasNews {
		s.hasNews = false
		s.confirm()
	}
}

// confirm reports that the client is streaming, and what it holds.
func (s *stream) confirm() {
	if s.accepted {
		s.report(observe.Streaming)
		return
	}
	s.accepted, s.socket.alarm = true, nil
	s.open.Store(s.socket) // first, so that a drop can hit every stream that has been reported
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
		Kind: observe.EventEnd, At: s.fleet.journal.Offset(now), Cursor: s.cursor, RetryHint: observe.ToMillis(s.retry.Hint()),
		Lifetime: observe.ToMillis(now.Sub(s.opened)), Silence: observe.ToMillis(s.socket.silence),
	}
	switch how := s.socket.cutAs(); {
	case how != "":
		event.Outcome, s.lastError = how, errCut.Error()
	case errors.Is(cause, io.EOF):
		event.Outcome, s.lastError = observe.Closed, "stream closed by the server"
		if closing, ok := errors.AsType[closeError](cause); ok {
			s.lastError += " with " + closing.Error()
		}
	case errors.Is(cause, os.ErrDeadlineExceeded):
		event.Outcome, s.lastError = observe.Silent, "stream silent for "+s.socket.timeout.String()
	default:
		event.Outcome, s.lastError = observe.Reset, "stream lost: "+describe(cause)
	}
	s.decide(policy.Event{
		Kind: policy.Ended, Outcome: event.Outcome, Lifetime: now.Sub(s.opened), SinceEvent: now.Sub(s.lastEvent),
		// The same event would come again, and the loop would look like the server's fault.
		Fatal: errors.Is(cause, sse.ErrDataTooLarge) || errors.Is(cause, sse.ErrLineTooLong),
	}, now.Sub(s.fleet.began), event)
}
