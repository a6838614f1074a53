package promapi

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/identity"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
)

const upFamily = "up"

// batch is the answers of one read of Prometheus. Its times are on Prometheus's clock.
type batch struct {
	// measures are the series that make their target a server or a client. context is up and the start
	// times, of any target in the same jobs.
	measures, context []stored
	// Every query covers the time since from. Scrapes before reportFrom are only learnt from.
	from, reportFrom, now time.Time
	skew                  time.Duration
	// partial is set when the store said that series may be missing, and complete when none can still come.
	partial, complete bool
	// more is set when another batch of the past follows.
	more bool
	// marksStale is that of the store.
	marksStale bool
	// censusEvery is the time between censuses within the batch. With zero, the only one is at its end.
	censusEvery time.Duration
}

// local puts one of Prometheus's times on our clock.
func (b batch) local(at time.Time) time.Time { return at.Add(-b.skew) }

// targets sorts Prometheus's series back into the processes that they were scraped from.
type targets struct {
	extractor *extract.Extractor
	all       []*target
	// byAddress has them by job and instance. Several clusters behind one API can share both.
	byAddress map[address][]*target
	scrapers  map[string]*scraper
	names     source.Names
	// notice is the latest that was given about targets that are not counted.
	notice string
	front  *front

	// intervals has the scrape interval of each job.
	intervals map[string]time.Duration
	// newest is the time of the latest scrape, and counted that of the latest census.
	newest, counted time.Time
}

func newTargets(e *extract.Extractor, f *front) targets {
	return targets{
		extractor: e, front: f,
		byAddress: map[address][]*target{}, scrapers: map[string]*scraper{}, intervals: map[string]time.Duration{},
	}
}

// jobs returns the jobs of some series, and of the listed targets that pass a test.
func (ts *targets) jobs(series []stored, also func(*target) bool) []string {
	jobs := map[string]bool{}
	for _, s := range series {
		jobs[s.labels.Get("job")] = true
	}
	for _, t := range ts.all {
		if !t.gone && also(t) {
			jobs[t.job()] = true
		}
	}
	return slices.Sorted(maps.Keys(jobs))
}

// longestWait returns how long ago the oldest of the targets' latest scrapes was. It leaves out those that the
// rest have long left behind, or every read would ask for minutes of all the others.
func (ts *targets) longestWait(now time.Time) (longest time.Duration) {
	for _, t := range ts.all {
		if !t.gone && !t.last.IsZero() && t.scraper.newest.After(ts.newest.Add(-lookback-t.staleAfter())) {
			longest = max(longest, now.Sub(t.last))
		}
	}
	return longest
}

// find returns the target of a series. Of several that fit, as when a label was added, it has the most labels.
func (ts *targets) find(l series.Labels) (found *target) {
	for _, t := range ts.byAddress[addressOf(l)] {
		if l.Includes(t.labels) && (found == nil || len(t.labels) > len(found.labels)) {
			found = t
		}
	}
	return found
}

func (ts *targets) add(l series.Labels, hasUp bool) *target {
	t := &target{labels: l, hasUp: hasUp, scraper: ts.scraperOf(l), listing: listing{gone: true}}
	ts.all, ts.byAddress[addressOf(l)] = append(ts.all, t), append(ts.byAddress[addressOf(l)], t)
	return t
}

// assign hands each series to its target, which has the labels of its up series if there is one.
func (ts *targets) assign(b batch) {
	ups := map[address][]series.Labels{}
	for _, s := range b.context {
		if s.name == upFamily {
			ups[addressOf(s.labels)] = append(ups[addressOf(s.labels)], s.labels)
		}
	}
	for _, s := range b.measures {
		var up series.Labels
		for _, each := range ups[addressOf(s.labels)] {
			if len(each) > len(up) && s.labels.Includes(each) {
				up = each
			}
		}
		t := ts.find(s.labels)
		switch {
		case up != nil && (t == nil || (t.hasUp && len(up) > len(t.labels))):
			t = ts.add(up, true)
		case t == nil:
			t = ts.add(slices.DeleteFunc(slices.Clone(s.labels), func(l series.Label) bool {
				return l.Name != "job" && l.Name != "instance" && !slices.Contains(identity.ReplicaLabels, l.Name)
			}), false)
		}
		t.fresh = append(t.fresh, s)
	}
	for _, s := range b.context {
		// An up with more labels is of a new target, whose other series have yet to arrive.
		if t := ts.find(s.labels); t != nil && (s.name != upFamily || !t.hasUp || len(s.labels) == len(t.labels)) {
			s.context = true
			t.fresh = append(t.fresh, s)
		}
	}
}

