package auditor

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"time"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/sse"
	"stormwatch/internal/protocol/ws"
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
			s.fail(fmt.Errorf("the server cannot be reached: %w", err))
		}
	})
	if !joined {
		if x.reset(); err == nil {
			_ = server.Close()
		}
		return
	}
	if err := s.relay(l, bufio.NewReader(server)); err != nil {
		s.locked(func() { s.fail(err) })
	}
}

func (s *stream) relay(l *link, from *bufio.Reader) error {
	if l.request == nil {
		l.farewell = func() ([]byte, bool) { return nil, true }
		s.locked(func() { s.opened(nil) })
		return s.pump(l, from, s.fromServer, s.fromClient)
	}
	if l.isEngineIO() {
		s.locked(func() { s.polled(l.body, s.fromClient) })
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
			s.lastByte = time.Now()
			if l.isEngineIO() && l.request.Method == http.MethodGet {
				s.polled(body, s.fromServer)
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
	l.farewell = func() ([]byte, bool) { return []byte("0\r\n\r\n"), events.AtBoundary() }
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
	return s.pump(l, response.Body, func(chunk []byte) error {
		err := events.Receive(chunk, &s.follower)
		if _, own := events.Retry(); own && events.AtBoundary() {
			addHint() // the last one counts
		}
		return err
	}, func([]byte) error { return nil })
}

func (s *stream) relayFrames(l *link, response *http.Response, from io.Reader) error {
	writeHead(l.conn, response)
	var (
		boundary       ws.Scanner
		server, client ws.Reader
	)
	l.farewell = func() ([]byte, bool) {
		return ws.AppendFrame(nil, ws.Close, ws.ClosePayload(ws.GoingAway, ""), false), boundary.AtBoundary()
	}
	s.locked(func() {
		s.lastByte = time.Now()
		s.opened(l.request)
	})
	return s.pump(l, from, func(chunk []byte) error {
		return errors.Join(
			boundary.Scan(chunk, func(ws.Part) error { return nil }),
			server.Read(chunk, frames{s.fromServer, s.serverClosed}))
	}, func(chunk []byte) error {
		return client.Read(chunk, frames{s.fromClient, func([]byte) { signal(s.left) }})
	})
}

// frames implements ws.Handler.
type frames struct {
	message func([]byte) error
	closed  func(payload []byte)
}

func (f frames) Message(payload []byte) error { return f.message(payload) }

func (f frames) Control(opcode ws.Opcode, payload []byte) error {
	if opcode == ws.Close {
		f.closed(payload)
	}
	return nil
}

// pump copies both ways, and shows each chunk to a reader under the lock. It returns why the server's side ended.
func (s *stream) pump(l *link, from io.Reader, readServer, readClient func([]byte) error) error {
	s.locked(func() { s.main = l })
	go func() {
		_ = s.eachChunk(l.reader, func(chunk []byte) error {
			if err := readClient(chunk); err != nil {
				s.fail(fmt.Errorf("what the client sent cannot be read: %w", err))
			}
			if !s.silent && !s.ended {
				_ = l.server.SetWriteDeadline(time.Now().Add(writeTimeout))
				_, _ = l.server.Write(chunk) // the other direction sees a server that has left
			}
			return nil
		})
		s.locked(func() { signal(s.left) })
	}()
	err := s.eachChunk(from, func(chunk []byte) error {
		if s.silent || s.ended {
			return nil
		}
		s.lastByte = time.Now()
		_ = l.conn.SetWriteDeadline(s.lastByte.Add(writeTimeout))
		_, _ = l.out.Write(chunk) // the other direction sees a client that has left
		return readServer(chunk)
	})
	return fmt.Errorf("the server ended a stream: %w", err)
}

func (s *stream) eachChunk(from io.Reader, take func([]byte) error) (err error) {
	buffer := make([]byte, 16<<10)
	for err == nil {
		var n int
		if n, err = from.Read(buffer); n > 0 {
			s.locked(func() { err = errors.Join(take(buffer[:n]), err) })
		}
	}
	return err
}
