package auditor

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/traffic/fault"
	"stormwatch/model"
)

// maxBody bounds what is read whole: a request, and an answer on the way to a stream.
const maxBody = 8 << 20

// front is a copy's port. Every connection carries one request, so that ending one ends exactly one attempt.
type front struct {
	// url is the stream's, and origin its scheme and host for a browser.
	url, origin string
	// tls is nil on a plain port, and page unless a browser runs the client.
	tls      *tls.Config
	page     *Page
	port     *fault.Port
	upstream *upstream
	attempts chan *exchange
	mistakes chan error

	mu    sync.Mutex
	conns map[*exchange]net.Conn
	// current is the latest stream, and cursor the latest that any stream has given.
	current *stream
	cursor  string
	// others counts the requests that were not for a stream.
	others    int
	suspicion error
}

// exchange is a connection from the client. Its request is nil on plain TCP.
type exchange struct {
	front   *front
	conn    net.Conn
	reader  *bufio.Reader
	request *http.Request
	body    []byte
	at      time.Time
}

func (a *auditor) openFront(ctx context.Context) (*front, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", a.Listen)
	if err != nil {
		return nil, &UsageError{fmt.Errorf("--listen: %w", err)}
	}
	f := &front{port: fault.NewPort(listener), attempts: make(chan *exchange, 64), mistakes: make(chan error, 1), conns: map[*exchange]net.Conn{}, page: a.Page}
	if f.upstream, err = newUpstream(ctx, &a.Config); err != nil {
		_ = listener.Close()
		return nil, err
	}
	f.url, f.origin = f.upstream.urlAt(listener.Addr().String(), a.TLS), "http://"+listener.Addr().String()
	if a.TLS {
		f.tls, f.origin = a.authority.server, "https://"+listener.Addr().String()
	}
	go func() {
		for {
			conn, err := f.port.Accept()
			if err != nil {
				return
			}
			x := &exchange{front: f, conn: conn, reader: bufio.NewReader(conn), at: time.Now()}
			f.mu.Lock()
			f.conns[x] = conn
			f.mu.Unlock()
			go f.route(x)
		}
	}()
	return f, nil
}

func (f *front) close() {
	_ = f.port.Close()
	f.clear()
	f.upstream.close()
}

// clear forgets a process that has ended.
func (f *front) clear() {
	f.mu.Lock()
	current := f.current
	for _, conn := range f.conns {
		fault.Reset(conn)
	}
	clear(f.conns)
	f.current, f.cursor = nil, ""
	f.mu.Unlock()
	if current != nil {
		current.reset()
	}
	for len(f.attempts) > 0 {
		<-f.attempts
	}
}

func (f *front) route(x *exchange) {
	if err := x.greet(); err != nil {
		x.reset() // browsers open spare connections, which are no attempts
		return
	}
	if file := f.page.answer(x.request); file != nil {
		defer file.Body.Close()
		x.send(file)
		return
	}
	if x.request != nil {
		f.upstream.addQuery(x.request.URL)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.conns[x] == nil: // its process has ended
	case x.request != nil && x.continues(f.current):
		go f.current.carry(x)
	case x.request == nil || x.asksForStream(f.upstream.url.Path):
		select {
		case f.attempts <- x:
		default:
			go x.reset()
		}
	default:
		f.others++
		go x.passOn()
	}
}

func (x *exchange) readRequest() (err error) {
	if x.request, err = http.ReadRequest(x.reader); err != nil {
		return err
	}
	x.at = time.Now()
	x.body, err = io.ReadAll(http.MaxBytesReader(nil, x.request.Body, maxBody))
	return err
}

func (x *exchange) isUpgrade() bool {
	return x.request != nil && strings.EqualFold(x.request.Header.Get("Upgrade"), "websocket")
}

func (x *exchange) isEngineIO() bool { return x.request.URL.Query().Has("EIO") }

