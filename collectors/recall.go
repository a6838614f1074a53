package collectors

import (
	"context"
	"iter"
	"slices"
	"time"

	"stormwatch/collectors/internal/promapi"
	"stormwatch/model/observe"
)

// Recaller is a [Collector] whose past may be too long to hold in memory.
type Recaller interface {
	// Recall returns what happened before now, and perhaps since, oldest first. Call it once, before Run, which
	// carries on from there.
	Recall(ctx context.Context, now time.Time) iter.Seq[observe.Observation]
}

// Previewer is a [Recaller] that can show the present while its past is being read.
type Previewer interface {
	Preview(ctx context.Context, sink Sink)
}

// HasPast reports whether [Recall] must come before a collector's Run.
func HasPast(c Collector) bool {
	_, recalls := c.(Recaller)
	_, backfills := c.(Backfiller)
	return recalls || backfills
}

// Recall returns the pasts of some collectors as one, oldest first.
func Recall(ctx context.Context, all []Collector, now time.Time) iter.Seq[observe.Observation] {
	return func(yield func(observe.Observation) bool) {
		var whole iter.Seq2[observe.Observation, error]
		for _, c := range all {
			if past := pastBefore(ctx, c, now); whole == nil {
				whole = past
			} else {
				whole = merge(whole, past)
			}
		}
		if whole != nil {
			whole(func(o observe.Observation, _ error) bool { return yield(o) })
		}
	}
}

func pastBefore(ctx context.Context, c Collector, now time.Time) iter.Seq2[observe.Observation, error] {
	return func(yield func(observe.Observation, error) bool) {
		each := func(o observe.Observation) bool { return yield(o, nil) }
		switch c := c.(type) {
		case Recaller:
			c.Recall(ctx, now)(each)
		case Backfiller:
			past := c.Backfill(ctx, now)
			slices.SortStableFunc(past, func(a, b observe.Observation) int { return a.At.Compare(b.At) })
			slices.Values(past)(each)
		}
	}
}

// LeadIn returns how much of c's Prometheus to read before a past window, so that the window may start in the
// middle of a storm.
func LeadIn(ctx context.Context, c Config, from time.Time) time.Duration {
	readers, _ := c.pastReaders(from.Add(-time.Second), from) // reading the window reports a mistake in c
	for _, r := range readers {
		if p, ok := r.(*promapi.Reader); ok {
			return p.LeadIn(ctx, from)
		}
	}
	return 0
}
