package auditor

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/ws"
)

// subscribeGrace is how long a client gets to subscribe. One that does not, or that stays on long-polling, is live after it.
const subscribeGrace = 2 * time.Second

// follower reads a stream's protocol, to learn when it is live, whether it was refused, and its cursors.
// It implements protocol.Client, and every method needs the stream's lock.
type follower struct {
	stream   *stream
	protocol *protocol.Protocol
	session  protocol.Session
	// heardServer and heardClient are set after the first messages, by which a protocol can be recognised.
	heardServer, heardClient bool
	// upgrading is set while Socket.IO is on its way from long-polling to WebSocket, which a cut would leave half done.
	upgrading, subscribed bool
	gaveCursor, resumed   bool
}

// opened starts to follow a WebSocket, or plain TCP if there is no request.
func (f *follower) opened(request *http.Request) {
	if f.protocol == nil && request != nil {
		f.protocol = protocol.ByHandshake(request.URL, request.Header.Get("Sec-Websocket-Protocol"))
	}
	if f.protocol == nil {
		f.Live()
		return
	}
	f.follow(f.protocol)
}

func (f *follower) follow(p *protocol.Protocol) {
	if p == nil || f.session != nil {
		return
	}
	f.protocol, f.session = p, p.New(nil, nil)
	time.AfterFunc(subscribeGrace, func() { f.stream.locked(func() { signal(f.stream.live) }) })
}

// polled reads the body of one of Socket.IO's long polls, in either direction.
func (f *follower) polled(body []byte, read func([]byte) error) {
	for packet := range bytes.SplitSeq(body, []byte{0x1e}) {
		if bytes.HasPrefix(packet, []byte("0{")) {
			f.upgrading = bytes.Contains(packet, []byte(`"websocket"`))
		}
		if len(packet) > 0 {
			_ = read(packet) // its session has no errors
		}
	}
}

func (f *follower) fromServer(message []byte) error {
	if !f.heardServer {
		f.heardServer = true
		f.follow(cmp.Or(f.protocol, protocol.ByServerMessage(message)))
	}
	if f.session == nil {
		return protocol.Plain{}.Receive(message, f)
	}
	return f.session.Receive(message, f)
}

func (f *follower) fromClient(message []byte) error {
	if !f.heardClient {
		f.heardClient = true
		f.follow(cmp.Or(f.protocol, protocol.ByClientMessage(message)))
	}
	if f.upgrading && string(message) == "5" {
		if f.upgrading = false; f.subscribed {
			f.Live()
		}
	}
	if f.session == nil {
		return nil
	}
	return f.session.Follow(message, f)
}

func (f *follower) serverClosed(payload []byte) {
	code, reason := ws.ParseClose(payload)
	f.stream.fail(fmt.Errorf("the server closed a stream with code %d %s", code, protocol.Redact(reason)))
}

func (f *follower) Live() {
	if f.subscribed = true; !f.upgrading {
		signal(f.stream.live)
	}
}

// Joined need not wait: a refusal while the stream is held spoils the trial all the same.
func (f *follower) Joined() { f.Live() }

func (f *follower) Refused(r protocol.Refusal) {
	f.stream.fail(fmt.Errorf("the server refused the client: %s", protocol.Redact(r.Reason)))
}

func (f *follower) Cursor(cursor string) {
	f.gaveCursor = f.gaveCursor || cursor != ""
	front := f.stream.front
	front.mu.Lock()
	defer front.mu.Unlock()
	front.cursor = cursor
}

func (f *follower) Presented(cursor string)     { f.resumed = f.resumed || cursor != "" }
func (*follower) Event(protocol.Event)          {}
func (*follower) Send([]byte)                   {}
func (*follower) Heartbeats(_, _ time.Duration) {}
