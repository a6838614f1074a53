package clients

import (
	"cmp"
	"slices"
	"strings"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// count tallies the groups, and returns where each cohort is in the list.
func (r *Roster) count(now timeline.Instant) (place map[string]int) {
	r.tally, r.cohorts, place = view.Tally{}, []view.Cohort{}, map[string]int{}
	for _, g := range r.groups {
		if g.has(left) {
			continue
		}
		i, seen := place[g.cohort]
		if !seen {
			i, place[g.cohort] = len(r.cohorts), len(r.cohorts)
			r.cohorts = append(r.cohorts, view.Cohort{Name: g.cohort})
		}
		addTo(&r.cohorts[i].Tally, g)
		addTo(&r.tally, g)
	}
	slices.SortFunc(r.cohorts, func(a, b view.Cohort) int { return strings.Compare(a.Name, b.Name) })
	for i, cohort := range r.cohorts {
		place[cohort.Name] = i
		if s := r.stateByCohort[cohort.Name]; s != nil {
			s.size, s.streaming = cohort.Total, cohort.Streaming
			s.periodAt(now).streamed += observe.Millis(s.streaming) * min(now.Since(cmp.Or(r.ticked, now)), churnPeriod)
		}
	}
	return place
}

func addTo(t *view.Tally, g *group) {
	if g.source.isLog() {
		t.Logged += g.size
		return
	}
	t.Total += g.size
	switch g.status {
	case view.Converged:
		t.Converged += g.size
	case view.Behind:
		t.Behind += g.size
	case view.Diverged:
		t.Diverged += g.size
	case view.Unknown:
		t.Unknown += g.size
	case view.Unversioned:
		t.Unversioned += g.size
	}
	if !g.fresh {
		return
	}
	if g.has(pending) {
		t.Pending += g.size
	}
	switch g.transport {
	case observe.Streaming:
		t.Streaming += g.size
	case observe.Polling:
		t.Polling += g.size
	case observe.Waiting:
		t.Waiting += g.size
	case observe.Gone:
		t.Gone += g.size
	}
}

// Describe returns the counts at the latest tick.
func (r *Roster) Describe() view.Clients {
	c := view.Clients{
		Tally: r.tally, Retired: r.retired, Left: r.left, Logins: r.logins.describe(r.run.Now),
		Worst: r.worst(r.run.Now), Cohorts: append([]view.Cohort{}, r.cohorts...),
	}
	if r.reference != nil {
		c.Reference = &view.Reference{Version: r.reference.text, Hash: r.hash, From: r.from, Milestones: r.milestones}
		if r.since != 0 {
			c.Reference.Since = r.since.Time()
		}
	}
	for _, s := range r.sources {
		if len(s.clients) > 0 && !s.isLog() && s.State != observe.ContactRemoved && (c.AsOf.IsZero() || s.reported < timeline.InstantOf(c.AsOf)) {
			c.AsOf = s.reported.Time()
		}
		if s.probe != nil {
			c.Delivered = c.Delivered || (s.isTap() && len(s.clients) > 0)
			c.Ramping = c.Ramping || (s.probe.state.Ramping && s.Up)
			c.Ambiguous = cmp.Or(c.Ambiguous, s.probe.state.Ambiguous)
		}
	}
	return c
}

// severity orders groups for the list of the worst and for the table; lower is worse.
func (g *group) severity() int {
	switch {
	case g.status == view.Diverged:
		return 0
	case g.fresh && g.transport == observe.Gone:
		return 1
	case g.status == view.Behind:
		return 2
	case g.status == view.Unknown:
		return 3
	case g.transport == observe.Waiting || g.transport == observe.Polling || g.has(loops|recurrent|duplicated|held) || (g.has(encoded) && g.has(empty)):
		return 4
	}
	return healthy
}

const healthy = 5

func (r *Roster) worst(now timeline.Instant) []view.Client {
	var groups []*group
	for _, g := range r.groups {
		if g.status != view.Converged && g.counted() && g.severity() != healthy {
			groups = append(groups, g)
		}
	}
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.severity(), b.severity()),
			cmp.Compare(b.first.behindFor(now), a.first.behindFor(now)), text.CompareNames(a.first.id, b.first.id))
	})
	worst := []view.Client{}
	for _, g := range groups {
		for c := g.first; c != nil && len(worst) < worstListed; c = c.next {
			worst = append(worst, c.row(now))
		}
	}
	return worst
}
