package promapi

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"stormwatch/collectors/internal/extract"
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
	byAddress map[string][]*target
	names     source.Names
	// notice is the latest that was given about targets that are not counted.
	notice string
	front  *front

	// intervals has the scrape interval of each job.
	intervals map[string]time.Duration
	// newest is the time of the latest scrape, and resumed that of the first after a silence of all targets.
	newest, resumed time.Time
	// due is a time before which no target is overdue, and counted that of the latest census.
	due, counted time.Time
}

func newTargets(e *extract.Extractor, f *front) targets {
	return targets{extractor: e, front: f, byAddress: map[string][]*target{}, intervals: map[string]time.Duration{}}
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

// longestWait returns how long ago the oldest of the targets' latest scrapes was.
func (ts *targets) longestWait(now time.Time) (longest time.Duration) {
	for _, t := range ts.all {
		if !t.gone && !t.last.IsZero() {
			longest = max(longest, now.Sub(t.last))
		}
	}
	return longest
}

func (ts *targets) find(l series.Labels) *target {
	for _, t := range ts.byAddress[l.Scraped().String()] {
		if l.Includes(t.labels) {
			return t
		}
	}
	return nil
}

func (ts *targets) add(l series.Labels) *target {
	t, address := &target{labels: l, gone: true}, l.Scraped().String()
	ts.all, ts.byAddress[address] = append(ts.all, t), append(ts.byAddress[address], t)
	return t
}

// assign hands each series to its target, which has the labels of its up series if there is one.
func (ts *targets) assign(b batch) {
	ups := map[string][]series.Labels{}
	for _, s := range b.context {
		if address := s.labels.Scraped().String(); s.name == upFamily {
			ups[address] = append(ups[address], s.labels)
		}
	}
	for _, s := range b.measures {
		t := ts.find(s.labels)
		if t == nil {
			identity := s.labels.Scraped()
			if i := slices.IndexFunc(ups[identity.String()], s.labels.Includes); i >= 0 {
				identity = ups[identity.String()][i]
			}
			t = ts.add(identity)
		}
		t.fresh = append(t.fresh, s)
	}
	for _, s := range b.context {
		if t := ts.find(s.labels); t != nil {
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
			ts.add(s.labels).fresh = []stored{s}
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

// survey is a first pass, so that what a batch's end shows holds for its start: which routes carry streams,
// which proxy is in front of the servers, and what a target is that begins by being down.
func (ts *targets) survey(scrapes []scrape, b batch) {
	e := ts.extractor
	for _, s := range scrapes {
		t := s.of
		if s.failed() {
			t.surveyed.streams = 0
			continue
		}
		t.client = t.client || e.ClientVersion.Any(s.frame)
		p := e.Recognise(s.frame, &t.surveyed.history)
		if p == nil || !s.at.After(t.surveyed.at) || (len(s.series) < len(t.series) && (b.partial || s.next.IsZero())) {
			continue
		}
		t.preset = cmp.Or(t.preset, p)
		t.surveyed.streams, t.surveyed.at = e.Survey(s.frame, p, &t.surveyed.history, s.at), s.at
		if t.surveyed.staleAfter = t.staleAfter(); !s.next.IsZero() {
			t.surveyed.staleAfter = s.next.Sub(s.at)
		}
		if ts.front.isProxy(t) {
			ts.front.compare(t, ts.all)
		}
	}
	ts.front.decide()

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

// forget drops retired targets once no query can return their samples again.
func (ts *targets) forget(now time.Time) {
	old := func(t *target) bool { return t.gone && now.Sub(t.last) > maxCatchUp+rangeMargin }
	ts.all = slices.DeleteFunc(ts.all, func(t *target) bool {
		if !old(t) {
			return false
		}
		address := t.labels.Scraped().String()
		if ts.byAddress[address] = slices.DeleteFunc(ts.byAddress[address], old); len(ts.byAddress[address]) == 0 {
			delete(ts.byAddress, address)
		}
		return true
	})
}
