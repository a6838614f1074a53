package tap

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/coding"
	"stormwatch/internal/traffic/fault"
	"stormwatch/internal/traffic/follow"
	"stormwatch/model/observe"
)

const (
	// maxPollBytes is how much of a poll is read. It is Socket.IO's own default limit, with room to spare.
	maxPollBytes = 1 << 20
	// A client polls again at once, so one that has not done so for this long has gone.
	pollGap = 20 * time.Second
)

// longPoll is a Socket.IO session on long-polling, as every default client starts. It is one stream made
// of many requests, until a WebSocket takes it over.
type longPoll struct {
	*relay
	// These are guarded by the relay's lock. how is the end that was seen, if any.
	waiting int
	idle    *time.Timer
	how     observe.Outcome
	// refusedWith is the status with which the upstream disowned the session.
	refusedWith int
	release     sync.Once
}

// longPolls finds a session by the hash of its id, which is a credential.
type longPolls struct{ byID sync.Map }

func (l *longPolls) find(id string) *longPoll {
	found, _ := l.byID.Load(digest(id))
	session, _ := found.(*longPoll)
	return session
}

// openLongPoll reads the answer to a handshake. The stream now outlives the exchange.
func (x *exchange) openLongPoll(response *http.Response) error {
	payload := peek(&response.Body, response.Header)
	id := protocol.EngineIOSession(payload)
	if id == "" {
		return x.refusedUpstream(response)
	}
	l := &longPoll{relay: newRelay(x, response)}
	l.framing, l.joining.attempt, x.detached = l, &x.attempt, true
	l.follower = follow.New(follow.Config{Protocol: protocol.SocketIO, VersionPath: x.tap.config.VersionPath})
	l.own(nil) // the connection goes back to the pool
	l.hear()
	x.tap.roster.open(&x.attempt)
	l.idle = time.AfterFunc(pollGap, func() { l.close(observe.Left) })
	time.AfterFunc(pendingAfter-time.Since(x.start), func() { x.tap.roster.pend(&x.attempt) })

	key := digest(id)
	x.tap.longPolls.byID.Store(key, l)
	context.AfterFunc(x.stream.Context(), func() {
		l.close("")
		// The upstream has not heard of a cut, so the tap must go on refusing the session for a while.
		time.AfterFunc(pollGap, func() { x.tap.longPolls.byID.Delete(key) })
	})
	return nil
}

// peek returns a decoded copy of the start of a body, and leaves the body as it was.
func peek(body *io.ReadCloser, header http.Header) []byte {
	start, err := io.ReadAll(io.LimitReader(*body, maxPollBytes))
	again := io.Reader(bytes.NewReader(start))
	// A request's body must not be read once it is whole: the server may have closed it by then.
	if err != nil || len(start) == maxPollBytes {
		again = io.MultiReader(again, *body) // which repeats any error
	}
	*body = struct {
		io.Reader
		io.Closer
	}{again, *body}
	var decoded limitedBuffer
	decoder := coding.NewDecoder(strings.ToLower(header.Get("Content-Encoding")), &decoded)
	if decoder == nil {
		return start
	}
	decoder.Feed(start)
	decoder.Stop()
	return decoded.bytes
}

type limitedBuffer struct{ bytes []byte }

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.bytes = append(b.bytes, p...); len(b.bytes) > maxPollBytes {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

// serve takes a later request of the session on its way up, and returns what to call when it is over.
func (l *longPoll) serve(x *exchange) (done func()) {
	stop := context.AfterFunc(l.stream.Context(), func() {
		if l.stream.Cut() != "" {
			x.hangUp(false)
		}
	})
	if l.stream.Pass(); l.stream.Cut() != "" {
		fault.Abort(x.request)
	}
	if x.request.Method == http.MethodPost {
		l.follow(peek(&x.request.Body, x.request.Header), follow.Client, observe.Left)
	}
	l.wait(+1)
	return func() {
		stop()
		l.wait(-1)
	}
}

func (l *longPoll) wait(change int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting += change; l.waiting == 0 && !l.finished {
		l.idle.Reset(pollGap)
	} else {
		l.idle.Stop()
	}
}

func (l *longPoll) answered(x *exchange, response *http.Response) {
	switch {
	case response.StatusCode == http.StatusBadRequest, response.StatusCode == http.StatusNotFound:
		l.mu.Lock()
		l.refusedWith = response.StatusCode
		l.mu.Unlock()
		fallthrough
	case response.StatusCode != http.StatusOK:
		l.close(observe.Closed)
	case x.request.Method == http.MethodGet:
		payload := peek(&response.Body, response.Header)
		if l.stream.Pass(); l.stream.Cut() != "" {
			fault.Abort(x.request)
		}
		l.follow(payload, follow.Server, observe.Closed)
	}
}

// failed takes a request that got no answer. Either side ends a session over that.
func (l *longPoll) failed(x *exchange) {
	switch {
	case x.request.Context().Err() == nil:
		l.close(observe.Reset)
	case l.stream.Held():
		l.close(observe.Silent)
	default:
		l.close(observe.Left)
	}
	fault.Abort(x.request)
}

// follow reads one side's packets. A close packet among them ends the stream in the way given.
func (l *longPoll) follow(payload []byte, from follow.Side, ending observe.Outcome) {
	closes := false
	l.mu.Lock()
	if !l.finished {
		closes = l.follower.Poll(from, payload)
		if l.settle(); ending == observe.Closed {
			l.sent()
		}
	}
	l.mu.Unlock()
	if closes {
		l.close(ending)
	}
}

func (l *longPoll) close(how observe.Outcome) {
	l.release.Do(func() {
		l.mu.Lock()
		l.how = how
		l.idle.Stop()
		l.mu.Unlock()
		l.report()
		l.stream.Release()
	})
}

// handOver makes a WebSocket the session's stream. Its client has stopped polling by now.
func (l *longPoll) handOver(to *relay) {
	to.mu.Lock()
	l.mu.Lock()
	if !l.finished {
		l.finished = true
		to.client, to.cursor, to.opened, to.joining = l.client, l.cursor, l.opened, l.joining
		to.follower.Continue(l.follower)
		if to.client != nil {
			l.tap.roster.moved(to.client, to)
		}
	}
	l.mu.Unlock()
	to.mu.Unlock()
	l.close("")
}

// A long poll's bytes pass through its requests, and take no remedy.
func (*longPoll) carry([]byte) error { return nil }
func (*longPoll) heartbeat() error   { return nil }

func (l *longPoll) end(event *observe.ClientEvent) {
	if l.stream.Cut() == "" && l.how != "" {
		event.Outcome = l.how
		if l.how == observe.Closed && l.refusedWith != 0 {
			event.Status, event.Reason = l.refusedWith, observe.ReasonSessionRefused
		}
	}
}
