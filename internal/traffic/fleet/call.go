package fleet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	maxHeaderBytes = 256 << 10
	maxRedirects   = 10
)

var (
	errNotHTTP        = errors.New("the answer is not HTTP/1.1")
	errHeaderTooLarge = errors.New("the answer's headers are larger than 256 KiB")
	errNoAnswer       = fmt.Errorf("no answer in time: %w", os.ErrDeadlineExceeded)
	// errHungUp stops the decoding of bytes that nobody waits for any more.
	errHungUp = errors.New("hung up")
)

// handler is what a call is for. Its methods run under the client's lock.
type handler interface {
	// answered takes the headers, or nil where there is no HTTP. It may hang up.
	answered(*http.Response)
	// received takes more of the body, decoded.
	received([]byte) error
	// ended says why no more will come. A clean end is io.EOF. The handler must hang up, unless it gave the
	// error itself.
	ended(error)
	// alarm says that the client's timer has fired.
	alarm(now time.Duration)
}

// call is one connection, on which a request is made and its answer read.
type call struct {
	*client
	handler handler
	socket  *socket
	// request is nil once it has been answered.
	request *request
	body    body
	// lastByte is when bytes last came, and silence the longest wait for them since the answer.
	lastByte, silence time.Duration
	done              bool
}

// request is what a call asks for, and how far it has got.
type request struct {
	endpoint *endpoint
	to       *dialTarget
	method   string
	// query is added to the URL's, and extra to the header lines.
	query, extra string
	deadline     time.Duration
	redirects    int
	// header is the answer's, while it is incomplete.
	header []byte
}

// newRequest starts the clock of the profile's connect timeout.
func (c *client) newRequest(method string, e *endpoint) *request {
	return &request{endpoint: e, to: e.dialTarget, method: method, deadline: c.connectDeadline()}
}

func (c *client) connectDeadline() time.Duration {
	if timeout := c.profile().ConnectTimeout; timeout > 0 && timeout != never {
		return c.fleet.now() + timeout
	}
	return never
}

// send makes a call the client's own, and connects in the background.
func (c *client) send(r *request, h handler) {
	c.call = &call{client: c, handler: h, request: r}
	c.setTimer(r.deadline)
	if !c.fleet.pollers.connect(c.call) {
		c.fleet.busy.Go(c.call.connect)
	}
}

func (c *call) connect() {
	f, r := c.fleet, c.request
	var deadline time.Time
	if r.deadline != never {
		deadline = f.began.Add(r.deadline)
	}
	s, err := f.dialer.dial(c.number, r.to, r.endpoint.alpn(), deadline)
	if read := c.connected(s, err); read != nil {
		f.busy.Go(read) // on a new stack, as dialling has grown this one
	}
}

// connected sends the request, and returns what must be run to read the answer, unless the call is parked.
func (c *call) connected(s *socket, err error) (read func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r := c.request; {
	case c.done:
		if s != nil {
			s.close(false)
		}
		return nil
	case err != nil:
		c.handler.ended(err)
		return nil
	case r.endpoint.http2:
		c.socket = s
		return c.overHTTP2(c.compose(r))
	}
	c.socket, c.lastByte = s, c.fleet.now()
	if c.request.endpoint.overTCP() {
		c.handler.answered(nil)
		c.request = nil
	} else {
		c.write(c.compose(c.request))
	}
	if c.done || c.fleet.pollers.park(c) {
		return nil
	}
	return func() { readOnGoroutine(s.conn().Read, c) }
}

// write leaves a failure for the next read to find, which says better what happened.
func (c *call) write(data []byte) {
	if _, err := c.socket.conn().Write(data); errors.Is(err, os.ErrDeadlineExceeded) {
		_ = c.socket.CloseRead() // half a message has gone, and no read would ever say so
	}
}

