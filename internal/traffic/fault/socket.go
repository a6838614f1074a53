package fault

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
)

// socket is a client's connection. It remembers a reset, which net/http reports as any other hang-up.
type socket struct {
	net.Conn
	wasReset atomic.Bool
}

func (s *socket) Read(p []byte) (int, error)  { return s.note(s.Conn.Read(p)) }
func (s *socket) Write(p []byte) (int, error) { return s.note(s.Conn.Write(p)) }

func (s *socket) note(n int, err error) (int, error) {
	if err != nil && IsReset(err) {
		s.wasReset.Store(true)
	}
	return n, err
}

// CloseWrite keeps the half-close that the embedded interface hides.
func (s *socket) CloseWrite() error {
	if tcp, ok := s.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return s.Close()
}

// IsReset reports whether a read or write failed because the peer broke the connection off. It names no
// error number, because Windows has its own.
func IsReset(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && !failure.Timeout() && !errors.Is(err, net.ErrClosed)
}

type socketKey struct{}

// socketOf returns the connection that a request has to itself, which under HTTP/2 it does not.
func socketOf(request *http.Request) *socket {
	if request.ProtoMajor != 1 {
		return nil
	}
	conn, _ := request.Context().Value(socketKey{}).(net.Conn)
	s, _ := belowTLS(conn).(*socket)
	return s
}

func belowTLS(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

// WasReset reports whether a request's client has reset its connection.
func WasReset(request *http.Request) bool {
	s := socketOf(request)
	return s != nil && s.wasReset.Load()
}

// Reset ends a connection as a crash would: with a TCP reset, and no goodbye from TLS.
func Reset(conn net.Conn) {
	conn = belowTLS(conn)
	if s, ok := conn.(*socket); ok {
		conn = s.Conn
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only when it is closed already
	}
	_ = conn.Close()
}

// Abort resets a request's connection, or its HTTP/2 stream, and does not return.
func Abort(request *http.Request) {
	socketOf(request).reset()
	panic(http.ErrAbortHandler)
}

// Reset resets the stream's connection, for a handler that has hijacked it.
func (s *Stream) Reset() { s.socket.reset() }

func (s *socket) reset() {
	if s != nil {
		Reset(s.Conn)
	}
}
