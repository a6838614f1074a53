// Package promapi reads raw samples through Prometheus's query API, and sorts them back into scrapes.
package promapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"

	prommodel "github.com/prometheus/common/model"

	"stormwatch/model/observe"
)

const (
	// lookback finds the latest sample of a target, as in Prometheus itself.
	lookback = 5 * time.Minute
	// lateness is how long after its timestamp a new target's sample may turn up.
	lateness = 30 * time.Second
	// maxCatchUp is how much is read after Prometheus has been out of reach.
	maxCatchUp      = 15 * time.Minute
	queryTimeout    = 10 * time.Second
	backfillTimeout = 30 * time.Second
)

// Reader reads the same raw series as a scrape would, for every target, through the query API.
type Reader struct {
	source.Schedule
	name      string
	api       fetch.Endpoint
	extractor *extract.Extractor
	since     time.Duration
	// apart is set when metrics URLs are read too, which may be of the same servers.
	apart bool

	skew    time.Duration
	targets targets
	// asked is when the last read that worked began.
	asked     time.Time
	announced bool
}

// Options say which Prometheus to read, and how.
type Options struct {
	Name      string
	Base      fetch.Endpoint
	Extractor *extract.Extractor
	// Every is the time between reads, and Since how far back a backfill goes.
	Every, Since time.Duration
	// Apart is set when metrics URLs are read too, which may be of the same servers.
	Apart bool
}

// New returns a reader, without touching the network.
func New(o Options) *Reader {
	return &Reader{
		Schedule: source.Schedule{Every: o.Every, Timeout: max(queryTimeout, 2*o.Every)},
		name:     o.Name, api: queryEndpoint(o.Base),
		extractor: o.Extractor, since: o.Since, apart: o.Apart, targets: targets{extractor: o.Extractor},
	}
}

// Run reads what is new, once an interval, until ctx ends.
func (p *Reader) Run(ctx context.Context, sink source.Sink) {
	defer p.api.Client.CloseIdleConnections()
	if !p.announced {
		sink.Observe(p.Contact(p.name, sink.Now(), observe.Contact{State: observe.ContactPending}))
	}
	p.Poll(ctx, sink, p.name, p)
}

func (p *Reader) Backfill(ctx context.Context, now time.Time) []observe.Observation {
	ctx, cancel := context.WithTimeout(ctx, backfillTimeout)
	defer cancel()
	began := time.Now()
	result, err := p.readSince(ctx, func() time.Time { return now.Add(time.Since(began)) }, p.since)
	if errors.Is(err, errNoSeries) {
		return nil // Run says so
	}
	if err != nil {
		return []observe.Observation{{At: now, Warning: "the past could not be read from " + p.name + ": " + fetch.Explain(err, backfillTimeout)}}
	}
	first := now
	for i := range result.Observations {
		result.Observations[i].Source = p.name
		if at := result.Observations[i].At; at.Before(first) {
			first = at
		}
	}
	past := slices.Insert(result.Observations, 0, p.Contact(p.name, first, observe.Contact{State: observe.ContactPending}))
	// The contacts that a live run would have made, or the source would look stale all through the past.
	for at := first; at.Before(now); at = at.Add(max(p.Every, time.Second)) {
		past = append(past, p.Contact(p.name, at, observe.Contact{State: observe.ContactUp}))
	}
	past = append(past, p.Contact(p.name, now, p.Outcome(result.Warnings, nil)))
	slices.SortStableFunc(past, func(a, b observe.Observation) int { return a.At.Compare(b.At) })
	p.announced = true
	return past
}

func (p *Reader) Read(ctx context.Context, now func() time.Time) (source.Result, error) {
	return p.readSince(ctx, now, 0)
}

var errNoSeries = errors.New("has no recent series of a known server or of the selectors: check --match, and see 'stormwatch check'")

// readSince reads what is new. The first time, that is the latest sample of each target and all within since.
func (p *Reader) readSince(ctx context.Context, now func() time.Time, since time.Duration) (source.Result, error) {
	s := &round{api: p.api, now: now, began: now(), skew: &p.skew}
	back := max(since, lookback)
	if !p.asked.IsZero() {
		back = min(max(s.began.Sub(p.asked)+lateness, p.targets.longestWait(s.began.Add(p.skew))), maxCatchUp)
	}
	b, err := p.fetch(ctx, s, back)
	if err != nil {
		return source.Result{}, err
	}
	b.now, b.skew, b.partial = s.began.Add(p.skew), p.skew, len(s.warnings) > 0
	b.from, b.reportFrom = b.now.Add(-back), b.now.Add(-back)
	if p.asked.IsZero() {
		b.reportFrom = b.now.Add(-since)
	}
	result, err := p.targets.take(b)
	if err != nil {
		return source.Result{}, err
	}
	p.asked, result.Warnings = s.began, append(result.Warnings, s.warnings...)
	switch {
	case len(p.targets.all) == 0 && b.partial:
		return source.Result{}, fmt.Errorf("%w (%s)", errNoSeries, source.Summary(s.warnings))
	case len(p.targets.all) == 0:
		return source.Result{}, errNoSeries
	case p.apart:
		setApart(result.Observations)
	}
	return result, nil
}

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

