package monitor

import (
	"context"
	"slices"
	"sync"
	"time"

	"stormwatch/collectors"
	"stormwatch/model/observe"
)

// backfill fetches the past while the present is already being shown. The fold only runs forwards, so a new
// one then takes the past and the live observations in turn.
func (m *Monitor) backfill(ctx context.Context, sources []collectors.Collector) {
	began := m.Now()
	endPreviews := m.preview(ctx, sources)

	// Nothing else records until backfilling is cleared, so the past needs no lock.
	rebuilt := NewAnalyzer()
	apply := func(o observe.Observation) {
		rebuilt.Apply(o)
		m.record(rebuilt, o, o.At.After(began))
	}
	// What happened while the past was being read belongs among the live observations.
	var meanwhile []observe.Observation
	past := func(yield func(observe.Observation, error) bool) {
		for o := range collectors.Recall(ctx, sources, began) {
			if o.At.After(began) {
				meanwhile = append(meanwhile, o)
			} else if !yield(o, nil) {
				return
			}
		}
	}
	for o := range WithSettings(WithTicks(past, began, began), m.options.Settings) { //nolint:errcheck // past yields no error
		apply(o)
	}
	endPreviews()

	m.mu.Lock()
	defer m.mu.Unlock()
	for _, o := range interleave(m.held, meanwhile) {
		apply(o)
	}
	m.analyzer, m.held, m.backfilling = rebuilt, nil, false
}

// interleave puts each of others before the first of held that is later, and keeps the order of both.
func interleave(held, others []observe.Observation) []observe.Observation {
	all := make([]observe.Observation, 0, len(held)+len(others))
	for _, o := range held {
		for ; len(others) > 0 && others[0].At.Before(o.At); others = others[1:] {
			all = append(all, others[0])
		}
		all = append(all, o)
	}
	return slices.Concat(all, others)
}

// preview shows the present of the sources to the stopgap fold.
func (m *Monitor) preview(ctx context.Context, sources []collectors.Collector) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	sink := stopgap{m, ctx}
	var running sync.WaitGroup
	for _, source := range sources {
		if p, ok := source.(collectors.Previewer); ok {
			running.Go(func() { p.Preview(ctx, sink) })
		}
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// stopgap is a sink for what is shown until the past has been read, and is then forgotten.
type stopgap struct {
	m   *Monitor
	ctx context.Context
}

func (s stopgap) Now() time.Time { return s.m.Now() }

func (s stopgap) Observe(o observe.Observation) {
	s.m.mu.Lock()
	defer s.m.mu.Unlock()
	if s.ctx.Err() == nil {
		s.m.analyzer.Apply(o)
	}
}
