package model

// Delivery to a connected client may take this long, on top of the time that reading it takes.
const deliveryGrace = 5 * second

// Evidence returns the evidence at the latest tick.
func (f *Fold) Evidence() Evidence {
	e := Evidence{Pressure: f.pressure.Pressure}
	for _, onset := range f.storms.onsets {
		e.Onsets = append(e.Onsets, onset.time())
	}
	if f.storms.open() {
		e.Stalled = f.now.since(f.storms.latest.progressAt)
	}
	if l := f.layerOf(signalAccepted); l != nil {
		e.UsualArrivals = l.usually(func(u usual) float64 { return u.accepted })
	}
	place := map[string]int{}
	for i, cohort := range f.roster.cohorts {
		place[cohort.Name] = i
		e.Cohorts = append(e.Cohorts, CohortEvidence{Cohort: cohort, Waves: f.conduct.waves[cohort.Name]})
	}
	if f.faults.around(f.now, deliveryGrace, func(a Action) bool { return a.Kind == ActionBlackhole }) {
		return e
	}
	for _, g := range f.roster.groups {
		if i, counted := place[g.cohort]; counted {
			countStale(&e.Cohorts[i], g, f.now)
		}
	}
	return e
}

func countStale(c *CohortEvidence, g *group, now instant) {
	// An application that only reports a version may be behind because it is not connected.
	streaming, application := g.transport == Streaming, g.transport == ""
	if stale := (g.status == Behind && streaming) || (g.status == Diverged && (streaming || application)); !stale {
		return
	}
	for member := g.first; member != nil; member = member.next {
		stale := now.since(max(g.since, member.changed))
		if stale < deliveryGrace+2*g.source.every {
			break // the rest joined later still
		}
		c.Stale++
		c.StaleFor = max(c.StaleFor, stale)
	}
}
