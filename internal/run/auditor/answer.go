package auditor

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"stormwatch/internal/judge/audit"
)

const (
	// liveTimeout is how long the server gets to open a stream.
	liveTimeout = 15 * time.Second
	// overlap is how long two streams must both stay open, so that a handover from one to the next does not count.
	overlap = 1500 * time.Millisecond
)

// Answer implements audit.Subject.
func (c *clientCopy) Answer(a audit.Answer, until time.Duration) (audit.Reaction, error) {
	x := c.pending
	c.pending = nil
	// The time is taken before the answer goes out, so that a delay can seem longer than it was, but never shorter.
	r := audit.Reaction{Carrier: x.carrier(), Ended: c.Now()}
	switch a.Kind {
	case audit.Stream:
		return r, c.holdStream(x, a, until, &r)
	case audit.HangUp:
		x.reset()
	case audit.Status:
		x.respond(a.Status, "text/plain", http.StatusText(a.Status), retryAfter(a))
	case audit.Page:
		x.respond(http.StatusOK, "text/html", "<!doctype html><title>Sign in</title>", http.Header{})
	case audit.NoAnswer:
		defer x.reset()
		left := make(chan struct{})
		go func() {
			_, _ = io.Copy(io.Discard, x.reader)
			close(left)
		}()
		c.awaitLeaving(left, x.at, until, &r)
	}
	return r, nil
}

func retryAfter(a audit.Answer) http.Header {
	now := time.Now().UTC()
	header := http.Header{"Date": {now.Format(http.TimeFormat)}}
	switch {
	case a.AsDate:
		header.Set("Retry-After", now.Add(a.RetryAfter).Format(http.TimeFormat))
	case a.RetryAfter > 0:
		header.Set("Retry-After", strconv.Itoa(int(a.RetryAfter.Seconds())))
	}
	return header
}

// awaitLeaving waits for the client to give up on a connection that says nothing: it closes it, or makes another.
func (c *clientCopy) awaitLeaving(left <-chan struct{}, since time.Time, until time.Duration, r *audit.Reaction) {
	select {
	case <-left:
		r.Left, r.Ended = true, c.Now()
	case c.pending = <-c.front.attempts:
		r.Left, r.Ended = true, c.pending.at.Sub(c.began)
	case <-c.timer(until):
		r.Partial, r.Ended = true, c.Now()
	case <-c.ctx.Done():
		r.Partial, r.Ended = true, c.Now()
	}
	r.Quiet = r.Ended - since.Sub(c.began)
}

func (c *clientCopy) holdStream(x *exchange, a audit.Answer, until time.Duration, r *audit.Reaction) error {
	s := c.front.open(x, a.Hint)
	defer func() {
		if c.silenced != s {
			s.reset()
		}
	}()
	select {
	case <-s.live:
	case <-s.failed:
		return s.failure()
	case <-s.left:
		return errors.New("the client closed its connection before the stream was live: check that it speaks what the server does")
	case <-time.After(liveTimeout):
		return fmt.Errorf("the server gave no stream within %s", liveTimeout)
	case <-c.timer(until):
		r.Partial = true
		return nil
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
	if err := c.keepHealthy(s, a, until, r); err != nil {
		return err
	}
	c.prove()
	r.Carrier, r.GaveCursor, r.Resumed = s.facts()
	if old := c.silenced; old != nil {
		r.Doubled = r.Doubled || (!r.Partial && a.Hold > overlap && old.isHeld())
		old.reset()
		c.silenced = nil
	}
	r.Ended = c.Now()
	switch {
	case r.Partial || r.Doubled:
	case a.End == audit.Close:
		s.closeCleanly()
	case a.End == audit.Silence:
		c.silenced = s
		c.awaitLeaving(s.left, s.silence(), until, r)
	case a.PortClosed > 0:
		c.front.port.Refuse(true)
		defer c.front.port.Refuse(false)
		s.reset()
		select {
		case <-c.timer(min(r.Ended+a.PortClosed, until)):
		case <-c.ctx.Done():
		}
	}
	return nil
}

// keepHealthy leaves a stream alone for as long as the answer says, and watches for a second one.
func (c *clientCopy) keepHealthy(s *stream, a audit.Answer, until time.Duration, r *audit.Reaction) error {
	// Some clients count a stream as open only from its first event.
	r.WasBusy = c.front.upstream.publish() && a.Busy
	r.Partial = c.Now()+a.Hold > until
	over, tick := c.timer(min(c.Now()+a.Hold, until)), time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-over:
			return nil
		case <-tick.C:
			if a.Busy {
				c.front.upstream.publish()
			}
		case x := <-c.front.attempts:
			r.Doubled = c.holdsBoth(s, x)
			r.Partial = !r.Doubled
			return nil
		case <-s.failed:
			return s.failure()
		case <-s.left:
			return errors.New("the client closed a healthy stream: it must keep running, and keep its stream open")
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
}

func (c *clientCopy) holdsBoth(first *stream, x *exchange) bool {
	second := c.front.open(x, 0)
	defer second.reset()
	select {
	case <-time.After(overlap):
	case <-c.ctx.Done():
	}
	return first.isHeld() && second.isHeld()
}

// respond answers a request with something that is not a stream. A page on any origin may read it.
func (x *exchange) respond(status int, contentType, body string, header http.Header) {
	header.Set("Content-Type", contentType)
	if origin := x.request.Header.Get("Origin"); origin != "" {
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Credentials", "true")
		header.Set("Access-Control-Expose-Headers", "Retry-After, Date")
	}
	x.send(&http.Response{StatusCode: status, Header: header, ContentLength: int64(len(body)), Body: io.NopCloser(strings.NewReader(body))})
}
