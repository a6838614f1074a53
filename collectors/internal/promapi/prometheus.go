// Package promapi reads raw samples through Prometheus's query API, and sorts them back into scrapes.
package promapi

import (
	"context"
	"fmt"
	"sync"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/source"

	"stormwatch/model/observe"
)

const (
	// lookback finds the latest sample of a target, as in Prometheus itself.
	lookback = 5 * time.Minute
	// lateness is how long after its timestamp a new target's sample may turn up.
	lateness = 30 * time.Second
	// maxCatchUp is how much is read after Prometheus has been out of reach.
	maxCatchUp   = 15 * time.Minute
	queryTimeout = 10 * time.Second
)

// Reader reads the same raw series as a scrape would, for every target, through the query API.
type Reader struct {
	source.Schedule
	name      string
	extractor *extract.Extractor
	since     time.Duration
	lookBack  bool
	// preview reads the present while this one reads the past.
	preview *Reader
	// apart is set when metrics URLs are read too, which may be of the same servers.
	apart bool

	store   store
	beside  []Query
	targets targets
	// asked is when the last read that worked began.
	asked     time.Time
	announced bool
	// catchUp is how much one read may ask for. It shrinks while the store refuses.
	catchUp time.Duration
	// brokersAside is set once a server has been seen that is not a broker.
	brokersAside bool
	// detected is when every preset was last looked for.
	detected time.Time
	// besideUntil is the last step that the queries beside the storm have been read for.
	besideUntil time.Time
}

// Options say which Prometheus to read, and how.
type Options struct {
	Name      string
	Base      fetch.Endpoint
	Extractor *extract.Extractor
	// Every is the time between reads, and Since how much of the past is read.
	Every, Since time.Duration
	// LookBack makes it go further, to the last time that was calm for as long as Since.
	LookBack bool
	// Apart is set when metrics URLs are read too, which may be of the same servers.
	Apart  bool
	Beside []Query
}

// New returns a reader, without touching the network.
func New(o Options) *Reader {
	p := newReader(o)
	o.Beside = nil
	p.preview = newReader(o)
	return p
}

func newReader(o Options) *Reader {
	return &Reader{
		Schedule: source.Schedule{Every: o.Every, Timeout: max(queryTimeout, 2*o.Every)},
		name:     o.Name, store: store{api: queryEndpoint(o.Base)}, beside: o.Beside, catchUp: maxCatchUp,
		extractor: o.Extractor, since: o.Since, lookBack: o.LookBack, apart: o.Apart, targets: newTargets(o.Extractor, newFront(o)),
	}
}

// Run reads what is new, once an interval, until ctx ends.
func (p *Reader) Run(ctx context.Context, sink source.Sink) {
	defer p.Close()
	var beside sync.WaitGroup
	defer beside.Wait()
	if len(p.beside) > 0 {
		own := p.store // so that a slow query holds up no reading
		beside.Go(func() { p.followBeside(ctx, sink, &own) })
	}
	if !p.announced {
		sink.Observe(p.Contact(p.name, sink.Now(), observe.Contact{State: observe.ContactPending}))
	}
	p.Poll(ctx, sink, p.name, p)
}

// Read returns what is new. The first time, that is the latest sample of each target.
func (p *Reader) Read(ctx context.Context, now func() time.Time) (source.Result, error) {
	began, skew := now(), p.store.skew
	r := &round{store: &p.store, now: now, began: began, at: began.Add(skew), live: true}
	back := lookback
	if !p.asked.IsZero() {
		back = max(r.began.Sub(p.asked)+lateness, p.targets.longestWait(r.at))
	}
	back = min(back, p.catchUp)
	b, err := p.fetch(ctx, r, back, min(back, lookback))
	if err != nil {
		if tooMuch(err) {
			p.catchUp = max(back/2, lateness)
		}
		return source.Result{}, err
	}
	if p.store.skew != skew { // the answers have shown that it asked for the wrong time
		skew, p.detected = p.store.skew, time.Time{}
		r = &round{store: &p.store, now: now, began: began, at: began.Add(skew), live: true}
		if b, err = p.fetch(ctx, r, back, min(back, lookback)); err != nil {
			return source.Result{}, err
		}
	}
	b.now, b.skew = r.at, skew
	b.from, b.reportFrom = b.now.Add(-back), b.now.Add(-back)
	if p.asked.IsZero() {
		b.reportFrom = b.now
	}
	result, err := p.take(b)
	if err != nil {
		return source.Result{}, err
	}
	p.asked, p.catchUp, result.Warnings = r.began, maxCatchUp, append(result.Warnings, r.warnings...)
	switch {
	case len(p.targets.all) == 0 && b.partial:
		return source.Result{}, fmt.Errorf("%w (%s)", errNoSeries, source.Summary(r.warnings))
	case len(p.targets.all) == 0:
		return source.Result{}, errNoSeries
	}
	return result, nil
}

func (p *Reader) take(b batch) (source.Result, error) {
	result, err := p.targets.take(b)
	if p.apart {
		setApart(result.Observations)
	}
	return result, err
}

var errNoSeries = source.EmptyError("it answers, but has no recent series of a known server or of the selectors: run 'stormwatch check' with the same flags")

// setApart moves readings to layers of their own, behind those that are read directly. Nothing tells for
// sure whether a target is also one of the URLs, and layers are never added up.
func setApart(observations []observe.Observation) {
	for _, o := range observations {
		switch r := o.Reading; {
		case r == nil:
		case r.Proxy:
			r.Preset += " via Prometheus"
		default:
			r.Preset, r.Proxy = "Prometheus", true
		}
	}
}

// Close drops the idle connections.
func (p *Reader) Close() { p.store.api.Client.CloseIdleConnections() }
