package auditor

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"stormwatch/internal/judge/audit"
)

// Answer implements audit.Subject.
func (c *clientCopy) Answer(a audit.Answer, until time.Duration) (r audit.Reaction, err error) {
	x := c.pending
	c.pending = nil
	// The time is taken before the answer goes out, so that a delay can seem longer than it was, but never shorter.
	r = audit.Reaction{Carrier: x.carrier(), Ended: c.Now()}
	switch a.Kind {
	case audit.Stream:
		err = c.holdStream(x, a, until, &r)
	case audit.InBand:
		err = c.refuseInBand(x, until, &r)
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
	return r, err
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

// respond answers a request with something that is not a stream. A page on any origin may read it.
func (x *exchange) respond(status int, contentType, body string, header http.Header) {
	header.Set("Content-Type", contentType)
	header.Set("Cache-Control", "no-store") // or a browser would keep a 410
	if origin := x.request.Header.Get("Origin"); origin != "" {
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Credentials", "true")
		header.Set("Access-Control-Expose-Headers", "Retry-After, Date")
	}
	x.send(&http.Response{StatusCode: status, Header: header, ContentLength: int64(len(body)), Body: io.NopCloser(strings.NewReader(body))})
}
