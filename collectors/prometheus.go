package collectors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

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

// prometheus reads the same raw series as a scrape would, for every target, through the query API.
type prometheus struct {
	schedule
	name  string
	api   endpoint
	lens  *lens
	since time.Duration
	// apart is set when metrics URLs are read too, which may be of the same servers.
	apart bool

	skew    time.Duration
	targets targets
	// asked is when the last read that worked began.
	asked     time.Time
	announced bool
}

func (s setup) prometheus() (source, error) {
	base, err := parseAddress(s.Prometheus, "", s.access)
	if err != nil {
		return nil, fmt.Errorf("--prometheus: %w", err)
	}
	if base.by != "" {
		return nil, errors.New("--prometheus takes one plain URL: several would count the same servers twice")
	}
	every := prometheusInterval
	if s.Interval != 0 {
		every = s.Interval
	}
	return &prometheus{
		schedule: schedule{every, max(queryTimeout, 2*every)},
		name:     s.names.claim(base.url.Host), api: queryEndpoint(base.endpoint),
		lens: s.lens, since: s.Since, apart: len(s.Metrics) > 0, targets: targets{lens: s.lens},
	}, nil
}

func (p *prometheus) Run(ctx context.Context, sink Sink) {
	defer p.api.client.CloseIdleConnections()
	if !p.announced {
		sink.Observe(p.contact(p.name, sink.Now(), observe.Contact{State: observe.ContactPending}))
	}
	p.poll(ctx, sink, p.name, p)
}

func (p *prometheus) Backfill(ctx context.Context, now time.Time) []observe.Observation {
	ctx, cancel := context.WithTimeout(ctx, backfillTimeout)
	defer cancel()
	began := time.Now()
	result, err := p.readSince(ctx, func() time.Time { return now.Add(time.Since(began)) }, p.since)
	if errors.Is(err, errNoSeries) {
		return nil // Run says so
	}
	if err != nil {
		return []observe.Observation{{At: now, Warning: "the past could not be read from " + p.name + ": " + explain(err, backfillTimeout)}}
	}
	first := now
	for i := range result.observations {
		result.observations[i].Source = p.name
		if at := result.observations[i].At; at.Before(first) {
			first = at
		}
	}
	past := slices.Insert(result.observations, 0, p.contact(p.name, first, observe.Contact{State: observe.ContactPending}))
	// The contacts that a live run would have made, or the source would look stale all through the past.
	for at := first; at.Before(now); at = at.Add(max(p.every, time.Second)) {
		past = append(past, p.contact(p.name, at, observe.Contact{State: observe.ContactUp}))
	}
	past = append(past, p.contact(p.name, now, p.outcome(result.warnings, nil)))
	slices.SortStableFunc(past, func(a, b observe.Observation) int { return a.At.Compare(b.At) })
	p.announced = true
	return past
}

func (p *prometheus) read(ctx context.Context, now func() time.Time) (found, error) {
	return p.readSince(ctx, now, 0)
}

var errNoSeries = errors.New("has no recent series of a known server or of the selectors: check --match, and see 'stormwatch check'")

