package promapi

import (
	"context"
	"slices"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/series"
)

const (
	// maxFrontJobs is how many jobs of proxies are worth reading to find the one.
	maxFrontJobs = 5
	// A proxy agrees with the servers when their counts of streams are within agreement of each other, and
	// at least fewStreams. It takes enoughAgreement scrapes to admit it, and hopeless to stop looking.
	agreement       = 1.25
	fewStreams      = 5
	enoughAgreement = 3
	hopeless        = 360
)

// front finds the proxy in front of the servers that the user named. A Prometheus has other teams' proxies
// too, so it must be the only one whose streams are as many as the servers'.
type front struct {
	// presets is empty when no proxy is looked for.
	presets []*extract.Preset
	// abandoned is set once the search is given up, and admitted once it has found job.
	abandoned, admitted bool
	job                 string
	agreed              map[string]int
	compared            int
}

func newFront(o Options) *front {
	if o.Apart {
		return &front{}
	}
	return &front{presets: o.Extractor.FrontProxies(), agreed: map[string]int{}}
}

// fetch returns the series of the proxies that are still in question. Until one is admitted, a failure costs only them.
func (f *front) fetch(ctx context.Context, r *round, back time.Duration, serversFound bool) ([]stored, error) {
	if len(f.presets) == 0 || f.abandoned || (!serversFound && !f.admitted) {
		return nil, nil
	}
	queries := newFetcher(r, nil)
	if f.admitted {
		queries.scope = series.Matchers{{Label: "job", Value: f.job}}
	}
	found := queries.families(ctx, detectTerms(f.presets), nil, back)
	jobs := new(targets).jobs(found, nil)
	if f.abandoned = len(jobs) > maxFrontJobs; f.abandoned {
		return nil, nil
	}
	if len(jobs) > 0 {
		queries.scope = series.Matchers{series.OneOf("job", jobs)}
	}
	var terms series.Selector
	for _, p := range present(f.presets, found) {
		terms = slices.Concat(terms, p.Measures(), p.Started)
	}
	found = append(found, queries.terms(ctx, terms, back)...)
	switch {
	case queries.err == nil, f.admitted, tooMuch(queries.err) && back > lookback:
		return found, queries.err
	case tooMuch(queries.err):
		f.abandoned = true
	}
	r.series, r.points = 0, 0
	return nil, nil
}

func (f *front) isProxy(t *target) bool {
	return t.preset != nil && t.preset.Proxy && len(f.presets) > 0
}

// counts reports whether a target's readings are passed on, and follows whether it is still read.
func (f *front) counts(t *target) bool { return !f.isProxy(t) || (f.admitted && t.job() == f.job) }

func (f *front) follows(t *target) bool { return f.counts(t) || (!f.admitted && !f.abandoned) }

// compare holds the streams of a proxy's job against the servers', at the time of one of its scrapes.
func (f *front) compare(proxy *target, all []*target) {
	if f.admitted || f.abandoned {
		return
	}
	var proxied, served float64
	for _, t := range all {
		switch {
		case proxy.surveyed.at.Sub(t.surveyed.at) > t.surveyed.staleAfter:
		case !f.isProxy(t):
			served += t.surveyed.streams
		case t.job() == proxy.job():
			proxied += t.surveyed.streams
		}
	}
	if served >= fewStreams {
		if f.compared++; proxied <= served*agreement && served <= proxied*agreement {
			f.agreed[proxy.job()]++
		}
	}
}

// decide admits the one job that agrees.
func (f *front) decide() {
	if f.admitted || f.abandoned {
		return
	}
	var jobs []string
	for job, n := range f.agreed {
		if n >= min(enoughAgreement, f.compared) {
			jobs = append(jobs, job)
		}
	}
	if len(jobs) == 1 {
		f.admitted, f.job = true, jobs[0]
	}
	f.abandoned = len(jobs) > 1 || (len(jobs) == 0 && f.compared > hopeless)
}
