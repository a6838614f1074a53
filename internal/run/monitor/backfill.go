package monitor

import (
	"context"
	"slices"

	"stormwatch/collectors"
	"stormwatch/model/observe"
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
	for o := range WithSettings(WithTicks(StreamOf(past), began), m.options.Settings) { //nolint:errcheck // a slice cannot fail
		apply(o)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	for _, o := range m.held {
		apply(o)
	}
	m.analyzer, m.held, m.backfilling = rebuilt, nil, false
}
