package tap

import (
	"errors"
	"net/http"

	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/ws"
)

var errNothingToFollow = errors.New("a plain WebSocket, whose messages are not read")

// messages gives a follower a copy of what passes through a WebSocket. The follower's lock guards it.
type messages struct {
	*follower
	frames   *frames
	down, up ws.Reader
	// undecided is set until the first message, which may give a protocol away.
	undecided bool
	// probed is the long-polling session that this socket may take over.
	probed   *longPoll
	upgraded bool
	stopped  bool
}

func newMessages(f *frames, response *http.Response) *messages {
	x := f.exchange
	m := &messages{follower: &follower{versionPath: x.tap.config.VersionPath}, frames: f, probed: x.longPoll}
	m.down.Inflater, m.up.Inflater = ws.NewInflaters(response.Header.Get("Sec-WebSocket-Extensions"))
	m.afterGrace = func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.settle()
	}
	if p := x.tap.protocolOf(x.request, response.Header.Get("Sec-WebSocket-Protocol")); p != nil {
		m.begin(p)
	}
	m.undecided = m.protocol == nil && !x.tap.config.Plain
	return m
}

func (m *messages) begin(p *protocol.Protocol) {
	m.follower.begin(p)
	m.down.InParts, m.up.InParts = p.ByteStream, p.ByteStream
}

func (m *messages) read(reader *ws.Reader, chunk []byte, to ws.Handler) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopped {
		return
	}
	if err := reader.Read(chunk, to); err != nil {
		m.stopped, m.down, m.up = true, ws.Reader{}, ws.Reader{}
		m.heard.unreadable = err
	}
}

// decide takes the verdict on the first message. Later sockets on the route are followed from their start.
func (m *messages) decide(recognise func([]byte) *protocol.Protocol, first []byte) {
	if !m.undecided {
		return
	}
	m.undecided = false
	if p := recognise(first); p != nil {
		m.begin(p)
		m.frames.tap.routes.learnProtocol(m.frames.request, p)
		m.frames.tap.recognised.Store(p)
	}
}

type fromServer struct{ *messages }

func (m fromServer) Message(message []byte) error {
	switch m.decide(protocol.ByServerMessage, message); {
	case m.session != nil:
		return m.session.Receive(message, m.follower)
	case m.versionPath == "" && m.down.Inflater == nil:
		return errNothingToFollow // the frames' heads have all that there is to know
	}
	return protocol.Plain{}.Receive(message, m.follower)
}

func (m fromServer) Control(opcode ws.Opcode, payload []byte) error {
	if opcode == ws.Close && m.protocol != nil && !m.frames.closedFirst.Load() {
		m.Refused(m.protocol.Closed(ws.ParseClose(payload)))
	}
	return nil
}

type fromClient struct{ *messages }

func (m fromClient) Message(message []byte) error {
	if m.decide(protocol.ByClientMessage, message); m.session == nil {
		return nil
	}
	m.upgraded = m.upgraded || (m.probed != nil && string(message) == protocol.EngineIOUpgrade)
	return m.session.Follow(message, m.follower)
}

func (fromClient) Control(ws.Opcode, []byte) error { return nil }
