package auditor

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"time"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/sse"
	"stormwatch/internal/protocol/ws"
	"stormwatch/internal/traffic/follow"
)

// writeTimeout keeps a client that reads nothing from holding the stream's lock.
const writeTimeout = 2 * time.Second

// carry relays one connection of the stream until it ends.
func (s *stream) carry(x *exchange) {
	server, err := s.front.upstream.dial()
	l, joined := &link{exchange: x, server: server, out: x.conn}, false
	s.locked(func() {
		if joined = err == nil && !s.ended; joined {
			s.links = append(s.links, l)
		} else if err != nil {
			s.fail(fmt.Errorf("the server cannot be reached: %w", err), "")
		}
	})
	if !joined {
		if x.reset(); err == nil {
			_ = server.Close()
		}
		return
	}
	if err := s.relay(l, bufio.NewReader(server)); err != nil {
		s.locked(func() { s.fail(err, "") })
	}
}

func (s *stream) relay(l *link, from *bufio.Reader) error {
	if l.request == nil {
		return s.relayBytes(l, from)
	}
	if l.isEngineIO() {
		s.locked(func() {
			s.follow(l.request)
			s.polled(follow.Client, l.body)
		})
	}
	response, err := l.forward(l.server, from)
	if err != nil {
		return fmt.Errorf("the server gave no answer: %w", err)
	}
	defer func() {
		_ = l.server.Close() // first, or closing the body would wait for its end
		_ = response.Body.Close()
	}()
	switch {
	case response.StatusCode == http.StatusSwitchingProtocols:
		return s.relayFrames(l, response, from)
	case protocol.IsEventStream(response.StatusCode, response.Header):
		return s.relayEvents(l, response)
	case response.StatusCode >= 300 && s.front.upstream.reference != nil:
		return fmt.Errorf("the reference server answered %d: it speaks only SSE and plain WebSocket, so give the URL of a server for this client's protocol", response.StatusCode)
	case response.StatusCode >= 300:
		return fmt.Errorf("the server refused the client with %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case !l.isEngineIO() && !s.negotiated:
		return fmt.Errorf("the server's answer is no stream: its Content-Type is %.60q", response.Header.Get("Content-Type"))
	}
	return s.relayWhole(l, response)
}

// relayWhole passes on an answer that is a step towards a stream, or one long poll of it.
func (s *stream) relayWhole(l *link, response *http.Response) error {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody))
	if err != nil {
		return fmt.Errorf("the server's answer broke off: %w", err)
	}
	whole := &http.Response{
		StatusCode: response.StatusCode, Header: response.Header, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
	passes := false
	s.locked(func() {
		if passes = !s.silent && !s.ended; passes {
			s.sent(follow.Server)
			if l.isEngineIO() && l.request.Method == http.MethodGet {
				s.amnesia.edit(protocol.SocketIO, body)
				s.polled(follow.Server, body)
			}
		}
	})
	if passes {
		l.send(whole)
	}
	return nil
}

func writeHead(to io.Writer, response *http.Response) {
	var head bytes.Buffer
	fmt.Fprintf(&head, "HTTP/1.1 %d %s\r\n", response.StatusCode, http.StatusText(response.StatusCode))
	_ = response.Header.Write(&head)
	_, _ = to.Write(append(head.Bytes(), "\r\n"...)) // pump sees a client that has left
}

