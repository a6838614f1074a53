package fleet

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

var errNotUpgraded = errors.New("not upgraded")

// handshake lets the WebSocket library make its request the way that every other is made.
type handshake struct {
	client  *client
	first   call
	answer  *answer
	refusal *refusal
}

func (h *handshake) RoundTrip(request *http.Request) (*http.Response, error) {
	c := h.client
	if h.answer, h.refusal = c.request(http.MethodGet, h.first, headerLines(request.Header)); h.refusal != nil {
		return nil, errNotUpgraded
	}
	switch a := h.answer; {
	case a.StatusCode == http.StatusOK:
		h.refusal = rejection(a.StatusCode, "not a WebSocket: the answer is 200, not 101")
	case a.StatusCode != http.StatusSwitchingProtocols:
		h.refusal = c.refusalOf(a)
	case !a.trusted && c.fleet.config.FirstMessage != "":
		h.refusal = rejection(0, "redirected to another host, which the first message is not meant for")
	default:
		// The library accepts only a subprotocol that it offered itself, and here the user's header does.
		a.Header.Del("Sec-WebSocket-Protocol")
		a.Body = upgraded{a.reader, a.socket}
		return a.Response, nil
	}
	return nil, errNotUpgraded
}

// upgraded is a connection after its 101.
type upgraded struct {
	*bufio.Reader
	socket *socket
}

func (u upgraded) Write(p []byte) (int, error) { return u.socket.conn.Write(p) }

func (u upgraded) Close() error {
	u.socket.close(u.socket.cutAs() != observe.Reset)
	return nil
}

func (c *client) connectWebSocket(first call) (*stream, *refusal) {
	h, ctx := &handshake{client: c, first: first}, context.Background() // the socket has the deadline, and can be cut
	//nolint:bodyclose // the connection owns the body
	conn, _, err := websocket.Dial(ctx, "ws://handshake", &websocket.DialOptions{HTTPClient: &http.Client{Transport: h}})
	if err != nil {
		if h.answer != nil {
			c.hangUp(h.answer.socket)
		}
		if h.refusal == nil {
			h.refusal = rejection(http.StatusSwitchingProtocols, "the WebSocket handshake is not valid")
		}
		return nil, h.refusal
	}
	conn.SetReadLimit(-1) // withMessage has the limit
	if first := c.fleet.config.FirstMessage; first != "" {
		_ = conn.Write(ctx, websocket.MessageText, []byte(c.personal(first))) // the first read fails too, and ends the stream
	}
	s := c.newStream(h.answer)
	s.reader = &webSocketReader{s, conn}
	return s, nil
}

type webSocketReader struct {
	*stream
	conn *websocket.Conn
}

func (r *webSocketReader) receive() error {
	if !r.accepted {
		r.confirm()
	}
	_, message, err := r.conn.Reader(context.Background())
	if err == nil {
		err = withMessage(message, r.take)
	}
	if closing, ok := errors.AsType[websocket.CloseError](err); ok {
		return closeError{closing}
	}
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF // only a close frame is a clean end
	}
	return err
}

func (r *webSocketReader) take(message []byte) {
	_ = protocol.Plain{}.Receive(message, r.stream) // it takes any bytes
	r.reportNews()
}

func (r *webSocketReader) finish(error) *refusal {
	if how := r.socket.cutAs(); how == observe.Closed || how == observe.Left {
		_ = r.conn.Close(websocket.StatusNormalClosure, "") // sends the frame; a cut socket cannot read the reply
	}
	r.hangUp(r.socket)
	_ = r.conn.CloseNow() // only frees its buffers
	return nil
}

// closeError is the clean end of a WebSocket.
type closeError struct{ frame websocket.CloseError }

func (e closeError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("code %d %s", int(e.frame.Code), e.frame.Reason))
}

func (closeError) Unwrap() error { return io.EOF }
