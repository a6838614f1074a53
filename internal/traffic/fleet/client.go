package fleet

import (
	"fmt"
	"math"
	"sync"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/traffic/journal"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const (
	never = time.Duration(math.MaxInt64)
	// A timeout that is noticed later than this is not believed without a second look.
	stall = 100 * time.Millisecond
)

// client is one test client. It has no goroutine: its timer, its socket and the fleet's actions each
// take its lock, move it on, and return. Nothing that holds the lock waits for the network.
type client struct {
	fleet  *Fleet
	cohort *cohort
	id     string
	// number counts through the whole fleet.
	number int
	// mu guards the rest. A client and its duplicate have the same one.
	mu *sync.Mutex

	timer  *time.Timer
	wakeAt time.Duration
	// call is the request or stream in progress. Without one, the timer is set for step.
	call  *call
	retry policy.State
	rng   policy.RNG

	held
	// session is the latest, which the next resumes from.
	session protocol.Session
	token   string
	// duplicate holds a second stream under the same id, and original is the client that it does so for.
	duplicate, original *client

	entry     journal.Entry
	transport observe.Transport
	lastError string
	attempts  int

	step policy.Step
	// freshToken is set until the token's first attempt has an outcome.
	freshToken                     bool
	pastRamp, lookedAgain, stopped bool
}

func newClient(f *Fleet, group *cohort, id string, number int, seed uint64) *client {
	c := &client{fleet: f, cohort: group, id: id, number: number, mu: new(sync.Mutex), rng: policy.NewRNG(seed, number)}
	c.retry = policy.NewState(&c.rng, f.poll != nil)
	c.cursor = f.config.Header.Get(headerCursor)
	c.report(observe.Waiting)
	return c
}

func (c *client) profile() *policy.Profile { return c.cohort.current.Load() }

// start plans an attempt with a clean slate.
func (c *client) start(at time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.follow(c.retry.Start(at))
}

// decide asks the policy what follows an event, and plans it.
func (c *client) decide(e policy.Event, now time.Duration, events ...observe.ClientEvent) {
	c.follow(c.next(e, now), events...)
}

func (c *client) next(e policy.Event, now time.Duration) policy.Decision {
	if c.original != nil {
		return policy.Decision{Step: policy.GiveUp} // a duplicate that came back would multiply without bound
	}
	return c.profile().Next(&c.retry, e, now, &c.rng)
}

// follow reports events, and sets the timer for the next step.
func (c *client) follow(next policy.Decision, events ...observe.ClientEvent) {
	if next.DropCursor {
		c.cursor = ""
	}
	if next.OutOfAttempts {
		c.lastError = fmt.Sprintf("%s; gave up after %s", c.lastError, model.CountOf(c.retry.Retries(), "more attempt"))
	}
	if c.step = next.Step; c.step == policy.GiveUp {
		c.giveUp(events...)
		return
	}
	c.report(c.retry.Transport(), events...)
	if c.setTimer(next.At); next.Duplicate {
		c.startDuplicate()
	}
}

func (c *client) giveUp(events ...observe.ClientEvent) {
	c.setTimer(never)
	c.report(observe.Gone, events...)
}

func (c *client) setTimer(at time.Duration) {
	switch c.wakeAt = at; {
	case at == never || c.stopped:
		if c.timer != nil {
			c.timer.Stop()
		}
	case c.timer == nil:
		c.timer = time.AfterFunc(at-c.fleet.now(), c.wake)
	default:
		c.timer.Reset(at - c.fleet.now())
	}
}

func (c *client) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch now := c.fleet.now(); {
	case c.stopped || now < c.wakeAt: // the timer has been set again since it fired
	case c.call == nil:
		c.wakeAt = never
		c.takeStep()
	case now-c.wakeAt > stall && !c.lookedAgain:
		// The fleet itself was stopped or starved, and bytes may have come in good time.
		c.lookedAgain = true
		c.setTimer(now + stall)
	default:
		c.lookedAgain = false
		c.call.handler.alarm(now)
	}
}

func (c *client) takeStep() {
	switch {
	case c.fleet.login != nil && c.token == "":
		c.login()
	case c.step == policy.Poll:
		c.poll()
	case c.step == policy.AskForRoom:
		c.askForRoom()
	default:
		c.attempt()
	}
}

// stream returns the client's stream, if it has a live one.
func (c *client) stream() *stream {
	if c != nil && c.call != nil {
		if s, ok := c.call.handler.(*stream); ok && s.live {
			return s
		}
	}
	return nil
}

// streaming reports whether a drop would hit the client.
func (c *client) streaming() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stream() != nil
}

// drop cuts the client's stream, and any duplicate of it.
func (c *client) drop(how observe.Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range []*stream{c.duplicate.stream(), c.stream()} {
		if s != nil {
			s.cut(how)
		}
	}
}

// gaveUp reports whether only a new start would bring the client back.
func (c *client) gaveUp() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.transport == observe.Gone
}

// stop ends the client for good.
func (c *client) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, each := range []*client{c.duplicate, c} {
		if each == nil {
			continue
		}
		each.stopped = true
		each.setTimer(never)
		if s := each.stream(); s != nil {
			s.cut(observe.Left)
		} else if each.call != nil {
			each.call.hangUp(true)
			each.giveUp() // which says nothing about the server
		}
	}
}

// startDuplicate plays the bug in which two handlers each reconnect after one loss.
func (c *client) startDuplicate() {
	if c.duplicate != nil && c.duplicate.transport != observe.Gone {
		return
	}
	c.duplicate = &client{
		fleet: c.fleet, cohort: c.cohort, id: c.id, number: c.number, mu: c.mu, original: c,
		held: c.held, token: c.token, retry: c.retry, attempts: c.attempts,
	}
	c.duplicate.setTimer(c.retry.Due)
}
