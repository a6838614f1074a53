package promapi

import (
	"context"
	"slices"
	"time"

	prommodel "github.com/prometheus/common/model"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/series"
)

// redetectEvery is how often every preset is looked for in a store where each takes a query of its own.
const redetectEvery = time.Minute

// candidates returns the presets to look for. A Prometheus holds every kind of server in the company, so
// the user's choice of preset or of --active rules the others out.
func (p *Reader) candidates() []*extract.Preset {
	own := p.extractor.Own.Active
	switch {
	case p.extractor.Chosen:
		return p.extractor.Presets[:1]
	case len(own) > 0:
		return slices.DeleteFunc(slices.Clone(p.extractor.Presets), func(each *extract.Preset) bool { return !each.Resembles(own) })
	case p.brokersAside:
		return slices.DeleteFunc(slices.Clone(p.extractor.Presets), func(each *extract.Preset) bool { return each.Broker })
	}
	return p.extractor.Presets
}

// toDetect returns the candidates that this round looks for.
func (p *Reader) toDetect(r *round) []*extract.Preset {
	candidates := p.candidates()
	if !p.store.exactNames || !r.live || p.extractor.Chosen || r.began.Sub(p.detected) >= redetectEvery {
		p.detected = r.began
		return candidates
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(each *extract.Preset) bool {
		return !slices.ContainsFunc(p.targets.all, func(t *target) bool { return t.history.Preset == each })
	})
}

// fetch reads the servers' series as far as back, and the clients' as far as clientsBack. It asks first for
// those that identify a server: Prometheus stores a scrape all at once, so a scrape that shows in that
// answer is in all the later ones.
func (p *Reader) fetch(ctx context.Context, r *round, back, clientsBack time.Duration) (batch, error) {
	f, own := newFetcher(r, p.extractor.Scope), p.extractor.Own
	candidates := p.toDetect(r)
	var b batch
	b.measures = p.setBrokersAside(f.families(ctx, detectTerms(candidates), nil, back))

	terms, started := own.Measures(), own.Started
	if !p.extractor.Chosen {
		candidates = present(candidates, b.measures)
	}
	for _, candidate := range candidates {
		if p.extractor.Chosen || candidate.Resembles(own.Measures()) {
			candidate = candidate.With(own)
		}
		terms, started = slices.Concat(terms, candidate.Measures()), slices.Concat(started, candidate.Started)
	}
	b.measures = append(b.measures, f.terms(ctx, terms, back)...)
	if f.err == nil {
		var proxies []stored
		proxies, f.err = p.targets.front.fetch(ctx, r, back, b.measures)
		b.measures = append(b.measures, proxies...)
	}
	serverJobs := p.targets.jobs(b.measures, func(t *target) bool { return t.preset != nil && p.targets.front.follows(t) })

	var clients []stored
	if clientsBack > 0 {
		clients = f.terms(ctx, p.extractor.ClientVersion, clientsBack)
	}
	clientJobs := slices.DeleteFunc(p.targets.jobs(clients, func(t *target) bool { return t.client }), func(job string) bool {
		return slices.Contains(serverJobs, job)
	})
	b.measures = append(b.measures, clients...)

	up := series.Selector{{Family: upFamily}}
	if len(serverJobs) > 0 {
		b.context = f.families(ctx, slices.Concat(up, started), series.Matchers{series.OneOf("job", serverJobs)}, back)
	}
	if len(clientJobs) > 0 {
		b.context = append(b.context, f.families(ctx, up, series.Matchers{series.OneOf("job", clientJobs)}, clientsBack)...)
	}
	b.partial, b.marksStale = len(r.warnings) > 0, r.marksStale
	return b, f.err
}

func detectTerms(presets []*extract.Preset) (terms series.Selector) {
	for _, p := range presets {
		terms = append(terms, p.Detect...)
	}
	return terms
}

// present returns the presets that some of the series identify.
func present(presets []*extract.Preset, among []stored) []*extract.Preset {
	f := series.Frame{}
	for _, each := range among {
		f.Add(series.Sample{Name: each.name, Labels: each.labels})
	}
	return slices.DeleteFunc(slices.Clone(presets), func(p *extract.Preset) bool { return !p.Detect.Any(f) })
}

// fetcher makes queries one after another, none twice, until one fails.
type fetcher struct {
	*round
	scope series.Matchers
	asked map[string]bool
	err   error
}

func newFetcher(r *round, scope series.Matchers) *fetcher {
	return &fetcher{round: r, scope: scope, asked: map[string]bool{}}
}

// families fetches every series of s's families, that also match within, in one query where the store allows.
func (f *fetcher) families(ctx context.Context, s series.Selector, within series.Matchers, back time.Duration) (all []stored) {
	var names []string
	for _, t := range s {
		if !f.asked[t.Family] && !slices.Contains(names, t.Family) {
			names = append(names, t.Family)
		}
	}
	for _, name := range names {
		f.asked[name] = within == nil
	}
	within = slices.Concat(within, f.scope)
	if len(names) > 1 && !f.exactNames {
		all = f.ask(ctx, slices.Concat(series.Matchers{series.OneOf(prommodel.MetricNameLabel, names)}, within).String(), back)
		if !refusesNamePatterns(f.err) {
			return all
		}
		f.exactNames, f.err = true, nil
	}
	for _, name := range names {
		all = append(all, f.ask(ctx, series.Term{Family: name}.Query(within), back)...)
	}
	return all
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

func (f *fetcher) ask(ctx context.Context, promql string, back time.Duration) (answer []stored) {
	if f.err == nil {
		answer, f.err = f.samples(ctx, promql, back)
	}
	return answer
}
