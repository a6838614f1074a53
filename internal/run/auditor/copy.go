package auditor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/run/secret"
)

var errExited = errors.New("the command exited before it connected")

// instance is one run of the client: a process, or a browser's tab.
type instance interface {
	ended() <-chan struct{}
	// status says how it ended.
	status() string
	lastWords(secret.Values) string
	// stop reports false if it had to be killed after it was asked.
	stop(ask bool) (obeyed bool)
}

// clientCopy is one copy of the client, with its port. It implements audit.Subject.
type clientCopy struct {
	*auditor
	ctx     context.Context
	number  int
	front   *front
	process instance
	// pending is an attempt that has had no answer yet.
	pending *exchange
	// silenced is a stream that the client may still hold, though it has asked for another.
	silenced *stream
	// started is set after the first Start, and missing while a client that we cannot restart stays away.
	started, missing bool
	// connected is set once any process of this copy has made an attempt.
	connected bool
}

func (a *auditor) newCopy(ctx context.Context, number int) (*clientCopy, error) {
	f, err := a.openFront(ctx)
	if err != nil {
		return nil, err
	}
	c := &clientCopy{auditor: a, ctx: ctx, number: number, front: f}
	if !a.startsClient() {
		c.awaitFirstAttempt()
	}
	return c, nil
}

// awaitFirstAttempt is for a client that a person starts. The audit's time counts from its first attempt.
func (c *clientCopy) awaitFirstAttempt() {
	if c.TLS {
		c.Say("make the client trust the certificate in " + c.authority.file)
	}
	c.Say("point one client at " + c.front.url)
	for told := false; c.pending == nil && c.ctx.Err() == nil; {
		select {
		case c.pending = <-c.front.attempts:
		case mistake := <-c.front.mistakes:
			if !told {
				c.Say(mistake.Error())
			}
			told = true
		case <-c.ctx.Done():
		}
	}
	c.began = time.Now()
}

func (c *clientCopy) close() {
	if c.browser == nil || c.Now() < c.Time { // or the tab is about to end with its browser
		c.stopProcess()
	}
	c.front.close()
}

// Now implements audit.Subject.
func (c *clientCopy) Now() time.Duration { return time.Since(c.began) }

// Traits implements audit.Subject.
func (c *clientCopy) Traits() audit.Traits { return c.known.Load().Traits }

func (c *clientCopy) stopProcess() {
	if c.process == nil {
		return
	}
	if !c.process.stop(!c.ignoresTerm.Load()) && c.ignoresTerm.CompareAndSwap(false, true) {
		c.Say(fmt.Sprintf("the command was still running %s after SIGTERM, so it was killed, and from now on is killed at once", termGrace))
	}
	c.process = nil
}

// Start implements audit.Subject.
func (c *clientCopy) Start() (fresh bool, err error) {
	if !c.startsClient() {
		if c.missing {
			c.Say("the client has not come back: reload or restart it")
		}
		fresh, c.started, c.silenced = !c.started, true, nil
		return fresh, nil
	}
	c.stopProcess()
	c.pending, c.silenced = nil, nil
	c.front.clear()
	select {
	case c.starting <- struct{}{}:
	case <-c.ctx.Done():
		return false, c.ctx.Err()
	}
	release := sync.OnceFunc(func() { <-c.starting })
	defer release()
	if c.Now() >= c.Time {
		return true, nil
	}
	began := c.Now()
	if err := c.launch(); err != nil {
		return false, err
	}
	var arrival audit.Arrival
	for until := min(began+c.StartTimeout, c.Time); !arrival.Came && !arrival.Exited && c.Now() < until && c.ctx.Err() == nil; {
		// A start that is slow on an idle machine is waiting for something, and need not hold up the others.
		if arrival = c.Await(min(c.Now()+time.Second, until)); !c.lagging.Load() {
			release()
		}
		if !arrival.Came && len(c.front.mistakes) > 0 {
			return false, <-c.front.mistakes
		}
	}
	if c.connected = c.connected || arrival.Came; arrival.Came || (c.isProven() && c.Now() >= c.Time) {
		return true, nil
	}
	return false, c.whyNoAttempt(arrival.Exited, (c.Now() - began).Round(time.Second))
}

func (c *clientCopy) launch() error {
	if c.browser != nil {
		ctx, cancel := context.WithTimeout(c.ctx, c.StartTimeout)
		defer cancel()
		opened, err := c.browser.openTab(ctx, c.front, c.number)
		if err == nil {
			c.process = opened
		}
		return err
	}
	environment := append(os.Environ(), URLVariable+"="+c.front.url, CopyVariable+"="+strconv.Itoa(c.number))
	if c.TLS {
		environment = slices.Concat(environment, c.authority.environment)
	}
	started, err := startProcess(c.Command, environment)
	if err == nil {
		c.process = started
	}
	return err
}

func (c *clientCopy) whyNoAttempt(exited bool, waited time.Duration) error {
	instead, lastWords := c.front.strays(), c.process.lastWords(c.secrets)
	switch suspicion := c.front.suspected(); {
	case suspicion != nil && instead == "" && !c.isProven() && c.browser == nil:
		return fmt.Errorf("%w%s", suspicion, lastWords)
	case exited:
		return fmt.Errorf("%w (%s)%s%s", errExited, c.process.status(), instead, lastWords)
	case c.browser != nil:
		return fmt.Errorf("the page did not connect within %s%s: it must open a stream at the URL in the global variable %s%s", waited, instead, URLVariable, lastWords)
	}
	return fmt.Errorf("the command did not connect within %s%s: it must open a stream at the URL in $%s. If it is slow to start, raise --start-timeout%s",
		waited, instead, URLVariable, lastWords)
}

// timer fires at a time of the audit.
func (c *clientCopy) timer(at time.Duration) <-chan time.Time { return time.After(at - c.Now()) }

// Await implements audit.Subject.
func (c *clientCopy) Await(until time.Duration) audit.Arrival {
	var exited <-chan struct{}
	if c.process != nil {
		exited = c.process.ended()
	}
	began := c.Now()
	if c.pending == nil {
		select {
		case c.pending = <-c.front.attempts:
		case <-exited:
			return audit.Arrival{At: c.Now(), Exited: true}
		case <-c.timer(until):
		case <-c.ctx.Done():
		}
	}
	if c.missing = c.pending == nil && c.Now()-began > 5*time.Second; c.pending == nil {
		return audit.Arrival{At: c.Now()}
	}
	return audit.Arrival{At: c.pending.at.Sub(c.began), Came: true, WithCursor: c.front.presentsCursor(c.pending)}
}
