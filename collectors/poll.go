package collectors

import (
	"context"
	"errors"
	"net/http"
	"time"

	"stormwatch/model/observe"
)

const (
	minTimeout = 5 * time.Second
	// A source that refuses is read up to this many times less often, or as its Retry-After asks.
	maxSlowdown   = 8
	maxRetryAfter = time.Minute
)

// reader reads one source. Its calls never overlap.
type reader interface {
	// read returns what it found, which may come with an error, timed by now.
	read(ctx context.Context, now func() time.Time) (found, error)
}

// found is the result of one read.
type found struct {
	observations []observe.Observation
	warnings     []string
}

// schedule is how often a source is read, and how long a read may take.
type schedule struct{ every, timeout time.Duration }

func scheduleOf(every time.Duration) schedule { return schedule{every, max(minTimeout, 2*every)} }

func (s schedule) contact(name string, at time.Time, c observe.Contact) observe.Observation {
	c.Every = observe.ToMillis(s.every)
	return observe.Observation{At: at, Source: name, Contact: &c}
}

// outcome is the contact that follows a read.
func (s schedule) outcome(warnings []string, err error) observe.Contact {
	if err != nil {
		return observe.Contact{State: observe.ContactDown, Error: explain(err, s.timeout)}
	}
	return observe.Contact{State: observe.ContactUp, Warning: summary(warnings)}
}

// poll reads a source, whose pending contact has been sent, until ctx ends.
func (s schedule) poll(ctx context.Context, sink Sink, name string, r reader) {
	s.repeat(ctx, func() error {
		limited, cancel := context.WithTimeout(ctx, s.timeout)
		defer cancel()
		result, err := r.read(limited, sink.Now)
		if ended(ctx) {
			return nil // a read that we cut short says nothing about the source
		}
		for _, o := range result.observations {
			o.Source = name
			sink.Observe(o)
		}
		sink.Observe(s.contact(name, sink.Now(), s.outcome(result.warnings, err)))
		return err
	})
}

// ended is true from the very deadline: a socket can notice it before the context does.
func ended(ctx context.Context) bool {
	deadline, set := ctx.Deadline()
	return ctx.Err() != nil || (set && !time.Now().Before(deadline))
}

// repeat calls read once an interval, never overlapping, and less often while its error is a refusal.
func (s schedule) repeat(ctx context.Context, read func() error) {
	wait := s.every
	for ctx.Err() == nil {
		began := time.Now()
		var floor time.Duration
		wait, floor = s.after(wait, read())
		// After a read that overran, the source gets a rest and not the next request at once.
		sleep(ctx, max(wait-time.Since(began), s.every/4, floor))
	}
}

// after returns the time from this read's start to the next one's, and the least time from its end.
func (s schedule) after(last time.Duration, err error) (wait, floor time.Duration) {
	refused, _ := errors.AsType[refusal](err)
	_, tooLarge := errors.AsType[overLimit](err)
	switch refused.status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusUnauthorized, http.StatusForbidden:
	default:
		if !tooLarge {
			return s.every, 0
		}
	}
	return min(2*last, maxSlowdown*s.every), min(refused.retryAfter, maxRetryAfter)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
