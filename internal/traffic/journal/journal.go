// Package journal is a probe's memory: the state of its clients and their latest events, read
// incrementally through GET /v1/clients. The fleet and the tap each keep one.
package journal

import (
	"container/list"
	"crypto/rand"
	"sync"
	"time"

	"stormwatch/model/observe"
)

const blockSize = 512

// Journal is safe for concurrent use.
type Journal struct {
	kind     observe.ProbeKind
	epoch    string
	start    time.Time
	capacity uint64

	mu    sync.Mutex
	state observe.ProbeState
	// clients holds *Entry by time of last change, so that a read visits only those that changed.
	clients list.List
	changes uint64
	// blocks make up a ring of events, which so grows without being copied. recorded counts all that were
	// ever put in it.
	blocks   []*[blockSize]observe.ClientEvent
	recorded uint64

	streams, accepted, shed            int64
	pending, attempts, abandoned, left int64
}

// Entry is one client's place in a journal. The zero Entry is added by its first update.
type Entry struct {
	report  observe.ClientReport
	change  uint64
	element *list.Element
}

// New returns a journal that keeps the latest capacity events for readers that fall behind.
func New(kind observe.ProbeKind, capacity int) *Journal {
	return &Journal{kind: kind, epoch: rand.Text()[:12], start: time.Now(), capacity: uint64(max(capacity, 1))}
}

// Offset puts t on the probe's clock. Offsets start at 1, because 0 means "none".
func (j *Journal) Offset(t time.Time) observe.Millis { return observe.ToMillis(t.Sub(j.start)) + 1 }

// SetState replaces what the probe says about itself.
func (j *Journal) SetState(state observe.ProbeState) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.state = state
}

// Update stores a client's state together with the events that led to it, so that no reader sees one
// without the other.
func (j *Journal) Update(e *Entry, report observe.ClientReport, events ...observe.ClientEvent) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, event := range events {
		event.Client = report.ID
		j.record(event)
	}
	j.pending += pendingIn(report) - pendingIn(e.report)
	switch {
	case e.element == nil:
		e.element = j.clients.PushBack(e)
	case e.report == report:
		return
	default:
		j.clients.MoveToBack(e.element)
	}
	j.changes++
	e.report, e.change = report, j.changes
}

func pendingIn(report observe.ClientReport) int64 { return min(int64(report.PendingSince), 1) }

// Forget removes a client that has no open stream, and tells readers so.
func (j *Journal) Forget(e *Entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if e.element == nil {
		return
	}
	j.clients.Remove(e.element)
	j.pending -= pendingIn(e.report)
	j.record(observe.ClientEvent{Kind: observe.EventForget, Client: e.report.ID, At: j.Offset(time.Now())})
	*e = Entry{}
}

func (j *Journal) record(event observe.ClientEvent) {
	if event.Kind == observe.EventAttempt && event.Outcome != observe.Local {
		j.attempts++
	}
	switch {
	case event.Abandoned:
		j.abandoned++
	case event.Kind == observe.EventEnd && event.Outcome == observe.Left:
		j.streams--
		j.left++
	case event.Kind == observe.EventEnd:
		j.streams--
	case event.Kind == observe.EventAttempt && event.Outcome == observe.Accepted:
		j.streams++
		j.accepted++
	case event.Kind == observe.EventAttempt && event.Outcome == observe.Shed:
		j.shed++
	}
	if j.recorded < j.capacity && j.recorded%blockSize == 0 {
		j.blocks = append(j.blocks, new([blockSize]observe.ClientEvent))
	}
	*j.event(j.recorded) = event
	j.recorded++
}

func (j *Journal) event(number uint64) *observe.ClientEvent {
	place := number % j.capacity
	return &j.blocks[place/blockSize][place%blockSize]
}
