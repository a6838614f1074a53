package auditor

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"time"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/ws"
	"stormwatch/internal/traffic/follow"
)

// subscribeGrace is how long a client gets to subscribe. One that does not, or that stays on long-polling, is live after it.
const subscribeGrace = 2 * time.Second

// heard is what a stream has learned from its follower. It and its methods need the stream's lock.
type heard struct {
	follower *follow.Follower
	// upgrading is set while Socket.IO is on its way from long-polling to WebSocket, which a cut would leave half done.
	upgrading, subscribed bool
	gaveCursor, resumed   bool
	events, closeCode     int
}

// follow starts to read a WebSocket or a long poll, or plain TCP if there is no request.
func (s *stream) follow(request *http.Request) {
	if s.follower != nil {
		return
	}
	spoken := s.front.upstream.protocol
	if spoken == nil && request != nil {
		spoken = protocol.ByHandshake(request.URL, request.Header.Get("Sec-Websocket-Protocol"))
	}
	s.follower = follow.New(follow.Config{
		Protocol: spoken, Recognised: func(*protocol.Protocol) {}, Thorough: true, AfterGrace: func() { s.locked(s.settle) },
	})
	if spoken == nil {
		signal(s.live)
	}
	time.AfterFunc(subscribeGrace, func() { s.locked(func() { signal(s.live) }) })
}

// polled reads the body of one of Socket.IO's long polls.
func (s *stream) polled(from follow.Side, body []byte) {
	if from == follow.Server && protocol.EngineIOSession(body) != "" {
		s.upgrading = bytes.Contains(body, []byte(`"websocket"`))
	}
	s.sent(from)
	s.follower.Poll(from, body)
	s.settle()
}

// settle acts on what the follower has heard.
func (s *stream) settle() {
	news := s.follower.Take()
	s.events, s.closeCode = s.events+news.Events, cmp.Or(news.CloseCode, s.closeCode)
	s.resumed = s.resumed || news.Presented != ""
	s.Cursor(news.Cursor)
	s.subscribed, s.upgrading = s.subscribed || news.Live, s.upgrading && !s.follower.Upgraded()
	switch {
	case s.follower.ClientClosed():
		signal(s.left)
	case news.Refusal != nil:
		s.fail(fmt.Errorf("the server refused the client: %s", news.Refusal.Reason), news.Refusal.Reason)
	case news.CloseCode != 0:
		s.fail(fmt.Errorf("the server closed a stream with code %d", news.CloseCode), fmt.Sprint("close code ", news.CloseCode))
	case news.Unreadable != nil:
		s.fail(fmt.Errorf("the stream cannot be read: %w", news.Unreadable), "")
	case s.subscribed && !s.upgrading:
		signal(s.live)
	}
}

// Live, Event and Cursor implement protocol.Listener, for SSE.
func (*stream) Live()                  {}
func (s *stream) Event(protocol.Event) { s.events++ }

func (s *stream) Cursor(cursor string) {
	if cursor == "" {
		return
	}
	s.gaveCursor = true
	s.front.mu.Lock()
	defer s.front.mu.Unlock()
	s.front.cursor = cursor
}

// describe fills in what is known of the stream so far.
func (s *stream) describe(r *audit.Reaction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Carrier, r.GaveCursor, r.Resumed, r.Events = s.carrier, s.gaveCursor, s.resumed, s.events
	r.Mute = max(s.longestMute, time.Since(s.clientsLastByte))
	if s.follower != nil {
		s.follower.Agreement(func(a *protocol.Agreement) {
			r.Topics, r.Denied, r.Restored, r.Heartbeat = a.Topics(), a.Denied, a.Restored, a.Heartbeat
		})
	}
}

// traits returns those of the client, and its protocol if that can say "busy".
func (s *stream) traits() (t traits) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.Carrier = s.carrier; s.follower != nil && s.main != nil {
		if spoken := s.follower.Protocol(); spoken != nil && spoken.Shed != nil {
			t.CanSayBusy, t.spoken = true, spoken
		}
	}
	return t
}

// goodbye returns the close frame for a code. Abnormal has none.
func goodbye(code int) []byte {
	switch code {
	case audit.Abnormal:
		return nil
	case audit.NoStatus:
		return ws.AppendFrame(nil, ws.Close, nil, false)
	}
	return ws.AppendFrame(nil, ws.Close, ws.ClosePayload(code, ""), false)
}
