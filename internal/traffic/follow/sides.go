package follow

import (
	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/ws"
)

// Side is who sent some bytes.
type Side bool

// The sides.
const (
	Server Side = true
	Client Side = false
)

// Frames reads the next bytes of a WebSocket.
func (f *Follower) Frames(from Side, chunk []byte) {
	f.read(func() error {
		if from == Server {
			return f.down.Read(chunk, serverSide{f})
		}
		return f.up.Read(chunk, clientSide{f})
	})
}

// Bytes reads the next bytes of a protocol on plain TCP.
func (f *Follower) Bytes(from Side, chunk []byte) {
	f.read(func() error { return f.message(from, chunk) })
}

// Poll reads the body of one of Socket.IO's long polls, and reports whether it closes the session.
func (f *Follower) Poll(from Side, payload []byte) (closes bool) {
	for packet := range protocol.EngineIOPackets(payload) {
		closes = closes || string(packet) == protocol.EngineIOClose
		f.Bytes(from, packet)
	}
	return closes
}

func (f *Follower) read(do func() error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopped {
		return
	}
	if err := do(); err != nil {
		f.stopped, f.down, f.up, f.news.Unreadable = true, ws.Reader{}, ws.Reader{}, err
	}
}

func (f *Follower) message(from Side, message []byte) error {
	if from == Server {
		return serverSide{f}.Message(message)
	}
	return clientSide{f}.Message(message)
}

// decide looks for a known protocol in the first message of either side.
func (f *Follower) decide(recognise func([]byte) *protocol.Protocol, first []byte) {
	if !f.undecided {
		return
	}
	f.undecided = false
	if p := recognise(first); p != nil {
		f.begin(p)
		f.config.Recognised(p)
	}
}

// serverSide and clientSide implement ws.Handler.
type (
	serverSide struct{ *Follower }
	clientSide struct{ *Follower }
)

func (s serverSide) Message(message []byte) error {
	switch s.decide(protocol.ByServerMessage, message); {
	case s.session != nil:
		return s.session.Receive(message, listener(s))
	case s.config.VersionPath == "" && s.down.Inflater == nil && !s.config.Thorough:
		return errNothingToFollow // the frames' heads have all that there is to know
	}
	s.agreement.PlainFromServer(message)
	return protocol.Plain{}.Receive(message, listener(s))
}

func (s serverSide) Control(opcode ws.Opcode, payload []byte) error {
	if opcode != ws.Close || s.clientClosed {
		return nil
	}
	code, reason := ws.ParseClose(payload)
	if s.news.CloseCode = code; s.protocol != nil {
		listener(s).Refused(s.protocol.Closed(code, reason))
	}
	return nil
}

func (c clientSide) Message(message []byte) error {
	if c.decide(protocol.ByClientMessage, message); c.session == nil {
		c.agreement.PlainFromClient(message)
		return nil
	}
	c.upgraded = c.upgraded || (c.protocol == protocol.SocketIO && string(message) == protocol.EngineIOUpgrade)
	return c.session.Follow(message, listener(c))
}

func (c clientSide) Control(opcode ws.Opcode, _ []byte) error {
	c.clientClosed = c.clientClosed || opcode == ws.Close
	return nil
}
