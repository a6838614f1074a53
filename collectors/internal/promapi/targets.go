package promapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/model"
	"stormwatch/model/observe"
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
	partial               bool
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
}

// jobs returns the jobs of some series, and of the listed targets that pass a test.
func (ts *targets) jobs(series []stored, also func(*target) bool) []string {
	jobs := map[string]bool{}
	for _, s := range series {
		jobs[s.labels.Get("job")] = true
	}
	for _, t := range ts.all {
		if !t.gone && also(t) {
			jobs[t.labels.Get("job")] = true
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
	if ts.byAddress == nil {
		ts.byAddress = map[string][]*target{}
	}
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
// ours. Without them a sum would pass for whole, and a deploy for converged.
func (ts *targets) adopt(b batch) (adopted []*target) {
	siblings, shared := map[string]*target{}, map[string]bool{}
	var strangers []stored
	for _, s := range b.context {
		switch t, job := ts.find(s.labels), s.labels.Get("job"); {
		case s.name != upFamily:
		case t != nil:
			siblings[job] = cmp.Or(siblings[job], t)
		case slices.ContainsFunc(s.points, func(p point) bool { return p.value != 0 }):
			shared[job] = true
		default:
			strangers = append(strangers, s)
		}
	}
	for _, s := range strangers {
		if job := s.labels.Get("job"); siblings[job] != nil && !shared[job] {
			t := ts.add(s.labels)
			t.preset, t.client, t.fresh = siblings[job].preset, siblings[job].client, []stored{s}
			adopted = append(adopted, t)
		}
	}
	return adopted
}

// take turns a batch into the readings that are new in it, and a census.
func (ts *targets) take(b batch) (source.Result, error) {
	ts.assign(b)
	readings := map[*target][]observe.Observation{}
	for _, t := range ts.all {
		readings[t] = t.advance(b, ts)
	}
	for _, t := range ts.adopt(b) {
		readings[t] = t.advance(b, ts)
	}
	var newest time.Time
	for _, t := range ts.all {
		if t.last.After(newest) {
			newest = t.last
		}
	}

	var result source.Result
	census := &observe.Census{Clients: []observe.Holding{}}
	for _, t := range ts.all {
		result.Observations = append(result.Observations, ts.report(t, readings[t], b, newest)...)
		if !t.gone {
			result.Warnings = append(result.Warnings, t.warnings...)
			census.Clients = append(census.Clients, t.census(b.now, ts.extractor.ClientLabel)...)
		}
	}
	if len(census.Clients) > extract.MaxClients {
		return source.Result{}, extract.ErrTooManyClients
	}
	slices.SortStableFunc(result.Observations, func(a, b observe.Observation) int { return a.At.Compare(b.At) })
	if len(ts.extractor.ClientVersion) > 0 {
		result.Observations = append(result.Observations, observe.Observation{At: b.local(b.now), Census: census})
		if notice := ts.uncounted(b); notice != "" && notice != ts.notice {
			ts.notice = notice
			result.Observations = append(result.Observations, observe.Observation{At: b.local(b.now), Warning: notice})
		}
	}
	ts.forget(b.now)
	return result, nil
}

// uncounted names the targets that are scraped in the same jobs as clients, and give no version. They do not
// hold a gate, because one job often has every kind of pod.
func (ts *targets) uncounted(b batch) string {
	jobs := ts.jobs(nil, func(t *target) bool { return t.client })
	var names []string
	for _, s := range b.context {
		n := len(s.points)
		if s.name != upFamily || n == 0 || b.now.Sub(s.points[n-1].at) > 2*usualScrapeInterval || !slices.Contains(jobs, s.labels.Get("job")) {
			continue
		}
		if t := ts.find(s.labels); t == nil || (t.gone && s.points[n-1].at.After(t.last.Add(t.staleAfter()))) {
			names = append(names, s.labels.Get("instance"))
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	return fmt.Sprintf("not counted: %s in the clients' jobs with no current version (%s)",
		model.CountOf(len(names), "target"), strings.Join(names[:min(len(names), 5)], ", "))
}

// report picks the readings to pass on, and retires a target that has missed three scrapes while others
// had theirs. When all fall silent it is Prometheus that has stalled, and they stay, with their age.
func (ts *targets) report(t *target, readings []observe.Observation, b batch, newest time.Time) []observe.Observation {
	overdue := t.last.Add(t.staleAfter())
	leaving := !t.gone && !b.partial && (newest.After(overdue) || b.now.Sub(overdue) > lookback)
	recent := slices.IndexFunc(readings, func(o observe.Observation) bool { return !o.At.Before(b.local(b.reportFrom)) })
	switch {
	case recent >= 0:
		readings = readings[recent:]
	case leaving:
		readings = nil
	default:
		readings = readings[max(0, len(readings)-1):]
	}
	t.reported = t.reported || len(readings) > 0
	if leaving {
		if t.reported {
			readings = append(readings, observe.Observation{At: b.local(overdue), Reading: &observe.Reading{Instance: t.name, Removed: true}})
		}
		t.gone, t.reported = true, false
		ts.names.Release(t.name)
	}
	return readings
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