// readSince reads what is new. The first time, that is the latest sample of each target and all within since.
func (p *prometheus) readSince(ctx context.Context, now func() time.Time, since time.Duration) (found, error) {
	s := &session{api: p.api, now: now, began: now(), skew: &p.skew}
	back := max(since, lookback)
	if !p.asked.IsZero() {
		back = min(max(s.began.Sub(p.asked)+lateness, p.targets.longestWait(s.began.Add(p.skew))), maxCatchUp)
	}
	b, err := p.fetch(ctx, s, back)
	if err != nil {
		return found{}, err
	}
	b.now, b.skew, b.partial = s.began.Add(p.skew), p.skew, len(s.warnings) > 0
	b.from, b.reportFrom = b.now.Add(-back), b.now.Add(-back)
	if p.asked.IsZero() {
		b.reportFrom = b.now.Add(-since)
	}
	result, err := p.targets.take(b)
	if err != nil {
		return found{}, err
	}
	p.asked, result.warnings = s.began, append(result.warnings, s.warnings...)
	switch {
	case len(p.targets.all) == 0 && b.partial:
		return found{}, fmt.Errorf("%w (%s)", errNoSeries, summary(s.warnings))
	case len(p.targets.all) == 0:
		return found{}, errNoSeries
	case p.apart:
		setApart(result.observations)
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
func (p *prometheus) candidates() []*preset {
	own := p.lens.own.Active
	switch {
	case p.lens.chosen:
		return p.lens.presets[:1]
	case len(own) > 0:
		return slices.DeleteFunc(slices.Clone(p.lens.presets), func(each *preset) bool { return !each.resembles(own) })
	}
	return p.lens.presets
}

// fetch asks first for the series that identify a server. Prometheus stores a scrape all at once, so a
// scrape that shows in that answer is in all the later ones.
func (p *prometheus) fetch(ctx context.Context, s *session, back time.Duration) (batch, error) {
	f := fetcher{session: s, scope: p.lens.scope, asked: map[string]bool{}}
	candidates := p.candidates()
	var detect selector
	for _, candidate := range candidates {
		detect = append(detect, candidate.Detect...)
	}
	var b batch
	b.measures = f.families(ctx, detect, nil, back)

	terms, started := p.lens.own.measures(), p.lens.own.Started
	for _, candidate := range candidates {
		present := slices.ContainsFunc(b.measures, func(each stored) bool { return candidate.Detect.named(frame{each.name: nil}) })
		if !present && !p.lens.chosen {
			continue
		}
		used := candidate
		if p.lens.chosen || candidate.resembles(terms) {
			used = candidate.with(p.lens.own)
		}
		terms, started = slices.Concat(terms, used.measures()), slices.Concat(started, candidate.Started)
	}
	b.measures = append(b.measures, f.terms(ctx, terms, back)...)
	serverJobs := p.targets.jobs(b.measures, func(t *target) bool { return t.preset != nil })

	// Convergence is about the present, and the past of every client would be a large query.
	clients := f.terms(ctx, p.lens.clientVersion, min(back, lookback))
	clientJobs := slices.DeleteFunc(p.targets.jobs(clients, func(t *target) bool { return t.client }), func(job string) bool {
		return slices.Contains(serverJobs, job)
	})
	b.measures = append(b.measures, clients...)

	up := selector{{family: upFamily}}
	if len(serverJobs) > 0 {
		b.context = f.families(ctx, slices.Concat(up, started), matchers{oneOf("job", serverJobs)}, back)
	}
	if len(clientJobs) > 0 {
		b.context = append(b.context, f.families(ctx, up, matchers{oneOf("job", clientJobs)}, min(back, lookback))...)
	}
	return b, f.err
}

// fetcher makes queries one after another, none twice, until one fails.
type fetcher struct {
	*session
	scope matchers
	asked map[string]bool
	err   error
}

// families fetches every series of s's families, that also match within, in one query.
func (f *fetcher) families(ctx context.Context, s selector, within matchers, back time.Duration) []stored {
	var names []string
	for _, t := range s {
		if !f.asked[t.family] {
			names = append(names, t.family)
		}
	}
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		f.asked[name] = within == nil
	}
	return f.ask(ctx, slices.Concat(matchers{oneOf(prommodel.MetricNameLabel, names)}, within, f.scope).String(), back)
}

// terms leaves the matching of labels to Prometheus, since a family such as http_requests_total can be huge.
func (f *fetcher) terms(ctx context.Context, s selector, back time.Duration) []stored {
	all := f.families(ctx, slices.DeleteFunc(slices.Clone(s), func(t term) bool { return len(t.matchers) > 0 }), nil, back)
	for _, t := range s {
		if query := t.query(f.scope); !f.asked[t.family] && !f.asked[query] {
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
