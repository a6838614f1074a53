package tap

import (
	"cmp"
	"io"
	"net/http"
	"strings"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/coding"
	"stormwatch/internal/protocol/sse"
	"stormwatch/model/observe"
)

// shedWindow is how long a 200 with no content yet may still turn out to be a shed with retry:.
const shedWindow = 500 * time.Millisecond

// maxCoding bounds the name of a coding that the tap does not know.
const maxCoding = 20

const byteOrderMark = "\xef\xbb\xbf"

var sseHeartbeat = sse.AppendComment(nil, "heartbeat")

// events is the framing of SSE.
type events struct {
	*relay
	response *http.ResponseController
	// parser reads what the client is sent, but for the tap's heartbeats.
	parser protocol.EventStream
	// decoder is nil unless the stream is compressed.
	decoder *coding.Decoder
	// opaque is set for a stream that the tap cannot read, and fixed for one that has no room for a remedy.
	opaque, fixed bool
	undecided     *time.Timer
	// version is the latest that the config's path has found, until it is reported.
	version string

	// hint is the retry: that the client is to keep, whatever the upstream says.
	hint time.Duration
	// injected is set once the tap has written, after which a byte order mark would no longer come first.
	injected bool
	// mark counts the bytes of a leading byte order mark so far, and is its length once none can come.
	mark int
}

func relayEvents(x *exchange, response *http.Response) {
	e := &events{
		relay: newRelay(x, response), response: http.NewResponseController(x.ResponseWriter),
		parser: protocol.EventStream{Parser: sse.Parser{SkipData: x.tap.config.VersionPath == ""}},
	}
	if name := strings.ToLower(response.Header.Get("Content-Encoding")); name != "" && name != "identity" {
		e.coding, e.decoder = name[:min(len(name), maxCoding)], coding.NewDecoder(name, parserInput{e})
		e.opaque = e.decoder == nil
	}
	e.framing, e.fixed = e, e.coding != "" || response.ContentLength >= 0
	response.Body = &eventBody{response.Body, e.relay, response.ContentLength}
	if response.ContentLength == 0 {
		e.upstreamEnd = io.EOF
	}
	x.events = e
}

// begin sends the headers and starts the remedies.
func (e *events) begin(status int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ResponseWriter.WriteHeader(status)
	e.undecided = time.AfterFunc(shedWindow, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if !e.finished {
			e.accept()
			_ = e.restoreHint()
		}
	})
	if !e.fixed {
		e.hint = e.tap.config.Hint()
		e.startHeartbeats()
	}
	_ = e.restoreHint() // a client that has gone ends the request's context
	_ = e.response.Flush()
}

func (e *events) carry(chunk []byte) error {
	chunk = e.withoutMark(chunk)
	if e.decoder == nil {
		e.hear()
		e.read(chunk)
	} else if !e.decoder.Feed(chunk) {
		e.hear() // bytes that do not decode are not silence
	}
	if e.client == nil && (e.opaque || e.parser.HasContent()) {
		e.undecided.Stop()
		e.accept()
	}
	// Until there is content this may be a shed, whose retry: is the server's to choose.
	if err := e.write(chunk); err != nil || e.client == nil {
		return err
	}
	if id, ok := e.parser.LastID(); ok {
		e.deliver(id)
	}
	if e.version != "" {
		e.tap.roster.delivered(e.client, shortCursor(e.version))
		e.version = ""
	}
	return e.restoreHint()
}

func (e *events) read(chunk []byte) {
	note := func(event sse.Event) {
		e.version = cmp.Or(protocol.Event{Type: event.Type, Data: event.Data}.Version(e.tap.config.VersionPath), e.version)
	}
	if !e.opaque && e.parser.Feed(chunk, note) != nil {
		e.opaque = true
	}
}

// parserInput takes what a decoder has made of the stream.
type parserInput struct{ events *events }

func (p parserInput) Write(decoded []byte) (int, error) {
	p.events.hear()
	p.events.read(decoded)
	return len(decoded), nil
}

// withoutMark drops a leading byte order mark that a remedy has got in front of.
func (e *events) withoutMark(chunk []byte) []byte {
	for e.injected && e.mark < len(byteOrderMark) && len(chunk) > 0 && chunk[0] == byteOrderMark[e.mark] {
		e.mark, chunk = e.mark+1, chunk[1:]
	}
	if len(chunk) > 0 {
		e.mark = len(byteOrderMark)
	}
	return chunk
}

// restoreHint sends the tap's retry: unless it is in force, or an event is half sent.
func (e *events) restoreHint() error {
	if inForce, _ := e.parser.Retry(); e.hint == 0 || inForce == e.hint || !e.atBoundary() {
		return nil
	}
	field := sse.AppendRetry(nil, e.hint)
	e.read(field)
	e.injected = true
	return e.write(field)
}

func (e *events) heartbeat() error {
	if !e.atBoundary() {
		return nil
	}
	e.injected = true
	return e.write(sseHeartbeat)
}

func (e *events) atBoundary() bool { return !e.opaque && e.parser.AtBoundary() }

func (e *events) write(chunk []byte) error {
	if _, err := e.ResponseWriter.Write(chunk); err != nil {
		return err
	}
	e.sent()
	return e.response.Flush()
}

func (e *events) end(event *observe.ClientEvent) {
	e.undecided.Stop()
	if e.decoder != nil {
		e.decoder.Stop()
	}
	wait, shed := e.parser.Shed()
	event.RetryHint = observe.ToMillis(wait)
	if e.client == nil && shed && event.Outcome == observe.Closed && e.upstreamEnd != nil {
		event.Outcome = observe.Shed
	}
}

// eventBody shows ReverseProxy a clean end however the stream ended, and leaves the manner to the relay.
type eventBody struct {
	io.ReadCloser
	relay *relay
	// left is what remains of a stated length, and negative with none.
	left int64
}

func (b *eventBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.relay.own(nil) // after a clean end the connection is back in the pool
	}
	if b.left -= int64(n); b.left == 0 {
		b.relay.upstreamEnded(io.EOF) // a client that has it all may hang up before the next read
	}
	if err == nil || n > 0 {
		return n, nil // the next read repeats the error, once these bytes are through
	}
	b.relay.upstreamEnded(err)
	return 0, io.EOF
}

// WriteHeader, Write and FlushError send an event stream through its relay, and anything else straight on.
func (x *exchange) WriteHeader(status int) {
	if x.events != nil {
		x.events.begin(status)
		return
	}
	if _, typed := x.Header()["Content-Type"]; !typed && status >= http.StatusOK {
		x.Header()["Content-Type"] = nil // or net/http would guess one
	}
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(p []byte) (int, error) {
	if x.events != nil {
		return x.events.forward(p)
	}
	return x.ResponseWriter.Write(p)
}

func (x *exchange) FlushError() error {
	if x.events != nil {
		return nil // the relay flushes each write itself
	}
	return http.NewResponseController(x.ResponseWriter).Flush()
}
