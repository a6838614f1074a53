package fleet

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

// attempt asks for a stream.
func (c *client) attempt() {
	f := c.fleet
	s := &stream{client: c, graceEnds: never, nextPing: never, resubscribeAt: never}
	s.begin()
	r := c.newRequest(f.stream.method, f.stream)
	if s.attempt.deadline = r.deadline; f.config.webSocket() {
		r.extra = s.attempt.upgradeLines()
	}
	if f.negotiation == nil {
		s.send(r)
		return
	}
	c.fetch(c.newRequest(http.MethodPost, f.negotiation), func(a answer) {
		no := a.refusal
		if no == nil {
			var err error
			if r.query, err = f.config.Protocol.Negotiate.Read(a.body); err == nil {
				s.send(r)
				return
			}
			no = &refusal{outcome: observe.Rejected, status: http.StatusOK, wrongType: true, reason: c.redact(err.Error())}
		}
		no.reason = "negotiation: " + no.reason
		s.refused(no)
	})
}

// begin counts an attempt, and notes its start.
func (s *stream) begin() {
	f := s.fleet
	s.attempt = &attempt{ClientEvent: observe.ClientEvent{Kind: observe.EventAttempt, At: f.offset(f.now()), Cursor: s.presented()}, deadline: never}
	if s.attempts > 0 {
		s.attempt.Planned = f.offset(s.retry.Due)
	}
	s.attempts++
}

// attempt is what a stream needs until it is live.
type attempt struct {
	observe.ClientEvent
	deadline time.Duration
	// key is the WebSocket handshake's.
	key string
	// suspect is a protocol that the server seems to speak, and the user has not named.
	suspect *protocol.Protocol
}

func (s *stream) send(r *request) {
	s.client.send(r, s)
	s.report(cmp.Or(s.transport, observe.Waiting))
}

func (s *stream) answered(response *http.Response) {
	s.opened = s.call.lastByte // a later reading of the clock would let a silence outlast its stream
	s.lastEvent, s.readTimeout = s.opened, s.profile().ReadTimeout
	var r *refusal
	switch {
	case response == nil:
		s.openSession()
	case s.fleet.config.webSocket():
		r = s.openWebSocket(response)
	default:
		r = s.openEventStream(response)
	}
	if r != nil {
		s.refused(r)
		return
	}
	if s.setAlarm(); s.fleet.config.Protocol != nil {
		s.report(s.transport) // it is now subscribing
	}
}

// A 200 that has said nothing but retry: may yet be a shed. After this long it is taken for a quiet stream.
const shedGrace = time.Second

func (s *stream) openEventStream(response *http.Response) *refusal {
	if response.StatusCode != http.StatusOK {
		return s.refusalOf(response)
	}
	if !protocol.IsEventStream(response.StatusCode, response.Header) {
		mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
		return &refusal{
			outcome: observe.Rejected, status: response.StatusCode, wrongType: true,
			reason: fmt.Sprintf("not a stream: the Content-Type is %.60q, not text/event-stream", mediaType),
		}
	}
	s.attempt.Status, s.events, s.graceEnds = response.StatusCode, new(protocol.EventStream), s.opened+shedGrace
	return nil
}

// refused reports an attempt that gave no stream, and plans what follows.
func (s *stream) refused(r *refusal) {
	event := r.recordedIn(s.attempt.ClientEvent)
	event.Took = s.fleet.offset(s.fleet.now()) - event.At
	if r.outcome == observe.Shed {
		event.RetryHint = observe.ToMillis(s.retry.Hint())
	}
	s.lastError = r.reason
	refused := s.afterRefusal(r, policy.Refused)
	refused.Connected = s.connected
	s.conclude(refused, s.fleet.now(), false, event)
}
