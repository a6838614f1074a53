package promapi

import (
	"cmp"
	"slices"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

// take turns a batch into the observations that are new in it. It goes through the scrapes in order of time,
// so the result is the same however the samples are cut into batches.
func (ts *targets) take(b batch) (source.Result, error) {
	scrapes := ts.sort(b)
	ts.survey(scrapes, b)
	var found []observe.Observation
	for _, s := range scrapes {
		found = append(found, ts.censusBefore(s.at, b)...)
		if s.of.usable(s, b) {
			found = append(found, ts.retire(s, b)...)
			found = append(found, ts.read(s, b)...)
		}
	}
	found = append(found, ts.retireSilent(b)...)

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
	speaks := speaksFor(s)
	if t.advance(s, ts.intervals[t.job()]); len(t.gaps) > 1 {
		ts.intervals[t.job()] = t.every()
	}
	if !speaks {
		return nil
	}
	if t.gone {
		t.gone, t.name = false, ts.names.Claim(cmp.Or(t.labels.Get("instance"), t.job(), "prometheus"))
	}
	t.scraper.expect(t.last.Add(t.staleAfter()))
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
