package promapi

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/series"
	"stormwatch/model/observe"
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
// too, so --match must name its job, or it must be the only one whose streams are as many as the servers'.
type front struct {
	// presets is empty when no proxy is looked for.
	presets []*extract.Preset
	scope   series.Matchers
	// named has the jobs of --match, admitted those that are read, and seen every job that has a proxy.
	named, admitted []string
	seen            map[string]bool
	// abandoned is set once the search is given up, and told once the user has heard that a proxy is not read.
	abandoned, told bool
	agreed          map[string]int
	compared        int
}

func newFront(o Options) *front {
	if o.Apart {
		return &front{}
	}
	return &front{
		presets: o.Extractor.FrontProxies(), scope: o.Extractor.Scope, named: o.Extractor.NamedJobs(),
		seen: map[string]bool{}, agreed: map[string]int{},
	}
}

func (f *front) searching() bool { return len(f.admitted) == 0 && !f.abandoned }

// fetch returns the series of the proxies that are still in question. Until one is admitted, a failure costs only them.
func (f *front) fetch(ctx context.Context, r *round, back time.Duration, servers []stored) ([]stored, error) {
	if len(f.presets) == 0 || f.abandoned || (len(servers) == 0 && f.searching()) {
		return nil, nil
	}
	queries := newFetcher(r, f.scope)
	if !f.searching() {
		queries.scope = f.within(slices.Concat(f.admitted, f.named))
	}
	found := queries.families(ctx, detectTerms(f.presets), nil, back)
	jobs := new(targets).jobs(apartFrom(servers, found), nil)
	if f.meet(jobs, new(targets).jobs(servers, nil)); f.abandoned || len(jobs) == 0 {
		found = nil
	} else {
		queries.scope = f.within(jobs)
	}
	var terms series.Selector
	for _, p := range present(f.presets, found) {
		terms = slices.Concat(terms, p.Measures(), p.Started)
	}
	found = append(found, queries.terms(ctx, terms, back)...)
	switch {
	case queries.err == nil, len(f.admitted) > 0, tooMuch(queries.err) && back > lookback:
		return apartFrom(servers, found), queries.err
	case tooMuch(queries.err):
		f.abandoned = true
	}
	r.series, r.points = 0, 0
	return nil, nil
}

func (f *front) within(jobs []string) series.Matchers {
	return slices.Concat(f.scope, series.Matchers{series.OneOf("job", jobs)})
}

// meet admits the jobs that the user named. One that has the servers too, such as kubernetes-pods, may hold any proxy.
func (f *front) meet(jobs, serverJobs []string) {
	for _, job := range jobs {
		if !f.seen[job] && slices.Contains(f.named, job) && !slices.Contains(serverJobs, job) {
			f.admitted = append(f.admitted, job)
		}
		f.seen[job] = true
	}
	f.abandoned = f.searching() && len(jobs) > maxFrontJobs
}

// apartFrom leaves out the series of the servers' own targets, since a server can be built into a proxy.
func apartFrom(servers, proxies []stored) []stored {
	if len(proxies) == 0 {
		return nil
	}
	taken := map[address]bool{}
	for _, s := range servers {
		taken[addressOf(s.labels)] = true
	}
	return slices.DeleteFunc(slices.Clone(proxies), func(s stored) bool { return taken[addressOf(s.labels)] })
}

// address is the two labels that Prometheus adds to every series of a target.
type address struct{ job, instance string }

func addressOf(l series.Labels) address { return address{l.Get("job"), l.Get("instance")} }

func (f *front) isProxy(t *target) bool {
	return t.preset != nil && t.preset.Proxy && len(f.presets) > 0
}

// counts reports whether a target's readings are passed on, and follows whether it is still read.
func (f *front) counts(t *target) bool { return !f.isProxy(t) || slices.Contains(f.admitted, t.job()) }

func (f *front) follows(t *target) bool { return f.counts(t) || f.searching() }

// search goes through the scrapes of a batch, and admits a proxy if they settle which it is.
func (f *front) search(scrapes []scrape, all []*target) {
	if len(f.presets) == 0 || !f.searching() {
		return
	}
	for _, s := range scrapes {
		switch t := s.of; {
		case s.failed():
			t.surveyed.streams = 0
		case s.sighted:
			t.surveyed.streams, t.surveyed.at, t.surveyed.staleAfter = s.streams, s.at, t.staleAfter()
			if !s.next.IsZero() {
				t.surveyed.staleAfter = s.next.Sub(s.at)
			}
			if f.isProxy(t) {
				f.compare(t, all)
			}
		}
	}
	f.decide()
}

// compare holds the streams of a proxy's job against the servers', at the time of one of its scrapes.
func (f *front) compare(proxy *target, all []*target) {
	var proxied, served float64
	counted := map[*server]bool{}
	for _, t := range all {
		if counted[t.server] || proxy.surveyed.at.Sub(t.surveyed.at) > t.surveyed.staleAfter {
			continue
		}
		counted[t.server] = t.server != nil
		switch {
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
	var jobs []string
	for job, n := range f.agreed {
		if n >= min(enoughAgreement, f.compared) {
			jobs = append(jobs, job)
		}
	}
	if len(jobs) == 1 {
		f.admitted = jobs
	}
	f.abandoned = len(jobs) > 1 || (len(jobs) == 0 && f.compared > hopeless)
}

// unread says which proxies were found and are not read. It is empty when there are none, or one is read.
func (f *front) unread() string {
	if len(f.admitted) > 0 || len(f.seen) == 0 {
		return ""
	}
	jobs := slices.Sorted(maps.Keys(f.seen))
	return fmt.Sprintf("a proxy that is not read, in job %s: if it is in front of these servers, name both jobs, as in --match 'job=~\"%s|SERVERS\"'",
		strings.Join(jobs[:min(len(jobs), maxFrontJobs)], ", "), jobs[0])
}

// notice tells, once, that --match covers a proxy which is not read.
func (f *front) notice(b batch) []observe.Observation {
	if f.told || b.more || len(f.scope) == 0 || f.unread() == "" {
		return nil
	}
	f.told = true
	return []observe.Observation{{At: b.local(b.now), Warning: "--match covers " + f.unread()}}
}
