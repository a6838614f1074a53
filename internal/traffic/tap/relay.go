package tap

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/traffic/fault"
	"stormwatch/internal/traffic/follow"
	"stormwatch/model/observe"
)

// framing is what a relay needs to know about SSE or WebSocket. It is called with the relay locked.
type framing interface {
	// carry sends the upstream's bytes to the client, with any remedy that is due.
	carry(chunk []byte) error
	// heartbeat sends one, unless that would split an event.
	heartbeat() error
	// end reports what only the framing knows about how the stream ended.
	end(event *observe.ClientEvent)
}

// relay carries one accepted stream to its client, and reports on it.
type relay struct {
	*exchange
	framing framing
	status  int
	// coding is the stream's content coding, and sharedIDs the upstream's word that its ids are versions.
	coding    string
	sharedIDs bool

	// mu orders the upstream's bytes, heartbeats and the end.
	mu sync.Mutex
	// client is nil until the attempt has been reported.
	client *client
	// follower is nil for SSE.
	follower *follow.Follower
	joining  joining
	cursor   string
	opened   time.Time
	pauses
	// hasContent is set once the upstream has sent a byte that the client can decode.
	hasContent bool
	heartbeats *time.Timer
	// upstreamEnd is the error that ended the upstream's side first, if it did.
	upstreamEnd error
	// clientGone is set when the client's side failed first.
	clientGone bool
	finished   bool
}

func newRelay(x *exchange, response *http.Response) *relay {
	x.own(x.dialled)
	x.stream.Open()
	now := time.Now()
	x.relay = &relay{
		exchange: x, status: response.StatusCode, cursor: cursorOf(x.request), opened: now, pauses: pauses{lastByte: now},
		sharedIDs: strings.EqualFold(response.Header.Get(flagset.HeaderIDs), flagset.SharedIDs),
	}
	return x.relay
}

// hear notes content from the upstream.
func (r *relay) hear() {
	if !r.hasContent && r.client != nil {
		r.tap.roster.heard(r.client)
	}
	r.hasContent = true
}

// accept reports the attempt as accepted, once.
func (r *relay) accept() {
	if r.client == nil {
		r.client = r.record(observe.ClientEvent{Outcome: observe.Accepted, Status: r.status}, "")
	}
}

// deliver reports an id that has been written to the client.
func (r *relay) deliver(id string) {
	if id = shortCursor(id); id != r.cursor {
		r.cursor = id
		if r.tap.config.VersionPath == "" {
			r.tap.roster.delivered(r.client, id)
		}
	}
}

// forward waits out any blackhole and carries the upstream's bytes. After a cut it discards them, and
// the next read ends the stream.
func (r *relay) forward(chunk []byte) (int, error) {
	if !r.stream.Pass() {
		return len(chunk), nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished {
		return 0, io.ErrClosedPipe
	}
	if err := r.framing.carry(chunk); err != nil {
		r.clientGone = true
		return 0, err
	}
	return len(chunk), nil
}

// sent notes that the client got bytes.
func (r *relay) sent() {
	r.note(time.Now())
	r.stream.Touch()
}

// upstreamEnded holds the end back during a blackhole, like any other byte.
func (r *relay) upstreamEnded(err error) {
	if r.stream.Pass() && r.request.Context().Err() == nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.upstreamEnd = err
	}
}

func (r *relay) startHeartbeats() {
	every := r.tap.config.Heartbeat
	if every == 0 {
		return
	}
	r.heartbeats = time.AfterFunc(every, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.finished || r.stream.Context().Err() != nil {
			return
		}
		wait := every - time.Since(r.lastByte)
		if wait <= 0 {
			if wait = every; !r.stream.Held() && r.framing.heartbeat() != nil {
				return
			}
		}
		r.heartbeats.Reset(wait)
	})
}

// report records the end of the stream, once, and returns whether the client is owed a reset or, for
// an upstream that stopped mid-response, a connection closed mid-response.
func (r *relay) report() (reset, truncate bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.finished {
		return false, false
	}
	r.finished = true
	if r.heartbeats != nil {
		r.heartbeats.Stop()
	}
	if r.follower != nil {
		r.follower.Stop()
	}
	event := r.endEvent("")
	switch cut := r.stream.Cut(); {
	case cut == observe.DropReset:
		event.Outcome, reset = observe.Reset, true
	case cut == observe.DropClose:
		event.Outcome = observe.Closed
	case r.upstreamEnd == nil && (r.stream.Held() || (r.coding != "" && !r.hasContent)):
		event.Outcome = observe.Silent
	case r.upstreamEnd == nil || r.clientGone:
		event.Outcome = observe.Left
	case errors.Is(r.upstreamEnd, io.EOF):
		event.Outcome = observe.Closed
	default:
		event.Outcome, reset, truncate = observe.Reset, fault.IsReset(r.upstreamEnd), true
	}
	r.framing.end(&event)
	switch {
	case event.Outcome == observe.Shed:
		r.record(observe.ClientEvent{Outcome: observe.Shed, Status: r.status, RetryHint: event.RetryHint}, "shed with retry:")
	case event.Reason != "" && r.client == nil && !r.joining.refused:
		r.record(observe.ClientEvent{Outcome: observe.Rejected, Status: event.Status, Reason: event.Reason}, describe(event.Status)+": "+event.Reason)
	case event.Reason != "" && r.client != nil:
		r.tap.roster.ended(r.client, r, event, describe(event.Status)+": "+event.Reason)
	case r.follower != nil && r.client == nil:
		r.endUnjoined(event.Outcome)
	default:
		r.accept()
		r.tap.roster.ended(r.client, r, event, endings[event.Outcome])
	}
	if r.upstreamEnd == nil && r.stream.Cut() == "" {
		r.hangUp(fault.WasReset(r.request))
	}
	r.stream.Leave()
	return reset, truncate
}

func (r *relay) endEvent(outcome observe.Outcome) observe.ClientEvent {
	now := time.Now()
	idle := now.Sub(r.lastByte)
	return observe.ClientEvent{
		Outcome: outcome, Cursor: r.cursor, Lifetime: observe.ToMillis(now.Sub(r.opened)),
		Silence: observe.ToMillis(max(r.longest, idle)), Idle: observe.ToMillis(idle),
	}
}

var endings = map[observe.Outcome]string{
	observe.Reset: "stream reset", observe.Closed: "stream closed", observe.Left: "hung up", observe.Silent: "hung up on a silent stream",
}

func (r *relay) finish() {
	switch reset, truncate := r.report(); {
	case reset:
		fault.Abort(r.request)
	case truncate:
		panic(http.ErrAbortHandler)
	}
}
