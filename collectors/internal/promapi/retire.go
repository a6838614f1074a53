package promapi

import (
	"slices"
	"strings"
	"time"

	"stormwatch/collectors/internal/identity"
	"stormwatch/collectors/internal/series"
	"stormwatch/model/observe"
)

const (
	// missedScrape is the gap, in scrape intervals, that shows a scrape to have been missed.
	missedScrape = 1.5
	// scraperGone is how long one Prometheus may be silent, while others go on, before its targets are removed.
	scraperGone = time.Hour
)

// scraperLabels tell apart the Prometheus servers that write to one store.
var scraperLabels = slices.Concat(identity.ReplicaLabels, []string{"cluster", "prometheus", "prometheus_shard"})

// scraper is one Prometheus. When all of its targets fall silent, the gap is in the monitoring. They stay listed,
// and their figures grow old.
type scraper struct {
	// newest is the time of its latest scrape, and resumed that of the first after a silence.
	newest, resumed time.Time
	// due is a time before which none of its targets is overdue.
	due time.Time
}

func (ts *targets) scraperOf(l series.Labels) *scraper {
	var key strings.Builder
	for _, name := range scraperLabels {
		key.WriteString(l.Get(name) + "\x00")
	}
	if ts.scrapers[key.String()] == nil {
		ts.scrapers[key.String()] = &scraper{}
	}
	return ts.scrapers[key.String()]
}

// retire removes the targets that have missed three scrapes while their Prometheus went on, as a scrape shows.
func (ts *targets) retire(s scrape, b batch) (removed []observe.Observation) {
	by := s.of.scraper
	if s.at.After(by.newest) {
		if s.at.Sub(by.newest) > time.Duration(missedScrape*float64(ts.intervalOf(s.of))) {
			by.resumed = s.at
		}
		by.newest, ts.newest = s.at, latest(ts.newest, s.at)
	}
	if b.partial || !s.at.After(by.due) {
		return nil
	}
	by.due = s.at.Add(lookback)
	for _, t := range ts.all {
		if t.gone || t.scraper != by {
			continue
		}
		if overdue := latest(t.last, by.resumed).Add(t.staleAfter()); t != s.of && by.newest.After(overdue) {
			removed = append(removed, ts.remove(t, b.local(overdue))...)
		} else {
			by.expect(overdue)
		}
	}
	return removed
}

func (s *scraper) expect(overdue time.Time) {
	if overdue.Before(s.due) {
		s.due = overdue
	}
}

// retireSilent removes the targets of a Prometheus that has stopped while others go on: at once those that held
// no streams, as when a cluster was drained, and the others after a long wait.
func (ts *targets) retireSilent(b batch) (removed []observe.Observation) {
	for _, t := range ts.all {
		overdue := t.last.Add(t.staleAfter())
		if t.gone || b.partial || t.scraper.newest.After(overdue) {
			continue
		}
		if t.reading == nil || t.reading.Active == nil || *t.reading.Active > 0 {
			overdue = overdue.Add(scraperGone)
		}
		if ts.newest.After(overdue) {
			removed = append(removed, ts.remove(t, b.local(overdue))...)
		}
	}
	return removed
}

func (ts *targets) remove(t *target, at time.Time) (removed []observe.Observation) {
	if t.reported {
		removed = []observe.Observation{{At: at, Reading: &observe.Reading{Instance: t.name, Removed: true}}}
	}
	t.gone, t.reported, t.unreported = true, false, nil
	ts.names.Release(t.name)
	return removed
}

// intervalOf returns a target's scrape interval, or that of its job while it has none of its own.
func (ts *targets) intervalOf(t *target) time.Duration {
	if usual := ts.intervals[t.job()]; len(t.gaps) == 0 && usual != 0 {
		return usual
	}
	return t.every()
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
