package fault

import (
	"crypto/tls"
	"net"
	"net/http"
)

type socketKey struct{}

// socketOf returns the connection that a request has to itself, which under HTTP/2 it does not.
func socketOf(request *http.Request) net.Conn {
	if request.ProtoMajor != 1 {
		return nil
	}
	conn, _ := request.Context().Value(socketKey{}).(net.Conn)
	return conn
}

// Reset ends a connection as a crash would: with a TCP reset, and no goodbye from TLS.
func Reset(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only when it is closed already
	}
	_ = conn.Close()
}

// Abort resets a request's connection, or its HTTP/2 stream, and does not return.
func Abort(request *http.Request) {
	if conn := socketOf(request); conn != nil {
		Reset(conn)
	}
	panic(http.ErrAbortHandler)
}

// Reset resets the stream's connection, for a handler that has hijacked it.
func (s *Stream) Reset() {
	if s.socket != nil {
		Reset(s.socket)
	}
}
