package tap

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

// openingWindow is how long a client that is being shed gets to say its first message.
const openingWindow = 2 * time.Second

// shedsInBand returns the protocol in which to say "later" in place of a status, or nil. That is how
// --shed-with retry works for a WebSocket, and how the tap's own cap sheds once the user has named the protocol.
func (x *exchange) shedsInBand(status int, ownCap bool) *protocol.Protocol {
	if !wantsWebSocket(x.request) || !protocol.IsShed(status) {
		return nil
	}
	config, p := &x.tap.config, x.tap.protocolOf(x.request, x.request.Header.Get("Sec-WebSocket-Protocol"))
	switch {
	case p == nil || p.Shed == nil:
		return nil
	case ownCap && config.Protocol != nil, config.ShedWith == policy.ShedRetry && !p.Shed.Strands:
		return p
	}
	return nil
}

func (x *exchange) shedInBand(p *protocol.Protocol) {
	reason := "shed by the tap, in " + p.Title
	x.record(observe.ClientEvent{Outcome: observe.Shed, Status: http.StatusSwitchingProtocols, Reason: reason}, reason)
	offered, _, _ := strings.Cut(x.request.Header.Get("Sec-WebSocket-Protocol"), ",")
	// Any page may be told this: it holds no data.
	conn, err := websocket.Accept(x.ResponseWriter, x.request, &websocket.AcceptOptions{Subprotocols: []string{offered}, InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered
	}
	defer func() { _ = conn.CloseNow() }()
	ctx, cancel := context.WithTimeout(context.Background(), openingWindow)
	defer cancel()
	if p.Shed.Answer != nil {
		var first []byte
		if !p.Shed.ServerFirst {
			first = readOpening(ctx, conn)
		}
		kind := websocket.MessageText
		if p.Binary {
			kind = websocket.MessageBinary
		}
		_ = conn.Write(ctx, kind, p.Shed.Answer(first)) // a client that has gone needs no answer
	}
	_ = conn.Close(websocket.StatusCode(p.Shed.Code), "try again later")
}

// readOpening reads enough to tell a protocol's version, which a client may send a few bytes at a time.
func readOpening(ctx context.Context, conn *websocket.Conn) (opening []byte) {
	const enough = 12
	for len(opening) < enough {
		_, message, err := conn.Read(ctx)
		if err != nil {
			break
		}
		opening = append(opening, message...)
	}
	return opening
}
