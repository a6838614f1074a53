package tap

import (
	"container/list"
	"time"

	"stormwatch/model/observe"
)

// A tap sees only attempts, so it must judge from silence that a client has given up.
const (
	// Real libraries wait 30 s and more.
	minGoneAfter = 45 * time.Second
	maxGoneAfter = 150 * time.Second
	// delayMemory keeps one straggler from slowing every later verdict.
	delayMemory = 10 * time.Minute
	// A client that hung up by itself has left. It is remembered for this long, in case it only reloaded.
	leftMemory = time.Minute
)

// absence is what is known of a client since it last had a stream.
type absence struct {
	element  *list.Element
	lastSign time.Time
	// longestWait is the longest of its silences so far.
	longestWait time.Duration
	// asked is the wait that Retry-After or retry: last asked for.
	asked time.Duration
	left  bool
}

type cohort struct {
	name string
	// longestDelay is the longest silence after which a member came back.
	longestDelay time.Duration
	delaySeen    time.Time
}

// returned learns from the silence that a request ends.
func (r *roster) returned(c *client, at time.Time) {
	if c.element != nil && !c.left {
		delay := r.silence(c, at)
		c.longestWait = max(c.longestWait, delay)
		if delay <= maxGoneAfter && delay >= c.cohort.longest(at) {
			c.cohort.longestDelay, c.cohort.delaySeen = delay, at
		}
	}
	c.left = false
}

func (c *cohort) longest(now time.Time) time.Duration {
	if now.Sub(c.delaySeen) > delayMemory {
		return 0
	}
	return c.longestDelay
}

// silence leaves out the time that the port was closed, when attempts could not be seen.
func (r *roster) silence(c *client, now time.Time) time.Duration {
	return min(now.Sub(c.lastSign), now.Sub(r.downUntil))
}

func (r *roster) goneAfter(c *client, now time.Time) time.Duration {
	// A backoff doubles, and a jittered wait may have been well short of its window.
	goneAfter := max(minGoneAfter, c.cohort.longest(now)*5/4, 4*c.longestWait)
	if c.report.Transport == observe.Polling {
		goneAfter = max(minGoneAfter, 2*c.cohort.longest(now))
	}
	if c.lastSign.Before(r.downUntil) {
		// A doubling backoff that failed for the whole outage may now wait about twice as long again.
		goneAfter = max(goneAfter, 2*r.downUntil.Sub(r.downFrom))
	}
	// However long it is, a wait that the server asked for is not giving up.
	return max(min(goneAfter, maxGoneAfter), c.asked+5*time.Second)
}

// sweep marks the clients that have been silent for too long. down says that no attempt can get in.
func (r *roster) sweep(now time.Time, down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if down && !r.down {
		r.downFrom = now
	}
	if down || r.down {
		r.downUntil = now
	}
	r.down = down
	r.reviewIDs(now)

	for element := r.away.Front(); element != nil; {
		c, _ := element.Value.(*client)
		element = element.Next()
		if r.silence(c, now) <= minGoneAfter {
			return // those behind it were seen later still
		}
		switch silence := r.silence(c, now); {
		case c.left && silence > leftMemory:
			r.forget(c)
		case c.left, len(c.pending) > 0:
		case silence > r.goneAfter(c, now) && c.report.Transport != observe.Gone:
			c.report.Transport = observe.Gone
			r.update(c)
		}
	}
}
