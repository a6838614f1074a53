package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// part is what became of a group, a cohort or all of the clients in one storm.
type part struct {
	// label is the group's, and empty for a cohort.
	label, name string
	// worst is the part as it stood when the most were missing, and missing the latest count.
	worst   view.Group
	missing *view.Range
	// gaveUp counts those that will not return, and back is when the rest had; zero while they have not.
	gaveUp *view.Range
	back   time.Time
	// estimatedAt is when gaveUp was estimated, and zero when a probe counted them.
	estimatedAt time.Time
	// stranded is the latest count of them, from the time strandedAt.
	stranded   int64
	strandedAt time.Time
}

// An estimate within this share of a part's size is taken for nobody, when the range allows for nobody.
const negligible = 0.05

func exactly(n int) *view.Range {
	return &view.Range{Low: int64(n), Estimate: int64(n), High: int64(n)}
}

func (p *part) follow(now view.Group, gaveUp *view.Range, at time.Time) {
	if now.Missing == nil {
		return
	}
	before := *cmp.Or(p.worst.Missing, now.Missing)
	if p.missing = now.Missing; p.worst.Missing == nil || now.Missing.Estimate > before.Estimate {
		p.worst = now
	}
	// The most that were missing is no less than the highest low end, whenever that was.
	most := *p.worst.Missing
	most.Low = max(before.Low, now.Missing.Low)
	p.worst.Missing = &most
	p.followStranded(gaveUp, at)
	switch {
	case now.Missing.Low > 0 || float64(now.Missing.Estimate) > negligible*float64(p.size()):
		p.back = time.Time{}
	case p.back.IsZero():
		p.back = at
	}
}

// followStranded keeps the most that gave up. That count fades as their visits would have ended, and the
// finding goes with it. Only a sudden fall, before half of it has faded, means that they came back after all.
func (p *part) followStranded(gaveUp *view.Range, at time.Time) {
	const sudden = time.Minute
	cameBack := func(missing *view.Range) bool {
		return p.gaveUp != nil && 3*missing.Estimate < p.stranded && 2*p.stranded > p.gaveUp.Estimate
	}
	switch {
	case gaveUp != nil:
		if p.gaveUp == nil || gaveUp.Estimate > p.gaveUp.Estimate || cameBack(gaveUp) {
			p.gaveUp, p.estimatedAt = gaveUp, at
		}
		p.stranded, p.strandedAt = gaveUp.Estimate, at
	case at.Sub(p.strandedAt) <= sudden && cameBack(p.missing):
		p.gaveUp = nil
	}
}

// size is how many streams the part should have had at its worst.
func (p *part) size() int64 { return *cmp.Or(p.worst.Expected, &p.worst.Missing.Estimate) }

// short reports whether some of the part's clients were certainly missing.
func (p *part) short() bool { return p.worst.Missing != nil && p.worst.Missing.Low > 0 }

// followAll follows the part that is all of the clients.
func (p *part) followAll(now *view.Snapshot) {
	all := view.Group{Active: now.Streams.Active, Expected: cmp.Or(now.Streams.Expected, new(now.Streams.Wanted)), Missing: now.Streams.Missing}
	if c := now.Clients.Tally; probed(c) {
		counted, gone := countedGroup(c)
		if all.Missing == nil || all.Missing.Estimate <= counted.Missing.Estimate {
			all = counted
		}
		p.follow(all, nil, now.Time)
		p.gaveUp, p.estimatedAt = gone, time.Time{}
		return
	}
	gaveUp := strandedIn(now, all)
	for _, g := range now.Groups {
		gaveUp = cmp.Or(gaveUp, strandedIn(now, g))
	}
	p.follow(all, gaveUp, now.Time)
}

