package tap

import (
	"bufio"
	"cmp"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/ws"
	"stormwatch/internal/traffic/follow"
	"stormwatch/model/observe"
)

const (
	// goodbyeWindow is how long a client gets to answer a close frame. Closing on unread bytes would reset it.
	goodbyeWindow = time.Second
	// maxHeldBytes is what a client can send into a blackhole before it is no longer read.
	maxHeldBytes = 16 << 10
)

var (
	pingFrame      = ws.AppendFrame(nil, ws.Ping, nil, false)
	goingAwayFrame = ws.AppendFrame(nil, ws.Close, ws.ClosePayload(ws.GoingAway, ""), false)
)

// frames is the framing of WebSocket.
type frames struct {
	*relay
	conn     net.Conn
	upstream io.ReadWriteCloser
	down     frameScanner
	// probed is the long-polling session that this socket may take over. It is guarded by upMu.
	probed *longPoll
	begun  sync.Once
	// closedFirst is set if the client sent a close frame before it was sent one.
	closedFirst, upstreamClosed atomic.Bool

	// upMu orders the client's bytes. held are those that a blackhole has stopped.
	upMu sync.Mutex
	up   frameScanner
	held []byte
}

func relayFrames(x *exchange, response *http.Response) {
	upstream, _ := response.Body.(io.ReadWriteCloser) // net/http makes the body of a 101 writable
	f := &frames{relay: newRelay(x, response), upstream: upstream, probed: x.longPoll}
	f.framing, x.frames = f, f
	response.Body = upstreamSide{f}
	f.follower, f.joining.attempt = f.newFollower(response.Header), &x.attempt
	switch p := f.follower.Protocol(); {
	case x.longPoll != nil:
		f.joining.attempt = nil
	case p == nil:
		f.accept()
	default:
		x.tap.roster.open(&x.attempt)
	}
}

func (f *frames) newFollower(answer http.Header) *follow.Follower {
	config := follow.Config{
		Protocol: f.tap.protocolOf(f.request, answer.Get("Sec-WebSocket-Protocol")), Extensions: answer.Get("Sec-WebSocket-Extensions"),
		VersionPath: f.tap.config.VersionPath,
		AfterGrace: func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.settle()
		},
	}
	if !f.tap.config.Plain {
		// Later sockets on the route are followed from their start.
		config.Recognised = func(p *protocol.Protocol) {
			f.tap.routes.learnProtocol(f.request, p)
			f.tap.recognised.Store(p)
		}
	}
	return follow.New(config)
}

func (f *frames) carry(chunk []byte) error {
	f.hear()
	id := ""
	f.down.scan(chunk, func(head []byte) {
		id = cmp.Or(protocol.Plain{}.CursorInHead(head), id)
	})
	f.upstreamClosed.Store(f.down.closed)
	f.follower.Frames(follow.Server, chunk)
	f.settle() // first, so that the client's next attempt cannot overtake a refusal
	if f.down.closed && f.client != nil && !f.closedFirst.Load() {
		// The stream ends here. A quick client is back before its socket has closed.
		if id != "" {
			f.deliver(id)
		}
		f.endStream(endings[observe.Closed])
	}
	if err := f.write(chunk); err != nil {
		return err
	}
	if id != "" && f.client != nil {
		f.deliver(id)
	}
	return nil
}

// heartbeat is a ping, which every client answers without its application seeing it.
func (f *frames) heartbeat() error {
	if !f.down.AtBoundary() || f.down.closed {
		return nil
	}
	return f.write(pingFrame)
}

func (f *frames) write(chunk []byte) error {
	_, err := f.conn.Write(chunk)
	if err == nil {
		f.sent()
	}
	return err
}

// end goes by the closing handshake, because whoever began it, either socket may close first.
func (f *frames) end(event *observe.ClientEvent) {
	switch {
	case f.stream.Cut() != "" || event.Outcome == observe.Silent:
	case f.closedFirst.Load():
		event.Outcome = observe.Left
	case f.down.closed:
		event.Outcome = observe.Closed
	case event.Outcome == observe.Closed:
		event.Outcome = observe.Reset
	}
}

// Hijack gives ReverseProxy the client's side of the relay.
func (x *exchange) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(x.ResponseWriter).Hijack()
	if err != nil || x.frames == nil {
		return conn, buffers, err
	}
	x.frames.conn = conn
	return clientSide{conn, x.frames}, buffers, nil
}

// clientSide has no CloseWrite, so that ReverseProxy ends both directions when either ends.
type clientSide struct {
	net.Conn
	frames *frames
}

func (c clientSide) Write(p []byte) (int, error) { return c.frames.forward(p) }

func (c clientSide) Close() error {
	f := c.frames
	if reset, _ := f.report(); reset {
		f.stream.Reset()
		return nil
	}
	_ = c.SetDeadline(time.Now().Add(goodbyeWindow))
	if f.stream.Cut() == observe.DropClose && f.down.AtBoundary() && !f.down.closed {
		_, _ = c.Conn.Write(goingAwayFrame)
	}
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	return c.Conn.Close()
}

type upstreamSide struct{ *frames }

func (u upstreamSide) Read(p []byte) (int, error) {
	// ReverseProxy reads only after it has sent the 101, which a ping must not get in front of.
	u.begun.Do(func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.startHeartbeats()
	})
	n, err := u.upstream.Read(p)
	if err == nil || n > 0 {
		return n, nil
	}
	u.upstreamEnded(err)
	return 0, err
}

// Write keeps reading the client during a blackhole, or its hanging up would go unseen.
func (u upstreamSide) Write(p []byte) (int, error) {
	u.upMu.Lock()
	defer u.upMu.Unlock()
	if u.up.scan(p, nil); u.up.closed && !u.upstreamClosed.Load() {
		u.closedFirst.Store(true)
	}
	if u.follower.Frames(follow.Client, p); u.probed != nil && u.follower.Upgraded() {
		u.probed.handOver(u.relay)
		u.probed = nil
	}
	if u.stream.Held() && len(u.held)+len(p) <= maxHeldBytes {
		if u.held == nil {
			go func() {
				u.stream.Pass()
				u.upMu.Lock()
				defer u.upMu.Unlock()
				u.send(nil)
			}()
		}
		u.held = append(u.held, p...)
		return len(p), nil
	}
	u.send(p)
	return len(p), nil
}

// send leaves it to Read to find that the upstream has gone, after whatever it sent last.
func (u upstreamSide) send(p []byte) {
	if u.held != nil {
		p, u.held = append(u.held, p...), nil
	}
	if len(p) > 0 && u.stream.Pass() {
		u.stream.Touch()
		_, _ = u.upstream.Write(p)
	}
}

func (u upstreamSide) Close() error { return u.upstream.Close() }
