package clients

import (
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Delivery to a connected client may take this long, on top of the time that reading it takes.
const deliveryGrace = 5 * timeline.Second

// Evidence returns how each cohort has behaved, as of the latest tick.
func (r *Roster) Evidence() (cohorts []view.CohortEvidence) {
	place := map[string]int{}
	for i, cohort := range r.cohorts {
		place[cohort.Name] = i
		cohorts = append(cohorts, view.CohortEvidence{Cohort: cohort, Waves: r.waves.byCohort[cohort.Name]})
	}
	if r.run.Faults.Around(r.run.Now, deliveryGrace, func(a observe.Action) bool { return a.Kind == observe.ActionBlackhole }) {
		return cohorts
	}
	for _, g := range r.groups {
		if i, counted := place[g.cohort]; counted {
			countStale(&cohorts[i], g, r.run.Now)
		}
	}
	return cohorts
}

func countStale(c *view.CohortEvidence, g *group, now timeline.Instant) {
	// An application that only reports a version may be behind because it is not connected.
	streaming, application := g.transport == observe.Streaming, g.transport == ""
	if stale := (g.status == view.Behind && streaming) || (g.status == view.Diverged && (streaming || application)); !stale {
		return
	}
	for member := g.first; member != nil; member = member.next {
		stale := now.Since(max(g.since, member.changed))
		if stale < deliveryGrace+2*g.source.Every {
			break // the rest joined later still
		}
		c.Stale++
		c.StaleFor = max(c.StaleFor, stale)
	}
}