// strandedIn is a group's missing clients, if a finding says that they gave up. Without a probe, nothing else
// tells them from clients who are still trying.
func strandedIn(s *view.Snapshot, g view.Group) *view.Range {
	about := func(f view.Finding) bool {
		return f.ID == stranded && (f.Group == "" || f.Group == g.Label+" "+format.GroupName(g))
	}
	if g.Missing == nil || g.Missing.Low == 0 || !slices.ContainsFunc(s.Findings, about) {
		return nil
	}
	return g.Missing
}

func (s *storm) followParts(now *view.Snapshot) {
	s.whole.followAll(now)
	for _, g := range now.Groups {
		s.part(g.Label, format.GroupName(g)).follow(g, strandedIn(now, g), now.Time)
	}
	for _, c := range now.Clients.Cohorts {
		if probed(c.Tally) && c.Name != "" {
			counted, gone := countedGroup(c.Tally)
			p := s.part("", c.Name)
			p.follow(counted, nil, now.Time)
			p.gaveUp, p.estimatedAt = gone, time.Time{}
		}
	}
}

// countedGroup puts the clients that a fleet or tap follows in the terms of a group.
func countedGroup(t view.Tally) (g view.Group, gone *view.Range) {
	away := t.Polling + t.Waiting + t.Gone
	return view.Group{Active: new(int64(t.Streaming)), Expected: new(int64(t.Streaming + away)), Missing: exactly(away)}, when(t.Gone > 0, *exactly(t.Gone))
}

// part finds or adds one. Past the limit, it returns one that is not kept.
func (s *storm) part(label, name string) *part {
	i := slices.IndexFunc(s.parts, func(p part) bool { return p.label == label && p.name == name })
	if i < 0 && len(s.parts) >= maxParts {
		return &part{}
	}
	if i < 0 {
		i, s.parts = len(s.parts), append(s.parts, part{label: label, name: name})
	}
	return &s.parts[i]
}

// shortParts returns those that lost streams, the hardest hit of each label first.
func (s *storm) shortParts() []part {
	short := slices.DeleteFunc(slices.Clone(s.parts), func(p part) bool { return !p.short() })
	slices.SortStableFunc(short, func(a, b part) int {
		return cmp.Or(cmp.Compare(a.label, b.label), cmp.Compare(b.worst.Missing.Estimate, a.worst.Missing.Estimate))
	})
	return short
}

func (s *storm) worstGroups() (groups []view.Group) {
	for _, p := range s.shortParts() {
		if p.label != "" {
			groups = append(groups, p.worst)
		}
	}
	return groups
}

// backAt is when a part's clients were back, if they were. No part is back later than its storm.
func (s *storm) backAt(p part) (time.Time, bool) {
	if s.Recovered != nil && p.gaveUp == nil && (p.back.IsZero() || p.back.After(s.end)) {
		return s.end, true
	}
	return p.back, !p.back.IsZero()
}

// The kinds of event that a report adds to the run's own.
const (
	logBack     view.LogKind = "back"
	logShedding view.LogKind = "shedding"
)

// milestones are the moments of a storm that the run's log does not have.
func (s *storm) milestones() (log []view.LogEntry) {
	short := s.shortParts()
	for _, p := range short[:min(len(short), maxRows)] {
		if at, back := s.backAt(p); back && len(s.parts) > 1 {
			text := fmt.Sprintf("%s %s recovered after %s", cmp.Or(p.label, "cohort"), p.name, observe.ToMillis(at.Sub(s.Onset)))
			log = append(log, view.LogEntry{At: at, Kind: logBack, Text: text})
		}
	}
	if s.sheddingEnded() {
		log = append(log, view.LogEntry{At: s.lastShed, Kind: logShedding, Text: "shedding ended, after " + model.CountOf(s.mostShed(), "shed")})
	}
	return log
}

// sheddingEnded reports whether the last shed was followed by a recovery, or by more quiet than a backoff explains.
func (s *storm) sheddingEnded() bool {
	const longestBackoff = 2 * time.Minute
	return !s.lastShed.IsZero() && (s.Recovered != nil || s.settled || s.end.Sub(s.lastShed) > longestBackoff)
}