func (x *exchange) isNegotiation() bool {
	return x.request.Method == http.MethodPost && strings.HasSuffix(x.request.URL.Path, "/negotiate")
}

// continues reports whether a request is a later part of a stream that takes several, as those of Socket.IO and SignalR do.
func (x *exchange) continues(s *stream) bool {
	query := x.request.URL.Query()
	return s != nil && x.request.Method != http.MethodOptions && ((x.isEngineIO() && query.Has("sid")) || (s.negotiated && query.Has("id")))
}

func (x *exchange) asksForStream(streamPath string) bool {
	accept := x.request.Header.Get("Accept")
	if x.request.Method == http.MethodOptions || x.request.Method == http.MethodHead {
		return false
	}
	return x.isUpgrade() || x.isNegotiation() || (x.isEngineIO() && !x.request.URL.Query().Has("sid")) || strings.Contains(accept, "text/event-stream") ||
		(x.request.URL.Path == streamPath && x.request.Header.Get("Upgrade-Insecure-Requests") == "") // which a browser sends when it loads a page
}

func (x *exchange) carrier() audit.Carrier {
	switch {
	case x.request == nil:
		return audit.TCP
	case x.isUpgrade() || x.isEngineIO() || x.isNegotiation():
		return audit.WebSocket
	}
	return audit.SSE
}

// presentsCursor looks for Last-Event-ID, or for the latest cursor under any name in the query.
func (f *front) presentsCursor(x *exchange) bool {
	if x.request == nil {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, values := range x.request.URL.Query() {
		if f.cursor != "" && slices.Contains(values, f.cursor) && !f.upstream.url.Query().Has(name) {
			return true
		}
	}
	return x.request.Header.Get("Last-Event-ID") != ""
}

// strays says what came in place of an attempt, if anything did.
func (f *front) strays() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.others == 0 {
		return ""
	}
	return fmt.Sprintf(" (it made %s, but none for a stream)", model.CountOf(f.others, "request"))
}

func (x *exchange) forget() {
	x.front.mu.Lock()
	defer x.front.mu.Unlock()
	delete(x.front.conns, x)
}

func (x *exchange) reset() {
	fault.Reset(x.conn)
	x.forget()
}

// send writes a whole answer, and closes the connection.
func (x *exchange) send(response *http.Response) {
	response.ProtoMajor, response.ProtoMinor, response.Close = 1, 1, true
	response.Header.Del("Connection")
	response.Header.Del("Keep-Alive")
	_ = response.Write(x.conn) // a client that has left needs no answer
	_ = x.conn.Close()
	x.forget()
}

// passOn proxies a request that is no part of a stream, such as a login or a browser's preflight.
func (x *exchange) passOn() {
	server, err := x.front.upstream.dial()
	if err != nil {
		x.reset()
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(io.Discard, x.reader)
		_ = server.Close()
	}()
	response, err := x.forward(server, bufio.NewReader(server))
	if err != nil {
		x.reset()
		return
	}
	defer response.Body.Close()
	x.send(response)
}

// forward sends the request upstream, asking for no compression, which would hide events and cursors.
func (x *exchange) forward(server net.Conn, from *bufio.Reader) (*http.Response, error) {
	out := x.request.Clone(context.Background())
	out.Host, out.Body, out.ContentLength, out.TransferEncoding = x.front.upstream.url.Host, nil, int64(len(x.body)), nil
	if len(x.body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(x.body))
	}
	// A page from this port is, to the server, one of its own.
	if origin := x.front.origin; out.Header.Get("Origin") == origin {
		out.Header.Set("Origin", x.front.upstream.origin())
	}
	out.Header.Del("Accept-Encoding")
	out.Header.Del("Sec-Websocket-Extensions")
	x.front.upstream.aim(out, x)
	if err := out.Write(server); err != nil {
		return nil, err
	}
	return http.ReadResponse(from, out)
}
