package tap

import (
	"cmp"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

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
	news, j := r.follower.Take(), &r.joining
	if r.finished || j.attempt == nil {
		return
	}
	presented := shortCursor(news.Presented)
	j.presented, j.version, r.cursor = cmp.Or(presented, j.presented), cmp.Or(news.Version, j.version), cmp.Or(shortCursor(news.Cursor), r.cursor, presented)
	if news.Live && r.client == nil {
		if j.refused { // it has tried again on the same socket
			j.attempt, j.refused, r.opened = &attempt{requester: j.attempt.requester, start: time.Now()}, false, time.Now()
		}
		r.client = r.recordJoin(observe.ClientEvent{Outcome: observe.Accepted}, "")
	}
	if r.client != nil && j.version != "" {
		r.tap.roster.delivered(r.client, shortCursor(j.version))
		j.version = ""
	}
	if news.Unreadable != nil && r.client == nil && news.Refusal == nil {
		news.Refusal = &protocol.Refusal{Outcome: observe.Closed, Reason: "the tap cannot follow this client: " + news.Unreadable.Error()}
	}
	switch refusal := news.Refusal; {
	case refusal == nil || j.refused:
	case r.client != nil:
		r.endStream(refusal.Reason)
	case refusal.Outcome == observe.Closed:
		r.refuseJoin(observe.ClientEvent{Outcome: observe.Failed}, "not subscribed: "+refusal.Reason)
	default:
		r.refuseJoin(observe.ClientEvent{Outcome: refusal.Outcome, Reason: refusal.Reason}, refusal.Reason)
	}
}

// endStream reports that the server has ended a stream whose socket is still open.
func (r *relay) endStream(reason string) {
	r.tap.roster.ended(r.client, r, r.endEvent(observe.Closed), reason)
	r.client, r.joining.refused = nil, true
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