// adopt adds the targets that have been down all along, in jobs where every target that answers is one of
// ours. Without them a sum would pass for whole, and a deploy for converged. It returns the other jobs.
func (ts *targets) adopt(b batch) (shared map[string]bool) {
	ours, shared := map[string]bool{}, map[string]bool{}
	var strangers []stored
	for _, s := range b.context {
		switch job := s.labels.Get("job"); {
		case s.name != upFamily:
		case ts.find(s.labels) != nil:
			ours[job] = true
		case slices.ContainsFunc(s.points, func(p point) bool { return p.value > 0 }):
			shared[job] = true
		default:
			strangers = append(strangers, s)
		}
	}
	for _, s := range strangers {
		if job := s.labels.Get("job"); ours[job] && !shared[job] {
			ts.add(s.labels, true).fresh = []stored{s}
		}
	}
	return shared
}

// sort returns the new scrapes of all targets, oldest first.
func (ts *targets) sort(b batch) (scrapes []scrape) {
	ts.assign(b)
	shared := ts.adopt(b)
	for _, t := range ts.all {
		scrapes, t.fresh, t.sharesJob = append(scrapes, t.scrapes(b)...), nil, shared[t.job()]
	}
	slices.SortStableFunc(scrapes, func(a, b scrape) int { return a.at.Compare(b.at) })
	return scrapes
}

// survey is a first pass, so that what a batch's end shows holds for its start: which routes carry streams, which
// targets are one server, which proxy is in front of the servers, and what a target is that begins by being down.
func (ts *targets) survey(scrapes []scrape, b batch) {
	for _, t := range ts.all {
		t.trail = t.trail.Recent()
	}
	for i := range scrapes {
		ts.sight(&scrapes[i], b)
	}
	ts.group(b.from)
	ts.front.search(scrapes, ts.all)

	siblings := map[string]*target{}
	for _, t := range ts.all {
		if t.preset != nil || t.client {
			siblings[t.job()] = cmp.Or(siblings[t.job()], t)
		}
	}
	for _, t := range ts.all {
		if sibling := siblings[t.job()]; sibling != nil && t.preset == nil && !t.client && !t.sharesJob {
			t.preset, t.client = sibling.preset, sibling.client
		}
	}
}

// sight notes what a scrape shows of its process, if it is whole.
func (ts *targets) sight(s *scrape, b batch) {
	t, e := s.of, ts.extractor
	t.first, t.latest = cmp.Or(t.first, s.at), latest(t.latest, s.at)
	if s.failed() {
		return
	}
	t.client = t.client || e.ClientVersion.Any(s.frame)
	p := e.Recognise(s.frame, &t.surveyed.history)
	seen := len(t.trail) > 0 && !s.at.After(t.trail[len(t.trail)-1].At)
	if p == nil || seen || (len(s.series) < len(t.series) && (b.partial || s.next.IsZero())) {
		return
	}
	t.preset, s.sighted = cmp.Or(t.preset, p), true
	s.streams = e.Survey(s.frame, p, &t.surveyed.history, s.at)
	t.trail = append(t.trail, p.Sighting(s.frame, s.at))
}

// forget drops retired targets once no query can return their samples again.
func (ts *targets) forget(now time.Time) {
	old := func(t *target) bool { return t.gone && now.Sub(t.last) > maxCatchUp+rangeMargin }
	ts.all = slices.DeleteFunc(ts.all, func(t *target) bool {
		if !old(t) {
			return false
		}
		t.leave()
		at := addressOf(t.labels)
		if ts.byAddress[at] = slices.DeleteFunc(ts.byAddress[at], old); len(ts.byAddress[at]) == 0 {
			delete(ts.byAddress, at)
		}
		return true
	})
}
