package collectors

import (
	"context"
	"errors"
	"iter"
	"time"

	"stormwatch/model/observe"
)

// maxPast is the longest window that [Past] reads: a week, and a day of lead-in to judge its start by.
const maxPast = 8 * 24 * time.Hour

// pastReader is a source that knows the past.
type pastReader interface {
	Past(ctx context.Context, from, to time.Time) iter.Seq2[observe.Observation, error]
}

// Past returns what c's Prometheus and access log hold between two times, oldest first, as a live run would
// have observed it. Prometheus is read in chunks, so its memory does not grow with the window. For a log by
// itself, a zero time is no limit. An error ends it.
func Past(ctx context.Context, c Config, from, to time.Time) iter.Seq2[observe.Observation, error] {
	return func(yield func(observe.Observation, error) bool) {
		readers, err := c.pastReaders(from, to)
		if err != nil {
			yield(observe.Observation{}, err)
			return
		}
		past := readers[0].Past(ctx, from, to)
		for _, r := range readers[1:] {
			past = merge(past, r.Past(ctx, from, to))
		}
		past(yield)
	}
}

func (c Config) pastReaders(from, to time.Time) (readers []pastReader, err error) {
	switch {
	case c.Prometheus == "" && len(c.logs()) == 0:
		return nil, errors.New("a past window is read from Prometheus or a log: give --prometheus or --access-log")
	case !to.After(from) && (c.Prometheus != "" || !to.IsZero()):
		return nil, errors.New("the window ends before it starts: --to must be after --from")
	case c.Prometheus != "" && to.Sub(from) > maxPast:
		return nil, errors.New("a past window may be 7 days at most, and a day before them")
	}
	c.Metrics, c.Ports, c.Probes, c.Health, c.ClientStatus, c.HashPath = nil, nil, nil, nil, nil, "" // they have only a present
	sources, err := c.sources()
	for _, s := range sources {
		readers = append(readers, s.(pastReader))
	}
	return readers, err
}

// merge interleaves two pasts by time.
func merge(a, b iter.Seq2[observe.Observation, error]) iter.Seq2[observe.Observation, error] {
	return func(yield func(observe.Observation, error) bool) {
		next, stop := iter.Pull2(b)
		defer stop()
		other, otherErr, more := next()
		for o, err := range a {
			for ; more && err == nil && (otherErr != nil || other.At.Before(o.At)); other, otherErr, more = next() {
				if !yield(other, otherErr) || otherErr != nil {
					return
				}
			}
			if !yield(o, err) || err != nil {
				return
			}
		}
		for more && yield(other, otherErr) && otherErr == nil {
			other, otherErr, more = next()
		}
	}
}
