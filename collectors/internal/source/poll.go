package source

import (
	"context"
	"errors"
	"net/http"
	"syscall"
	"time"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/model/observe"
)

const (
	minTimeout = 5 * time.Second
	// A source that refuses us in particular is read up to this many times less often, or as its Retry-After asks.
	maxSlowdown   = 8
	maxRetryAfter = time.Minute
)

// Reader reads one source. Its calls never overlap.
type Reader interface {
	// Read returns what it found, which may come with an error, timed by now.
	Read(ctx context.Context, now func() time.Time) (Result, error)
}

// Result is the result of one read.
type Result struct {
	Observations []observe.Observation
	Warnings     []string
	// Advice says what the source cannot tell. It is no reason to doubt it, and a warning takes its place.
	Advice string
}

// EmptyError is the result of a healthy source that holds nothing of what is looked for. It is not down.
type EmptyError string

func (e EmptyError) Error() string { return string(e) }

// Schedule is how often a source is read, and how long a read may take.
type Schedule struct{ Every, Timeout time.Duration }

// ScheduleOf returns the usual schedule for an interval.
func ScheduleOf(every time.Duration) Schedule { return Schedule{every, max(minTimeout, 2*every)} }

// Contact returns c as an observation, with the interval.
func (s Schedule) Contact(name string, at time.Time, c observe.Contact) observe.Observation {
	c.Every = observe.ToMillis(s.Every)
	return observe.Observation{At: at, Source: name, Contact: &c}
}

// Outcome is the contact that follows a read.
func (s Schedule) Outcome(warnings []string, err error) observe.Contact {
	if _, empty := errors.AsType[EmptyError](err); empty {
		return observe.Contact{State: observe.ContactUp, Warning: err.Error()}
	}
	if err != nil {
		return observe.Contact{State: observe.ContactDown, Error: fetch.Explain(err, s.Timeout), Refused: errors.Is(err, syscall.ECONNREFUSED)}
	}
	return observe.Contact{State: observe.ContactUp, Warning: Summary(warnings)}
}

// Poll reads a source, whose pending contact has been sent, until ctx ends.
func (s Schedule) Poll(ctx context.Context, sink Sink, name string, r Reader) {
	s.Repeat(ctx, func() error {
		limited, cancel := context.WithTimeout(ctx, s.Timeout)
		defer cancel()
		result, err := r.Read(limited, sink.Now)
		if Ended(ctx) {
			return nil // a read that we cut short says nothing about the source
		}
		for _, o := range result.Observations {
			o.Source = name
			sink.Observe(o)
		}
		contact := s.Outcome(result.Warnings, err)
		if err == nil && contact.Warning == "" && result.Advice != "" {
			contact.Warning, contact.Advice = result.Advice, true
		}
		sink.Observe(s.Contact(name, sink.Now(), contact))
		return err
	})
}

// Ended is true from the very deadline: a socket can notice it before the context does.
func Ended(ctx context.Context) bool {
	deadline, set := ctx.Deadline()
	return ctx.Err() != nil || (set && !time.Now().Before(deadline))
}

// Repeat calls read once an interval, never overlapping, and less often while it is turned away. A 503 is
// no such answer: it comes from an overloaded server, just when its figures matter.
func (s Schedule) Repeat(ctx context.Context, read func() error) {
	wait := s.Every
	for ctx.Err() == nil {
		began := time.Now()
		var floor time.Duration
		wait, floor = s.after(wait, read())
		// After a read that overran, the source gets a rest and not the next request at once.
		Sleep(ctx, max(wait-time.Since(began), s.Every/4, floor))
	}
}

// after returns the time from this read's start to the next one's, and the least time from its end.
func (s Schedule) after(last time.Duration, err error) (wait, floor time.Duration) {
	refused, _ := errors.AsType[fetch.RefusalError](err)
	_, tooLarge := errors.AsType[fetch.LimitError](err)
	switch refused.Status {
	case http.StatusTooManyRequests, http.StatusUnauthorized, http.StatusForbidden:
	default:
		if !tooLarge {
			return s.Every, 0
		}
	}
	return min(2*last, maxSlowdown*s.Every), min(refused.RetryAfter, maxRetryAfter)
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
