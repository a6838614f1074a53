package promapi

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
)

func (ts *targets) census(now time.Time, b batch) observe.Observation {
	census := &observe.Census{Clients: []observe.Holding{}}
	for _, t := range ts.all {
		if !t.gone {
			t.addClients(census, now, ts.extractor)
		}
	}
	return observe.Observation{At: b.local(now), Census: census}
}

// censusBefore returns the census of a past window that is due before a scrape.
func (ts *targets) censusBefore(scraped time.Time, b batch) []observe.Observation {
	if b.censusEvery == 0 || len(ts.extractor.ClientVersion) == 0 {
		return nil
	}
	at := scraped.Add(-time.Nanosecond).Truncate(b.censusEvery)
	if !at.After(ts.counted) || at.Before(b.reportFrom) || at.Before(ts.newest) {
		return nil
	}
	ts.counted = at
	return []observe.Observation{ts.census(at, b)}
}

// lastCensus is the one at the end of a batch, with a warning when the targets that are not counted have changed.
func (ts *targets) lastCensus(b batch) []observe.Observation {
	const few = 5
	found, names := []observe.Observation{ts.census(b.now, b)}, ts.uncounted(b)
	if found[0].Census.Uncounted = names; len(names) == 0 {
		return found
	}
	notice := fmt.Sprintf("not counted: %s in the clients' jobs with no current version (%s)",
		model.CountOf(len(names), "target"), strings.Join(names[:min(len(names), few)], ", "))
	if notice != ts.notice {
		ts.notice, found = notice, append(found, observe.Observation{At: b.local(b.now), Warning: notice})
	}
	return found
}

// uncounted names the targets that are scraped in the same jobs as clients, and give no version. They do not
// hold a gate, because one job often has every kind of pod.
func (ts *targets) uncounted(b batch) (names []string) {
	jobs := ts.jobs(nil, func(t *target) bool { return t.client })
	for _, s := range b.context {
		n := len(s.points)
		if s.name != upFamily || n == 0 || math.IsNaN(s.points[n-1].value) ||
			b.now.Sub(s.points[n-1].at) > 2*usualScrapeInterval || !slices.Contains(jobs, s.labels.Get("job")) {
			continue
		}
		if t := ts.find(s.labels); t == nil || (t.gone && t.server == nil && s.points[n-1].at.After(t.last.Add(t.staleAfter()))) {
			names = append(names, s.labels.Get("instance"))
		}
	}
	slices.Sort(names)
	return names
}