// take handles the result of a read.
func (c *call) take(data []byte, readErr error) {
	if c.done || (len(data) == 0 && readErr == nil) {
		return
	}
	var err error
	if len(data) > 0 {
		now := c.fleet.now()
		if c.request != nil {
			c.lastByte = now
			data, err = c.takeHeader(data)
		} else {
			c.silence, c.lastByte = max(c.silence, now-c.lastByte), now
		}
	}
	if err == nil && c.request == nil && !c.done {
		err = c.body.decode(data, c.pass)
	}
	if err == nil && readErr != nil && !c.done {
		err = c.body.end(readErr)
	}
	if err != nil && !c.done {
		c.handler.ended(err)
	}
}

func (c *call) pass(data []byte) error {
	if c.done {
		return errHungUp
	}
	return c.handler.received(data)
}

// takeHeader reads past any interim answers, such as 103 Early Hints, and returns what follows the last.
func (c *call) takeHeader(data []byte) (rest []byte, err error) {
	for r := c.request; ; {
		searched := max(len(r.header)-2, 0)
		if len(r.header) > 0 {
			data = append(r.header, data...)
		}
		end := headerEnd(data, searched)
		switch {
		case !startsLikeHTTP(data):
			return nil, errNotHTTP
		case end < 0 && len(data) > maxHeaderBytes:
			return nil, errHeaderTooLarge
		case end < 0 && len(r.header) == 0:
			r.header = bytes.Clone(data)
			return nil, nil
		case end < 0:
			r.header = data
			return nil, nil
		}
		response, err := parseHeader(data[:end]) //nolint:bodyclose // it has no body
		if r.header, data = nil, data[end:]; err != nil {
			return nil, errNotHTTP // the parser's own message quotes the answer, which may be an echo of the request
		}
		if response.StatusCode >= http.StatusOK || response.StatusCode == http.StatusSwitchingProtocols {
			c.body.frame(response, r.method)
			return data, c.answer(response)
		}
	}
}

// startsLikeHTTP judges as much of an answer's first word as has come.
func startsLikeHTTP(data []byte) bool {
	const first = "HTTP/"
	n := min(len(data), len(first))
	return string(data[:n]) == first[:n]
}

func headerEnd(data []byte, from int) int {
	for line := range bytes.Lines(data[from:]) {
		if from += len(line); bytes.HasPrefix(data[from:], []byte("\r\n")) {
			return from + 2
		} else if bytes.HasPrefix(data[from:], []byte("\n")) {
			return from + 1
		}
	}
	return -1
}

var headerReaders = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

func parseHeader(header []byte) (*http.Response, error) {
	reader, _ := headerReaders.Get().(*bufio.Reader)
	defer headerReaders.Put(reader)
	reader.Reset(bytes.NewReader(header))
	return http.ReadResponse(reader, nil)
}

// answer follows a redirect, or passes the headers on.
func (c *call) answer(response *http.Response) error {
	r, status := c.request, response.StatusCode
	location := response.Header.Get("Location")
	if location == "" || !slices.Contains([]int{301, 302, 303, 307, 308}, status) {
		c.body.decompress(response.Header, c.pass)
		c.handler.answered(response)
		c.request = nil
		return nil
	}
	next, err := r.to.url.Parse(location)
	switch {
	case err != nil || next.Hostname() == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, next.Scheme):
		return rejection(status, "redirected to something that is not an HTTP URL")
	case r.redirects == maxRedirects:
		return rejection(0, fmt.Sprintf("more than %d redirects", maxRedirects))
	}
	again := *r
	if again.to, again.query, again.redirects = newDialTarget(next), "", r.redirects+1; status < 307 && r.method != http.MethodHead {
		again.method = http.MethodGet
	}
	c.hangUp(false)
	c.send(&again, c.handler)
	return nil
}

// hangUp ends the call. Only a clean end of the client's own is worth the cost of a gentle one.
func (c *call) hangUp(gently bool) {
	c.done, c.call = true, nil
	c.body.close()
	if c.socket != nil {
		c.socket.close(gently)
	}
}
