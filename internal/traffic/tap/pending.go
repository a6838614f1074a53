package tap

import (
	"slices"
	"time"

	"stormwatch/model/observe"
)

// pendingAfter spares the journal the attempts that are answered at once.
const pendingAfter = time.Second

// attempt is a request for a stream.
type attempt struct {
	requester
	start time.Time
	// settled is set once it is no longer pending. opened is set once its socket or session is open, and only
	// a subscription is awaited. The roster's lock guards both.
	settled, opened bool
}

// pend reports an attempt that still has no answer. Its client has come back, so it cannot be gone.
func (r *roster) pend(a *attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a.settled {
		return
	}
	c := r.enrol(a.requester)
	r.returned(c, a.start)
	c.pending = append(c.pending, a)
	if c.streams == 0 {
		r.markAway(c, c.report.Transport == observe.Polling)
	}
	r.update(c)
}

// open notes that an attempt has its socket or session.
func (r *roster) open(a *attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a.opened = true
	if c := r.clients[a.id]; c != nil && slices.Contains(c.pending, a) {
		r.update(c)
	}
}

// dismiss ends the wait of an attempt that may have had no outcome, such as one that was redirected.
func (r *roster) dismiss(a *attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.clients[a.id]; c != nil && c.settle(a) {
		r.update(c)
	}
	a.settled = true
}

// settle reports whether the attempt had been pending.
func (c *client) settle(a *attempt) bool {
	before := len(c.pending)
	a.settled, c.pending = true, slices.DeleteFunc(c.pending, func(other *attempt) bool { return other == a })
	return len(c.pending) < before
}
