package fleet

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
)

var errNotHTTP2 = errors.New("the server does not speak HTTP/2: leave out --http2")

// overHTTP2 returns what makes a request and reads its answer. Each client has a connection of its own, as
// in the field, and net/http's goroutines with it.
func (c *call) overHTTP2(composed []byte) func() {
	s, to := c.socket, c.request.to
	return func() {
		response, closeConn, err := roundTripHTTP2(c.fleet.dialer.ctx, s, to, composed) //nolint:bodyclose // the connection is closed
		defer closeConn()
		c.mu.Lock()
		if err == nil && !c.done {
			c.lastByte = c.fleet.now()
			err = c.answer(response)
		}
		if err != nil && !c.done {
			c.handler.ended(err)
		}
		done := c.done
		c.mu.Unlock()
		if !done {
			readOnGoroutine(response.Body.Read, c)
		}
	}
}

func roundTripHTTP2(ctx context.Context, s *socket, to *dialTarget, composed []byte) (_ *http.Response, closeConn func(), _ error) {
	closeConn = func() {}
	request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(composed)))
	if err != nil {
		return nil, closeConn, rejection(0, "the URL or a header cannot be sent over HTTP/2")
	}
	if s.secure != nil && s.secure.ConnectionState().NegotiatedProtocol != "h2" {
		return nil, closeConn, rejection(0, errNotHTTP2.Error())
	}
	request.RequestURI, request.URL.Scheme, request.URL.Host = "", to.url.Scheme, to.address
	// Any TLS is in place already, so to the transport this is always HTTP/2 by prior knowledge.
	transport := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return struct{ net.Conn }{s.conn()}, nil },
		Protocols:   new(http.Protocols), DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
	}
	transport.Protocols.SetUnencryptedHTTP2(true)
	conn, err := transport.NewClientConn(ctx, "http", to.address)
	if err != nil {
		return nil, closeConn, err
	}
	response, err := conn.RoundTrip(request.WithContext(ctx))
	return response, func() { conn.Close() }, err
}