func (s *stream) relayEvents(l *link, response *http.Response) error {
	// Only with chunks can a client tell a clean end from a lost connection.
	response.Header.Del("Content-Length")
	response.Header.Set("Transfer-Encoding", "chunked")
	response.Header.Del("Connection") // after "close", fetch in Node.js takes a reset for a clean end
	writeHead(l.conn, response)
	var events protocol.EventStream
	l.out = httputil.NewChunkedWriter(l.conn)
	l.farewell = func(code int) ([]byte, bool) {
		if code == audit.Abnormal {
			return nil, events.AtBoundary()
		}
		return []byte("0\r\n\r\n"), events.AtBoundary()
	}
	addHint := func() {
		if s.hint > 0 {
			_, _ = l.out.Write(sse.AppendRetry([]byte(": audit\n"), s.hint))
		}
	}
	s.locked(func() {
		s.carrier, s.lastByte = audit.SSE, time.Now()
		addHint()
		signal(s.live)
	})
	return s.pump(l, response.Body, func(chunk []byte) {
		l.deliver(chunk)
		if err := events.Receive(chunk, s); err != nil {
			s.fail(fmt.Errorf("the stream cannot be read: %w", err), "")
		}
		if _, own := events.Retry(); own && events.AtBoundary() {
			addHint() // the last one counts
		}
	}, func([]byte) {})
}

func (s *stream) relayFrames(l *link, response *http.Response, from io.Reader) error {
	if writeHead(l.conn, response); s.busy != nil {
		return s.sayBusy(l)
	}
	var frames ws.Scanner
	l.farewell = func(code int) ([]byte, bool) { return goodbye(code), frames.AtBoundary() }
	s.locked(func() {
		s.sent(follow.Server)
		s.follow(l.request)
	})
	return s.pump(l, from, func(chunk []byte) {
		_ = frames.Scan(chunk, func(part ws.Part) error { // only this function could fail it
			if part.Opcode < ws.Close {
				s.amnesia.edit(s.follower.Protocol(), part.Data)
			}
			return nil
		})
		l.deliver(chunk)
		s.follower.Frames(follow.Server, chunk)
		s.settle()
	}, func(chunk []byte) {
		s.follower.Frames(follow.Client, chunk)
		s.settle()
	})
}

func (s *stream) relayBytes(l *link, from io.Reader) error {
	if s.busy != nil {
		return s.sayBusy(l)
	}
	l.farewell = func(int) ([]byte, bool) { return nil, true }
	s.locked(func() { s.follow(nil) })
	first := true
	return s.pump(l, from, func(chunk []byte) {
		s.amnesia.edit(s.follower.Protocol(), chunk)
		l.deliver(chunk)
		s.follower.Bytes(follow.Server, chunk)
		s.settle()
	}, func(chunk []byte) {
		if first && isClientHello(chunk) {
			s.fail(errTriedTLS, "")
		}
		first = false
		s.follower.Bytes(follow.Client, chunk)
		s.settle()
	})
}

// deliver writes to the client. The other direction sees one that has left.
func (l *link) deliver(chunk []byte) {
	_ = l.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, _ = l.out.Write(chunk)
}

// pump runs both directions until the server's side ends. Under the lock, deliver passes each of the server's
// chunks on, and overhear is shown each of the client's.
func (s *stream) pump(l *link, from io.Reader, deliver, overhear func([]byte)) error {
	s.locked(func() { s.main = l })
	go func() {
		_ = s.eachChunk(l.reader, func(chunk []byte) {
			s.sent(follow.Client)
			if overhear(chunk); !s.silent && !s.ended {
				_ = l.server.SetWriteDeadline(time.Now().Add(writeTimeout))
				_, _ = l.server.Write(chunk) // the other direction sees a server that has left
			}
		})
		s.locked(func() { signal(s.left) })
	}()
	err := s.eachChunk(from, func(chunk []byte) {
		if !s.silent && !s.ended {
			s.sent(follow.Server)
			deliver(chunk)
		}
	})
	s.locked(func() { s.fail(fmt.Errorf("the server ended a stream: %w", err), "it closed the connection") })
	return nil
}

func (s *stream) eachChunk(from io.Reader, take func([]byte)) (err error) {
	buffer := make([]byte, 16<<10)
	for err == nil {
		var n int
		if n, err = from.Read(buffer); n > 0 {
			s.locked(func() { take(buffer[:n]) })
		}
	}
	return err
}
