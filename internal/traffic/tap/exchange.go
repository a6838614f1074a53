package tap

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"path/filepath"
	"sync"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/traffic/fault"
	"stormwatch/model/observe"
)

var quiet = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)

// errAnswered makes ReverseProxy give up on a response that the tap has replaced with its own.
var errAnswered = errors.New("answered by the tap")

// exchange is one request on its way through the tap, and the ResponseWriter that ReverseProxy is given.
type exchange struct {
	http.ResponseWriter
	tap     *Tap
	request *http.Request
	// attempt has the start and the requester of a poll too.
	attempt

	// isAttempt is set for a request for a stream, and poll for one on the poll path.
	isAttempt, poll bool
	// stream is the slot of an attempt that was admitted, and relay carries it once the upstream has accepted.
	stream *fault.Stream
	relay  *relay
	// One of these is the relay's framing.
	events *events
	frames *frames
	// opensLongPoll is set for the handshake of one, and detached once that has taken the stream over.
	opensLongPoll, detached bool
	// longPoll is the session that a later request, or an upgrade, belongs to.
	longPoll *longPoll

	cancel context.CancelFunc
	// dialled is the upstream connection. It is also socket while a stream has it to itself.
	dialled  net.Conn
	socketMu sync.Mutex
	socket   net.Conn
}

func (t *Tap) proxy(w http.ResponseWriter, r *http.Request) {
	// The upstream request outlives the client's by a moment, so that hangUp can choose how it ends.
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.Context()))
	defer cancel()
	x := &exchange{ResponseWriter: w, tap: t, request: r, attempt: attempt{start: time.Now()}, cancel: cancel}
	defer context.AfterFunc(r.Context(), func() { x.hangUp(fault.WasReset(r)) })()
	defer x.finish()

	if session, polling, ok := protocol.EngineIORequest(r.URL); ok && r.Method != http.MethodOptions && t.protocolOf(r, "") == protocol.SocketIO {
		x.longPoll, x.opensLongPoll = t.longPolls.find(session), polling && session == ""
	}
	if x.longPoll != nil && !wantsWebSocket(r) {
		defer x.longPoll.serve(x)()
	}
	out := r.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { x.dialled = info.Conn },
	}))
	switch {
	case x.longPoll != nil:
		// An upgrade is no new attempt, and faults apply to it. A client that is refused one stays on long-polling.
		if wantsWebSocket(r) && !x.admit() {
			return
		}
	case x.opensLongPoll || wantsWebSocket(r) || t.routes.wantsSSE(r):
		if !x.admit() {
			return
		}
		defer func() {
			if !x.detached {
				t.roster.dismiss(&x.attempt)
			}
		}()
		defer time.AfterFunc(pendingAfter, func() { t.roster.pend(&x.attempt) }).Stop()
		if t.config.addsBytes() {
			out.Header = r.Header.Clone()
			out.Header.Del("Accept-Encoding")
		}
	case t.config.PollPath != "" && r.URL.Path == t.config.PollPath && r.Method != http.MethodOptions:
		x.poll = true
		x.requester, _ = t.roster.identify(r)
	}
	proxy := httputil.ReverseProxy{
		Rewrite: t.upstream.rewrite, Transport: t.upstream.transport, BufferPool: t.upstream, FlushInterval: -1,
		ModifyResponse: x.answered, ErrorHandler: x.failed, ErrorLog: quiet,
	}
	proxy.ServeHTTP(x, out)
}

// admit makes the request an attempt, and answers it if a fault refuses it.
func (x *exchange) admit() bool {
	var unique bool
	x.isAttempt = true
	x.requester, unique = x.tap.roster.identify(x.request)
	request := x.request
	if x.opensLongPoll || wantsWebSocket(request) {
		if p := x.tap.protocolOf(request, request.Header.Get("Sec-WebSocket-Protocol")); p != nil {
			x.protocol = filepath.Base(p.Name)
		}
	}
	if x.opensLongPoll {
		request = request.WithContext(context.Background()) // the stream is tied to no one request or socket
	}
	arrival := fault.Arrival{Cohort: x.cohort, Uncapped: x.longPoll != nil}
	if unique {
		arrival.Client = x.id
	}
	stream, refusal := x.tap.streams.Admit(request, arrival)
	if refusal != nil {
		x.refuse(x.tap.config.Answer(refusal, x.isSSE()), refusal.Reason == policy.ReasonCap)
		return false
	}
	x.stream = stream
	context.AfterFunc(stream.Context(), func() {
		if mode := stream.Cut(); mode != "" {
			x.hangUp(mode == observe.DropReset)
		}
	})
	return true
}

func (x *exchange) isSSE() bool { return !wantsWebSocket(x.request) && !x.opensLongPoll }

func (x *exchange) own(socket net.Conn) {
	x.socketMu.Lock()
	defer x.socketMu.Unlock()
	x.socket = socket
}

// hangUp ends the upstream's side in the manner that the client's ended.
func (x *exchange) hangUp(reset bool) {
	x.socketMu.Lock()
	defer x.socketMu.Unlock()
	if reset && x.socket != nil {
		fault.Reset(x.socket)
	}
	x.cancel()
}

// answered is ReverseProxy's ModifyResponse.
func (x *exchange) answered(response *http.Response) error {
	streaming := isEventStream(response)
	if streaming && !x.isAttempt {
		x.tap.routes.learn(x.request)
		if !x.admit() {
			return errAnswered
		}
	}
	switch {
	case streaming:
		relayEvents(x, response)
	case x.isAttempt && response.StatusCode == http.StatusSwitchingProtocols:
		relayFrames(x, response)
	case x.opensLongPoll && response.StatusCode == http.StatusOK:
		return x.openLongPoll(response)
	case x.isAttempt:
		return x.refusedUpstream(response)
	case x.longPoll != nil:
		x.longPoll.answered(x, response)
	case x.poll:
		event := x.eventFor(response)
		event.Cursor = cursorOf(x.request)
		x.tap.roster.polled(x.requester, x.start, event)
	}
	return nil
}

// finish ends the client's side. It also runs when ReverseProxy panics to abort a response.
func (x *exchange) finish() {
	if x.stream == nil || x.detached {
		return
	}
	defer x.stream.Release()
	if x.relay != nil {
		x.relay.finish()
	}
}

// Unwrap lets http.ResponseController reach the connection.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }
