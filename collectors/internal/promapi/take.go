package promapi

import (
	"cmp"
	"slices"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

// missedScrape is the gap, in scrape intervals, that shows a scrape to have been missed.
const missedScrape = 1.5

// take turns a batch into the observations that are new in it. It goes through the scrapes in order of time,
// so the result is the same however the samples are cut into batches.
func (ts *targets) take(b batch) (source.Result, error) {
	scrapes := ts.sort(b)
	ts.survey(scrapes, b)
	var found []observe.Observation
	for _, s := range scrapes {
		found = append(found, ts.censusBefore(s.at, b)...)
		if s.of.usable(s, b) {
			found = append(found, ts.retire(s.at, s.of, b)...)
			found = append(found, ts.read(s, b)...)
		}
	}
	found = append(found, ts.retire(b.now, nil, b)...)

	found = append(found, ts.front.notice(b)...)

	var result source.Result
	clients := 0
	for _, t := range ts.all {
		if t.gone || !ts.front.counts(t) {
			continue
		}
		if t.unreported != nil && !b.more {
			found, t.unreported, t.reported = append(found, *t.unreported), nil, true
		}
		result.Warnings, clients = append(result.Warnings, t.warnings...), clients+len(t.clients.Clients)
	}
	if clients > extract.MaxClients {
		return source.Result{}, extract.ErrTooManyClients
	}
	slices.SortStableFunc(found, func(a, b observe.Observation) int { return a.At.Compare(b.At) })
	if result.Observations = found; len(ts.extractor.ClientVersion) > 0 && !b.more {
		result.Observations = append(result.Observations, ts.lastCensus(b)...)
	}
	ts.forget(b.now)
	return result, nil
}

// read takes a scrape, and returns its reading if it is a server's.
func (ts *targets) read(s scrape, b batch) []observe.Observation {
	t := s.of
	if t.gone {
		t.gone, t.name = false, ts.names.Claim(cmp.Or(t.labels.Get("instance"), t.job(), "prometheus"))
	}
	if t.advance(s, ts.intervals[t.job()]); t.gaps[1] != 0 {
		ts.intervals[t.job()] = t.every()
	}
	if overdue := t.last.Add(t.staleAfter()); overdue.Before(ts.due) {
		ts.due = overdue
	}
	reading := t.read(s, ts.extractor)
	if reading == nil || !ts.front.counts(t) {
		return nil
	}
	reading.Instance, reading.Every = t.name, observe.ToMillis(t.every())
	o := observe.Observation{At: b.local(s.at), Reading: reading}
	if s.at.Before(b.reportFrom) {
		t.unreported = &o
		return nil
	}
	t.unreported, t.reported = nil, true
	return []observe.Observation{o}
}

// retire removes the targets that have missed three scrapes while others had theirs, as of now, when scraped
// has one. When all fall silent it is Prometheus that has stalled: they stay, with their age, and once it
// resumes each has time for its next scrape.
func (ts *targets) retire(now time.Time, scraped *target, b batch) (removed []observe.Observation) {
	if scraped != nil && now.After(ts.newest) {
		if !scraped.gone && now.Sub(ts.newest) > scraped.missed() {
			ts.resumed = now
		}
		ts.newest = now
	}
	if b.partial || !now.After(ts.due) {
		return nil
	}
	ts.due = now.Add(lookback)
	for _, t := range ts.all {
		if t.gone {
			continue
		}
		overdue := t.last.Add(t.staleAfter())
		expired := now.Sub(overdue) > lookback
		if spared := ts.resumed.Add(t.missed()); !expired && spared.After(overdue) {
			overdue = spared
		}
		if !expired && (t == scraped || !ts.newest.After(overdue)) {
			if overdue.Before(ts.due) {
				ts.due = overdue
			}
			continue
		}
		if t.reported {
			removed = append(removed, observe.Observation{At: b.local(overdue), Reading: &observe.Reading{Instance: t.name, Removed: true}})
		}
		t.gone, t.reported, t.unreported = true, false, nil
		ts.names.Release(t.name)
	}
	return removed
}

func (t *target) missed() time.Duration { return time.Duration(missedScrape * float64(t.every())) }