// candidates returns the presets to look for. A Prometheus holds every kind of server in the company, so
// the user's choice of preset or of --active rules the others out.
func (p *Reader) candidates() []*extract.Preset {
	own := p.extractor.Own.Active
	switch {
	case p.extractor.Chosen:
		return p.extractor.Presets[:1]
	case len(own) > 0:
		return slices.DeleteFunc(slices.Clone(p.extractor.Presets), func(each *extract.Preset) bool { return !each.Resembles(own) })
	}
	return p.extractor.Presets
}

// fetch asks first for the series that identify a server. Prometheus stores a scrape all at once, so a
// scrape that shows in that answer is in all the later ones.
func (p *Reader) fetch(ctx context.Context, s *round, back time.Duration) (batch, error) {
	f := fetcher{round: s, scope: p.extractor.Scope, asked: map[string]bool{}}
	candidates := p.candidates()
	var detect series.Selector
	for _, candidate := range candidates {
		detect = append(detect, candidate.Detect...)
	}
	var b batch
	b.measures = f.families(ctx, detect, nil, back)

	terms, started := p.extractor.Own.Measures(), p.extractor.Own.Started
	for _, candidate := range candidates {
		present := slices.ContainsFunc(b.measures, func(each stored) bool { return candidate.Detect.Named(series.Frame{each.name: nil}) })
		if !present && !p.extractor.Chosen {
			continue
		}
		used := candidate
		if p.extractor.Chosen || candidate.Resembles(terms) {
			used = candidate.With(p.extractor.Own)
		}
		terms, started = slices.Concat(terms, used.Measures()), slices.Concat(started, candidate.Started)
	}
	b.measures = append(b.measures, f.terms(ctx, terms, back)...)
	serverJobs := p.targets.jobs(b.measures, func(t *target) bool { return t.preset != nil })

	// Convergence is about the present, and the past of every client would be a large query.
	clients := f.terms(ctx, p.extractor.ClientVersion, min(back, lookback))
	clientJobs := slices.DeleteFunc(p.targets.jobs(clients, func(t *target) bool { return t.client }), func(job string) bool {
		return slices.Contains(serverJobs, job)
	})
	b.measures = append(b.measures, clients...)

	up := series.Selector{{Family: upFamily}}
	if len(serverJobs) > 0 {
		b.context = f.families(ctx, slices.Concat(up, started), series.Matchers{series.OneOf("job", serverJobs)}, back)
	}
	if len(clientJobs) > 0 {
		b.context = append(b.context, f.families(ctx, up, series.Matchers{series.OneOf("job", clientJobs)}, min(back, lookback))...)
	}
	return b, f.err
}

// fetcher makes queries one after another, none twice, until one fails.
type fetcher struct {
	*round
	scope series.Matchers
	asked map[string]bool
	err   error
}

// families fetches every series of s's families, that also match within, in one query.
func (f *fetcher) families(ctx context.Context, s series.Selector, within series.Matchers, back time.Duration) []stored {
	var names []string
	for _, t := range s {
		if !f.asked[t.Family] {
			names = append(names, t.Family)
		}
	}
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		f.asked[name] = within == nil
	}
	return f.ask(ctx, slices.Concat(series.Matchers{series.OneOf(prommodel.MetricNameLabel, names)}, within, f.scope).String(), back)
}

// terms leaves the matching of labels to Prometheus, since a family such as http_requests_total can be huge.
func (f *fetcher) terms(ctx context.Context, s series.Selector, back time.Duration) []stored {
	all := f.families(ctx, slices.DeleteFunc(slices.Clone(s), func(t series.Term) bool { return len(t.Matchers) > 0 }), nil, back)
	for _, t := range s {
		if query := t.Query(f.scope); !f.asked[t.Family] && !f.asked[query] {
			f.asked[query] = true
			all = append(all, f.ask(ctx, query, back)...)
		}
	}
	return all
}

func (f *fetcher) ask(ctx context.Context, promql string, back time.Duration) (series []stored) {
	if f.err == nil {
		series, f.err = f.samples(ctx, promql, back)
	}
	return series
}

// Close drops the idle connections.
func (p *Reader) Close() { p.api.Client.CloseIdleConnections() }
