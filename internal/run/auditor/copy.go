package auditor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"stormwatch/internal/judge/audit"
)

var errExited = errors.New("the command exited before it connected")

// clientCopy is one copy of the client, with its port. It implements audit.Subject.
type clientCopy struct {
	*auditor
	ctx     context.Context
	number  int
	front   *front
	process *process
	// pending is an attempt that has had no answer yet.
	pending *exchange
	// silenced is a stream that the client may still hold, though it has asked for another.
	silenced *stream
	// started is set after the first Start, and missing while a client that we cannot restart stays away.
	started, missing bool
}

func (a *auditor) newCopy(ctx context.Context, number int) (*clientCopy, error) {
	f, err := openFront(ctx, &a.Config)
	if err != nil {
		return nil, err
	}
	c := &clientCopy{auditor: a, ctx: ctx, number: number, front: f}
	if len(a.Command) == 0 {
		a.Say("point one client at " + f.url)
		select {
		case c.pending = <-f.attempts:
		case <-ctx.Done():
		}
		a.began = time.Now()
	}
	return c, nil
}

func (c *clientCopy) close() {
	c.stopProcess()
	c.front.close()
}

// Now implements audit.Subject.
func (c *clientCopy) Now() time.Duration { return time.Since(c.began) }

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
	if len(c.Command) == 0 {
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
	environment := append(os.Environ(), URLVariable+"="+c.front.url, CopyVariable+"="+strconv.Itoa(c.number))
	if c.process, err = startProcess(c.Command, environment); err != nil {
		return false, err
	}
	began := c.Now()
	var arrival audit.Arrival
	for until := min(began+c.StartTimeout, c.Time); !arrival.Came && !arrival.Exited && c.Now() < until && c.ctx.Err() == nil; {
		// A start that is slow on an idle machine is waiting for something, and need not hold up the others.
		if arrival = c.Await(min(c.Now()+time.Second, until)); !c.lagging.Load() {
			release()
		}
	}
	switch {
	case arrival.Came, c.isProven() && c.Now() >= c.Time:
		return true, nil
	case arrival.Exited:
		return false, fmt.Errorf("%w (%s)%s", errExited, c.process.status(), c.process.lastWords())
	}
	return false, fmt.Errorf("the command did not connect within %s%s: it must open a stream at the URL in $%s. If it is slow to start, raise --start-timeout%s",
		(c.Now() - began).Round(time.Second), c.front.strays(), URLVariable, c.process.lastWords())
}

// timer fires at a time of the audit.
func (c *clientCopy) timer(at time.Duration) <-chan time.Time { return time.After(at - c.Now()) }

// Await implements audit.Subject.
func (c *clientCopy) Await(until time.Duration) audit.Arrival {
	var exited <-chan struct{}
	if c.process != nil {
		exited = c.process.done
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
