// Package monitor runs collectors, folds what they observe, and hands out snapshots.
package monitor

import (
	"context"
	"sync"
	"time"

	"stormwatch/collectors"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// Ages and countdowns move every second, however rarely the sources are read.
	slowestTick = time.Second
	// Ticks run this far behind the reads, so that a snapshot has the answers and not those before.
	tickLag = 100 * time.Millisecond
)

// Options set up a monitor. Its functions must not block, and Record is called in the order of the fold.
type Options struct {
	Settings observe.Settings
	// Interval is the time between reads of the sources.
	Interval time.Duration
	// Clock replaces the system's. The monitor then reads no past, and ticks only when told to.
	Clock func() time.Time
	// Record gets every observation as it is applied.
	Record func(observe.Observation)
	// Each gets every live snapshot.
	Each func(*view.Snapshot)
	// Recorded gets the snapshot of every tick that Record gets, and whether that is of the present or the past.
	Recorded func(s *view.Snapshot, present bool)
}

// Monitor is the live end of the fold. It is safe for concurrent use.
type Monitor struct {
	options Options
	now     func() time.Time

	mu       sync.Mutex
	analyzer *Analyzer
	// held keeps the live observations while the past is being fetched; see backfill.
	held        []observe.Observation
	backfilling bool
	ended       bool
}

// New returns a monitor that holds what it is told until it starts.
func New(o Options) *Monitor {
	m := &Monitor{options: o, now: systemClock().now, analyzer: NewAnalyzer(), backfilling: true}
	if o.Clock != nil {
		m.now = func() time.Time { return o.Clock().UTC().Truncate(time.Millisecond) }
	}
	m.Observe(observe.Observation{At: m.Now(), Settings: &o.Settings})
	return m
}

// Start begins to read the sources, and is called once. stop ends the run and returns its last snapshot.
func (m *Monitor) Start(sources []collectors.Collector) (stop func() *view.Snapshot) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	collect := func(sources []collectors.Collector) {
		for _, source := range sources {
			running.Go(func() { m.Collect(ctx, source) })
		}
	}
	var prompt, late []collectors.Collector
	for _, source := range sources {
		if collectors.HasPast(source) && m.options.Clock == nil {
			late = append(late, source)
		} else {
			prompt = append(prompt, source)
		}
	}
	collect(prompt)
	if len(late) == 0 {
		m.backfill(ctx, nil)
	} else {
		m.mu.Lock()
		m.analyzer.AwaitPast()
		m.mu.Unlock()
		running.Go(func() {
			m.backfill(ctx, late)
			collect(late)
		})
	}
	if m.options.Clock == nil {
		running.Go(func() { m.keepTicking(ctx) })
	}
	return func() *view.Snapshot {
		cancel()
		running.Wait()
		return m.tick(true)
	}
}

func (m *Monitor) keepTicking(ctx context.Context) {
	every := min(m.options.Interval, slowestTick)
	ticker := time.NewTicker(min(tickLag, every/2))
	defer ticker.Stop()
	for first := true; ; first = false {
		select {
		case <-ticker.C:
			if first {
				ticker.Reset(every)
			}
			m.Tick()
		case <-ctx.Done():
			return
		}
	}
}

// Tick takes a snapshot now. Only a monitor with a clock of its caller's needs to be told.
func (m *Monitor) Tick() *view.Snapshot { return m.tick(false) }

// Collect runs one collector until ctx ends. A drill uses it for sources that come and go.
func (m *Monitor) Collect(ctx context.Context, source collectors.Collector) {
	source.Run(ctx, untilDone{m, ctx.Done()})
}

// untilDone keeps the read that stopping cuts short from being booked as a failure of its source.
type untilDone struct {
	*Monitor
	done <-chan struct{}
}

func (s untilDone) Observe(o observe.Observation) {
	select {
	case <-s.done:
	default:
		s.Monitor.Observe(o)
	}
}

// Now is the time to put on an observation.
func (m *Monitor) Now() time.Time { return m.now() }

// Observe applies an observation, which shows from the next tick on. One without a time happened now.
func (m *Monitor) Observe(o observe.Observation) {
	if o.At.IsZero() {
		o.At = m.Now()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.ended {
		m.apply(o)
	}
}

func (m *Monitor) apply(o observe.Observation) {
	m.analyzer.Apply(o)
	if m.backfilling {
		m.held = append(m.held, o)
	} else {
		m.record(m.analyzer, o, true)
	}
}

// record passes on an observation that a has just applied.
func (m *Monitor) record(a *Analyzer, o observe.Observation, present bool) {
	if m.options.Record != nil {
		m.options.Record(o)
	}
	if o.Tick && m.options.Recorded != nil {
		m.options.Recorded(a.Snapshot(), present)
	}
}

func (m *Monitor) tick(last bool) *view.Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.apply(observe.Observation{At: m.Now(), Tick: true})
	m.ended = last
	s := m.analyzer.Snapshot()
	if m.options.Each != nil {
		m.options.Each(s)
	}
	return s
}

// Snapshot returns the state at the latest tick.
func (m *Monitor) Snapshot() *view.Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.analyzer.Snapshot()
}

// Clients returns a page of the client table.
func (m *Monitor) Clients(q view.ClientQuery) view.ClientPage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.analyzer.Clients(q)
}

// Client returns one client with its history.
func (m *Monitor) Client(id string) (view.ClientDetail, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.analyzer.Client(id)
}
