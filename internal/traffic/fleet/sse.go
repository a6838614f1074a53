package fleet

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

// A 200 that has said nothing but retry: may yet be a shed. After this long it is taken for a quiet stream.
const shedGrace = time.Second

// A large buffer is borrowed only in the middle of an event, so an idle stream never holds one.
var largeBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

type sseReader struct {
	*stream
	body   io.Reader
	parser protocol.EventStream
	small  [64]byte
}

func (c *client) connectSSE(first call) (*stream, *refusal) {
	a, r := c.request(http.MethodGet, first, "")
	if r != nil {
		return nil, r
	}
	mediaType, _, _ := strings.Cut(a.Header.Get("Content-Type"), ";")
	switch {
	case a.StatusCode != http.StatusOK:
		r = c.refusalOf(a)
	case !protocol.IsEventStream(a.StatusCode, a.Header):
		r = rejection(a.StatusCode, fmt.Sprintf("not a stream: the Content-Type is %.60q, not text/event-stream", mediaType))
	default:
		s := c.newStream(a)
		s.reader = &sseReader{stream: s, body: a.body()}
		s.socket.alarm, s.socket.alarmAt = s.confirm, s.opened.Add(shedGrace)
		return s, nil
	}
	c.hangUp(a.socket)
	return nil, r
}

func (r *sseReader) receive() error {
	buffer := r.small[:]
	if !r.parser.AtBoundary() {
		large, _ := largeBuffers.Get().(*[32 << 10]byte)
		defer largeBuffers.Put(large)
		buffer = large[:]
	}
	n, err := r.body.Read(buffer)
	if tooLarge := r.feed(buffer[:n]); tooLarge != nil {
		return tooLarge
	}
	return err
}

func (r *sseReader) feed(chunk []byte) error {
	err := r.parser.Receive(chunk, r.stream)
	if hint, ok := r.parser.Retry(); ok {
		r.retry.SetHint(hint)
	}
	r.reportNews()
	return err
}

func (r *sseReader) finish(cause error) *refusal {
	r.hangUp(r.socket)
	hint, shed := r.parser.Shed()
	if r.accepted || !shed || !errors.Is(cause, io.EOF) {
		return nil
	}
	return &refusal{
		outcome: observe.Shed, status: r.status, hint: hint, reason: "shed with retry: " + hint.String(),
	}
}
