package monitor

import (
	"context"
	"slices"
	"time"

	"stormwatch/collectors"
	"stormwatch/model/observe"
)

// Ticks in the past are a second apart, or more for a long past, but never so far that the fold would
// think that it had been asleep.
const (
	pastTicks       = 3600
	slowestPastTick = 15 * time.Second
)

// backfill fetches the past while the other sources are already being shown. The fold only runs
// forwards, so a new one then takes the past and the live observations in turn.
func (m *Monitor) backfill(ctx context.Context, sources []collectors.Collector) {
	began := m.Now()
	if len(sources) > 0 {
		// Only the stopgap fold hears of this source. It keeps the picture from looking complete.
		m.mu.Lock()
		m.analyzer.Apply(observe.Observation{At: began, Source: "history", Contact: &observe.Contact{State: observe.ContactPending}})
		m.mu.Unlock()
	}
	var past []observe.Observation
	for _, source := range sources {
		if b, ok := source.(collectors.Backfiller); ok {
			past = append(past, b.Backfill(ctx, began)...)
		}
	}
	slices.SortStableFunc(past, func(a, b observe.Observation) int { return a.At.Compare(b.At) })

	// Nothing else records until backfilling is cleared, so the past needs no lock.
	rebuilt := NewAnalyzer()
	apply := func(o observe.Observation) {
		rebuilt.Apply(o)
		if m.options.Record != nil {
			m.options.Record(o)
		}
	}
	if len(past) > 0 {
		apply(observe.Observation{At: past[0].At, Settings: &m.options.Settings})
		withTicks(past, began, apply)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	for _, o := range m.held {
		apply(o)
	}
	m.analyzer, m.held, m.backfilling = rebuilt, nil, false
}

// withTicks applies observations with the ticks that a live run would have made among them.
func withTicks(past []observe.Observation, until time.Time, apply func(observe.Observation)) {
	step := min(max(slowestTick, until.Sub(past[0].At)/pastTicks), slowestPastTick).Truncate(time.Second)
	next := past[0].At.Truncate(time.Millisecond).Add(tickLag)
	tickUntil := func(t time.Time) {
		for ; next.Before(t) && next.Before(until); next = next.Add(step) {
			apply(observe.Observation{At: next, Tick: true})
		}
	}
	for _, o := range past {
		tickUntil(o.At)
		apply(o)
	}
	tickUntil(until)
}
