package fleet

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/journal"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// client is one test client. A timer wakes it to make a request, a goroutine holds
// its stream, and each hands over to the next. So a waiting client has no stack, and a streaming one
// does not keep the deep stack that connecting needs. Only the current runner touches the plain fields.
type client struct {
	fleet  *Fleet
	cohort *cohort
	id     string
	// number counts through the whole fleet.
	number int

	entry     journal.Entry
	transport observe.Transport
	attempts  int
	lastError string
	held
	retry policy.State
	// next is the step that the timer is set for.
	next policy.Decision
	rng  policy.RNG

	// open is the stream that a drop can cut.
	open atomic.Pointer[socket]
	// gaveUp is set while the client has no runner. Whoever clears it may start the client again.
	gaveUp atomic.Bool

	mu      sync.Mutex
	stopped bool
	timer   *time.Timer
	// socket is the connection in use, for a stream or not.
	socket *socket
}

func newClient(f *Fleet, group *cohort, id string, number int, seed uint64) *client {
	c := &client{fleet: f, cohort: group, id: id, number: number, rng: policy.NewRNG(seed, number)}
	c.retry = policy.NewState(&c.rng, f.poll != nil)
	c.cursor = f.config.Header.Get(headerCursor)
	c.report(observe.Waiting)
	return c
}

func (c *client) profile() *policy.Profile { return c.cohort.current.Load() }

// decide asks the policy what follows an event, and does it.
func (c *client) decide(e policy.Event, now time.Duration, events ...observe.ClientEvent) {
	c.follow(c.profile().Next(&c.retry, e, now, &c.rng), events...)
}

// follow reports events, and hands the client to its timer until the next step.
func (c *client) follow(next policy.Decision, events ...observe.ClientEvent) {
	if next.DropCursor {
		c.cursor = ""
	}
	if next.OutOfAttempts {
		c.lastError = fmt.Sprintf("%s; gave up after %s", c.lastError, model.CountOf(c.retry.Retries(), "more attempt"))
	}
	if c.next = next; next.Step == policy.GiveUp {
		c.giveUp(events...)
		return
	}
	c.report(c.retry.Transport(), events...)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	c.fleet.busy.Add(1)
	if c.timer == nil {
		c.timer = time.AfterFunc(next.At-c.fleet.now(), c.wake)
	} else {
		c.timer.Reset(next.At - c.fleet.now())
	}
}

func (c *client) wake() {
	defer c.fleet.busy.Done()
	switch c.next.Step {
	case policy.Poll:
		c.poll()
	case policy.AskForRoom:
		c.askForRoom()
	default:
		c.attempt()
	}
}

// giveUp reports events and leaves the client without a runner.
func (c *client) giveUp(events ...observe.ClientEvent) {
	c.report(observe.Gone, events...)
	c.gaveUp.Store(true)
}

// stop ends the client from outside.
func (c *client) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	if c.timer != nil && c.timer.Stop() {
		c.fleet.busy.Done()
	}
	if c.socket != nil {
		c.socket.cut(observe.Left)
	}
}

// use makes w the connection that stop will cut; nil is none.
func (c *client) use(w *socket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket = w; c.stopped && w != nil {
		w.cut(observe.Left)
	}
}

// report puts the client's state in the journal, with the events that led to it.
func (c *client) report(transport observe.Transport, events ...observe.ClientEvent) {
	f := c.fleet
	report := observe.ClientReport{
		ID: c.id, Cohort: c.cohort.Name, Transport: transport,
		Version: c.version, Hash: c.hash(), Attempts: c.attempts, LastError: c.lastError,
	}
	if (transport == observe.Waiting || transport == observe.Polling) && c.retry.Due != 0 {
		report.NextRetry = f.offset(c.retry.Due)
	}
	f.metrics.count(c.cohort.Name, c.transport, transport, events)
	if transport != c.transport || len(events) > 0 {
		f.statusCounts.note(c.transport, transport, c.lastError)
	}
	c.transport = transport
	f.journal.Update(&c.entry, report, events...)
	if c.attempts == 1 && len(events) > 0 && events[0].Kind == observe.EventAttempt && f.unanswered.Add(-1) == 0 {
		f.journal.SetState(observe.ProbeState{})
	}
}
