package fleet

import (
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/ws"
	"stormwatch/model/observe"
)

const (
	// A plain WebSocket is live at its first message, or after this long without the greeting of a known protocol.
	greetingGrace = 250 * time.Millisecond
	// A socket that stays silent this long where a protocol is suspected is waiting for the client to speak it.
	suspectGrace = 2 * time.Second
)

func (a *attempt) upgradeLines() string {
	var nonce [16]byte
	_, _ = rand.Read(nonce[:]) // it never fails
	a.key = base64.StdEncoding.EncodeToString(nonce[:])
	return "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " + a.key + "\r\n"
}

func (s *stream) openWebSocket(response *http.Response) *refusal {
	config, r := &s.fleet.config, s.call.request
	proof := sha1.Sum([]byte(s.attempt.key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	switch {
	case response.StatusCode == http.StatusOK:
		return &refusal{outcome: observe.Rejected, status: response.StatusCode, wrongType: true, reason: "not a WebSocket: the answer is 200, not 101"}
	case response.StatusCode != http.StatusSwitchingProtocols:
		return s.refusalOf(response)
	case !r.endpoint.trusts(r.to) && (config.FirstMessage != "" || config.Protocol != nil):
		return rejection(0, "redirected to another host, which the first message is not meant for")
	case response.Header.Get("Sec-WebSocket-Accept") != base64.StdEncoding.EncodeToString(proof[:]):
		return rejection(response.StatusCode, "the WebSocket handshake is not valid")
	}
	s.attempt.Status, s.frames = response.StatusCode, new(ws.Reader)
	s.frames.Inflater, _ = ws.NewInflaters(response.Header.Get("Sec-WebSocket-Extensions"))
	if config.Protocol != nil {
		s.frames.InParts = config.Protocol.ByteStream
		s.openSession()
		return nil
	}
	switch s.attempt.suspect = s.fleet.suspect; {
	case s.attempt.suspect == nil:
		s.graceEnds = s.opened + greetingGrace
	case config.FirstMessage == "":
		s.attempt.deadline = min(s.attempt.deadline, s.opened+suspectGrace)
	}
	if config.FirstMessage != "" {
		s.writeFrame(ws.Text, []byte(s.personal(config.FirstMessage)))
	}
	return nil
}

func (s *stream) writeFrame(opcode ws.Opcode, payload []byte) {
	s.call.write(ws.AppendFrame(nil, opcode, payload, true))
}

// Message implements ws.Handler.
func (s *stream) Message(message []byte) error {
	config := &s.fleet.config
	switch {
	case s.isRefused() && s.refusal.within != policy.AtSubscription: // the other subscriptions may go on
		return nil
	case config.Protocol != nil:
		return s.session.Receive(message, s)
	case s.lastEvent == s.opened && !config.Plain:
		if p := protocol.ByServerMessage(message); p != nil {
			s.greetedIn(p)
			return nil
		}
	}
	s.Live()
	return protocol.Plain{}.Receive(message, s)
}

// greetedIn ends the attempt, unless the user's first message may be the protocol spoken by hand.
func (s *stream) greetedIn(p *protocol.Protocol) {
	if r := s.unspoken(p); s.fleet.config.FirstMessage == "" {
		s.refusal = r
	}
	if !s.live {
		s.attempt.suspect, s.graceEnds = p, never
	}
}

// unspoken is the refusal of a server that waits for a protocol which the fleet was not told to speak.
func (s *stream) unspoken(p *protocol.Protocol) *refusal {
	r := rejection(http.StatusSwitchingProtocols, protocolAdvice(p))
	r.inBand = true
	s.fleet.counts.advise(r.reason)
	return r
}

func protocolAdvice(p *protocol.Protocol) string {
	return fmt.Sprintf("add --protocol %s: the server seems to speak %s (if it does not, add --protocol %s)", p.Name, p.Title, observe.ProtocolWebSocket)
}

// Control implements ws.Handler.
func (s *stream) Control(opcode ws.Opcode, payload []byte) error {
	if opcode == ws.Ping {
		s.writeFrame(ws.Pong, payload)
	}
	if opcode != ws.Close {
		return nil
	}
	s.writeFrame(ws.Close, ws.ClosePayload(ws.NormalClosure, ""))
	if s.isRefused() {
		s.closing = true
		return nil
	}
	code, reason := ws.ParseClose(payload)
	config := &s.fleet.config
	switch p := protocol.ByCloseCode(code); {
	case config.Protocol != nil:
		s.Refused(config.Protocol.Closed(code, reason))
	case p != nil && !config.Plain && s.lastEvent == s.opened && config.FirstMessage == "":
		s.greetedIn(p)
	default:
		s.Refused(protocol.Refusal{
			Outcome: observe.Closed, CloseCode: code, Reason: strings.TrimSpace(fmt.Sprintf("stream closed by the server with code %d %s", code, reason)),
		})
		s.refusal.badToken = new(protocol.Protocol).Closed(code, reason).BadToken
	}
	return nil
}
