package tap

import (
	"cmp"
	"sync"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

// follower reads a real client's conversation with its server, as the protocol.Client of a session that
// only follows. It notes what it hears, and the relay reports that under its own lock: the client's side
// must not wait for a relay that is stuck writing to the same client.
type follower struct {
	versionPath string

	mu sync.Mutex
	// protocol and session are nil until one is known.
	protocol *protocol.Protocol
	session  protocol.Session
	heard    heard
	// afterGrace runs when a subscription has gone unrefused for long enough.
	afterGrace func()
	grace      *time.Timer
}

// heard is what a follower has learnt since the relay last looked.
type heard struct {
	live    bool
	refusal *protocol.Refusal
	// unreadable says why no more will be heard.
	unreadable                 error
	cursor, presented, version string
}

func (f *follower) begin(p *protocol.Protocol) {
	f.protocol, f.session = p, p.New(nil, nil)
}

// take returns what has been heard, and forgets it.
func (f *follower) take() (news heard) {
	f.mu.Lock()
	defer f.mu.Unlock()
	news, f.heard = f.heard, heard{}
	return news
}

func (f *follower) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopGrace()
}

func (f *follower) stopGrace() {
	if f.grace != nil {
		f.grace.Stop()
		f.grace = nil
	}
}

func (f *follower) Live() { f.heard.live = f.heard.live || f.heard.refusal == nil }

func (f *follower) Joined() {
	if f.grace != nil || f.afterGrace == nil {
		return
	}
	f.grace = time.AfterFunc(protocol.JoinGrace, func() {
		f.mu.Lock()
		if f.grace != nil {
			f.Live()
		}
		f.mu.Unlock()
		f.afterGrace()
	})
}

func (f *follower) Refused(r protocol.Refusal) {
	if f.stopGrace(); f.heard.refusal == nil {
		r.Reason = protocol.Redact(r.Reason)
		f.heard.refusal = &r
	}
}

func (f *follower) Event(e protocol.Event) {
	f.heard.version = cmp.Or(e.Version(f.versionPath), f.heard.version)
}

func (f *follower) Cursor(cursor string)        { f.heard.cursor = shortCursor(cursor) }
func (f *follower) Presented(cursor string)     { f.heard.presented = shortCursor(cursor) }
func (*follower) Send([]byte)                   {}
func (*follower) Heartbeats(_, _ time.Duration) {}

// joining is a relay's account of a client that must subscribe before it has a stream.
type joining struct {
	// attempt is nil on a socket that only probes an upgrade, and is not reported.
	attempt *attempt
	// refused is set while the latest attempt on this socket has been reported as no stream.
	refused bool
	// presented and version wait for the attempt to be reported.
	presented, version string
}

// settle reports what the follower has heard. The relay must be locked.
func (r *relay) settle() {
	news, j := r.follower.take(), &r.joining
	if r.finished || j.attempt == nil {
		return
	}
	j.presented, j.version, r.cursor = cmp.Or(news.presented, j.presented), cmp.Or(news.version, j.version), cmp.Or(news.cursor, r.cursor, news.presented)
	if news.live && r.client == nil {
		if j.refused { // it has tried again on the same socket
			j.attempt, j.refused, r.opened = &attempt{requester: j.attempt.requester, start: time.Now()}, false, time.Now()
		}
		r.client = r.recordJoin(observe.ClientEvent{Outcome: observe.Accepted}, "")
	}
	if r.client != nil && j.version != "" {
		r.tap.roster.delivered(r.client, shortCursor(j.version))
		j.version = ""
	}
	if news.unreadable != nil && r.client == nil && news.refusal == nil {
		news.refusal = &protocol.Refusal{Outcome: observe.Closed, Reason: "the tap cannot follow this client: " + news.unreadable.Error()}
	}
	switch refusal := news.refusal; {
	case refusal == nil || j.refused:
	case r.client != nil:
		r.tap.roster.ended(r.client, r, r.endEvent(observe.Closed), refusal.Reason)
		r.client, j.refused = nil, true
	case refusal.Outcome == observe.Closed:
		r.refuseJoin(observe.ClientEvent{Outcome: observe.Failed}, "not subscribed: "+refusal.Reason)
	default:
		r.refuseJoin(observe.ClientEvent{Outcome: refusal.Outcome, Reason: refusal.Reason}, refusal.Reason)
	}
}

func (r *relay) recordJoin(event observe.ClientEvent, problem string) *client {
	event.Status, event.Cursor = r.status, r.joining.presented
	return r.tap.roster.attempted(r.joining.attempt, event, problem, r)
}

func (r *relay) refuseJoin(event observe.ClientEvent, problem string) {
	r.recordJoin(event, problem)
	r.joining.refused = true
}

// endUnjoined reports the end of a socket whose client has no stream on it.
func (r *relay) endUnjoined(how observe.Outcome) {
	if r.joining.attempt != nil && !r.joining.refused {
		gaveUp := how == observe.Left || how == observe.Silent
		r.refuseJoin(observe.ClientEvent{Outcome: observe.Failed, Abandoned: gaveUp}, "not subscribed: "+endings[how])
	}
}
