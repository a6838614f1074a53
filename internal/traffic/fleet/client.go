package fleet

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"stormwatch/internal/traffic/journal"
	"stormwatch/model/observe"
)

// client is one test client. It runs as a relay: a timer wakes it to make a request, a goroutine holds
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
	holding
	retrying
	fallback

	// Stream delays have their own source, so that a seed gives the same ones however many polls fall between.
	delays, chance dice

	// open is the stream that a drop can cut.
	open atomic.Pointer[wire]
	// gaveUp is set while the client has no runner. Whoever clears it may start the client again.
	gaveUp atomic.Bool

	mu      sync.Mutex
	stopped bool
	timer   *time.Timer
	// socket is the connection in use, for a stream or not.
	socket *wire
}

// dice draws numbers that are uniform in [0, 1).
type dice struct{ source rand.PCG }

func (d *dice) roll() float64 { return rand.New(&d.source).Float64() }

func (d *dice) within(span time.Duration) time.Duration {
	return time.Duration(d.roll() * float64(span))
}

func newClient(f *Fleet, group *cohort, id string, number int, seed uint64) *client {
	c := &client{fleet: f, cohort: group, id: id, number: number}
	// Neighbouring seeds would give neighbouring clients related draws; mixing them once does not.
	mixer := rand.NewPCG(seed, uint64(number)*0x9e3779b97f4a7c15)
	c.delays.source.Seed(mixer.Uint64(), mixer.Uint64())
	c.chance.source.Seed(mixer.Uint64(), mixer.Uint64())
	c.basePlace = c.delays.roll()
	c.cursor = f.config.Header.Get(headerCursor)
	c.report(observe.Waiting)
	return c
}

func (c *client) profile() *Profile { return c.cohort.current.Load() }

// start plans an attempt with a clean slate.
func (c *client) start(at time.Time) {
	c.retries, c.due, c.fallback = 0, at, fallback{}
	c.rest()
}

// rest reports events, and hands the client to its timer until the next attempt or poll.
func (c *client) rest(events ...observe.ClientEvent) {
	next, transport := c.due, observe.Waiting
	if c.polling && !c.pollFailing {
		transport = observe.Polling
	}
	if c.pollsFirst() {
		next = c.nextPoll
	}
	c.report(transport, events...)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	c.fleet.busy.Add(1)
	if c.timer == nil {
		c.timer = time.AfterFunc(time.Until(next), c.wake)
	} else {
		c.timer.Reset(time.Until(next))
	}
}

func (c *client) wake() {
	defer c.fleet.busy.Done()
	switch {
	case c.pollsFirst():
		c.poll()
	case c.polling && c.askFirst:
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
func (c *client) use(w *wire) {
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
	if (transport == observe.Waiting || transport == observe.Polling) && !c.due.IsZero() {
		report.NextRetry = f.journal.Offset(c.due)
	}
	f.metrics.count(c.cohort.Name, c.transport, transport, events)
	if transport != c.transport || len(events) > 0 {
		f.tally.note(c.transport, transport, c.lastError)
	}
	c.transport = transport
	f.journal.Update(&c.entry, report, events...)
	if c.attempts == 1 && len(events) > 0 && events[0].Kind == observe.EventAttempt && f.unanswered.Add(-1) == 0 {
		f.journal.SetState(observe.ProbeState{})
	}
}
