package model

import "time"

// Evidence is what findings rest on, beyond the snapshot. It holds counts and distributions, and no
// judgement. It is valid until the fold's next observation.
type Evidence struct {
	Cohorts []CohortEvidence
	// Onsets are those of the latest storms, oldest first.
	Onsets []time.Time
	// Stalled is how long the open storm has gone without a gain.
	Stalled Millis
	// UsualArrivals is the rate of accepted streams in calm times.
	UsualArrivals float64
	Pressure
}

// CohortEvidence is how one cohort has behaved.
type CohortEvidence struct {
	Cohort
	// Waves are the latest times that the cohort lost streams, oldest first.
	Waves []*Wave
	// Stale counts clients that have been connected and not converged for longer than delivery can
	// take, and StaleFor the longest such time.
	Stale    int
	StaleFor Millis
}

// Wave is a run of stream losses in one cohort, and what its clients did next. Counts are of losses,
// which are clients unless a client lost its stream more than once.
type Wave struct {
	// Planned is set when delays are those that a fleet meant, free of queueing.
	Planned bool
	// Unseen is set when the port was closed, so that a tap missed the first attempts.
	Unseen bool
	// Switches counts the changes of profile before it. Waves that differ in it ran on different policies.
	Switches int
	// LastLoss and LastSign are the times of the latest loss, and of the latest event of any kind.
	FirstLoss, LastLoss, LastSign time.Time

	// Lost counts the losses, and Away the clients that have had no stream since.
	Lost, Away int
	// FirstDelay runs from a loss to the next attempt. Hinted counts those that the server's retry: set.
	FirstDelay Spread
	Hinted     int
	// LongestGap is the longest wait between a client's attempts, and MostRefusals the longest run of refusals.
	LongestGap   Millis
	MostRefusals int
	// LastStatus is that of the latest refusal, and Closed counts the streams that ended cleanly.
	LastStatus int
	Closed     int

	// Refused counts clients that were refused three times and chose their own waits. NoGrowth counts
	// those among them whose third wait was at most 1.25 times their first. ThirdGap lacks those still waiting.
	Refused, NoGrowth  int
	FirstGap, ThirdGap Spread

	// RetryAfter holds every value given. Told counts the clients given one, Early those that came back
	// before 0.9 of it, and Punctual the attempts made just as it ran out.
	RetryAfter            Spread
	Told, Early, Punctual int
	EarlyGap              Spread

	// Lifetime is that of every lost stream. The next three leave out streams that an action cut:
	// Unprompted holds their lifetimes, Recurring counts those whose client had lost one before, and
	// Repeated those among them that lasted as long as that one.
	Lifetime            Spread
	Unprompted          Spread
	Recurring, Repeated int

	// Resumable counts first attempts by clients that held a cursor, and Cursorless and Rewound those
	// that sent none, or an older one.
	Resumable, Cursorless, Rewound int
	// Looping counts clients that are sending an expired cursor for the third time or more.
	Looping int

	// Late is how long after its plan each attempt was made, and Local counts those never made for want of files or ports.
	Late  Spread
	Local int
}

// Pressure is what the servers' own figures showed under load.
type Pressure struct {
	// Overrun is the worst excess over a cap, unless a later storm held at the cap.
	Overrun *Overrun
	// Full is how long the streams have stood at a cap that has not moved, and ShedWhileFull the refusals
	// in that time. CapLowered is set when the cap is below its highest, as in a warm-up.
	Full          Millis
	ShedWhileFull int64
	CapLowered    bool
	// Shedding is how long refusals have gone on with no long pause.
	Shedding Millis

	// Polls and OriginReads are counted over the latest burst of polls.
	Polls, OriginReads int64
	// HealthWhileFull counts the health checks made in the latest spell at the cap.
	HealthWhileFull HealthRecord
	// Departures are the latest instances to leave, oldest first.
	Departures []Departure
}

// Overrun is an instance with more streams open than its cap.
type Overrun struct {
	Instance    string
	Active, Cap int64
}

// Departure is an instance that discovery no longer lists.
type Departure struct {
	Instance     string
	Joined, Left time.Time
	// Streams is the most that it held.
	Streams int64
	// Replaced is set when another instance joined in the later half of its life, as in a deploy.
	Replaced bool
}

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
			e.Cohorts[i].countStale(g, f.now)
		}
	}
	return e
}

func (c *CohortEvidence) countStale(g *group, now instant) {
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
