package incident

import (
	"math"
	"slices"
	"time"

	"stormwatch/model/view"
)

// MostAreBack is the share of lost clients at which a storm is timed where visitors come and go: there is no last one.
const MostAreBack = 0.95

// Course is how the storm went.
type Course struct {
	// Ended is set if the clients stopped returning within the observations. Settled is then when the last was back,
	// or [MostAreBack] of them where there are visitors. Otherwise it is the end of the observations.
	Ended   bool
	Settled time.Duration
	// Attempts counts those until Settled, and Peak the busiest second. They are nil if nothing counted attempts.
	Attempts, Peak *int64
	// CoarsePeak is set if Peak is a mean between two readings, and so too low.
	CoarsePeak bool
	// OnlyAtServers is set if they leave out those that were made while no instance was up.
	OnlyAtServers bool
	// Stranded counts the clients that gave up, and Retrying those who had no stream yet when the observations end.
	Stranded, Retrying int
	// MaybeStranded is how many may have given up, where nothing could tell them from visitors who left.
	MaybeStranded int
	// Length is how much of the storm and the calm after it was observed.
	Length time.Duration
}

// Open is the number of open streams at a time since the onset.
func (in *Incident) Open(at time.Duration) float64 { return in.open.at(at.Seconds()) }

// follow finds the end of the storm, and what it cost.
func (in *Incident) follow(ticks []tick) {
	c := &in.Course
	settled, counted := 0.0, 0.0
	if in.Visit > 0 {
		settled = in.followVisitors(ticks)
		counted = settled
	} else {
		settled = in.followResidents(ticks)
		counted = in.over
	}
	if !c.Ended {
		settled, counted, in.over = in.end, in.end, in.end
		c.Retrying = max(in.Clients-int(math.Round(in.open.at(in.end)))-c.Stranded, 0)
	}
	c.Settled, c.Length = duration(settled), duration(in.end)
	if !in.countsRefused {
		return
	}
	c.Attempts = new(int64(math.Round(in.accepted.at(counted) + in.refused.at(counted))))
	c.OnlyAtServers = in.atServers && in.Total() && !in.AnsweredWhileDown
	attempts := in.open.count(in.events, in.weight, isAttempt)
	c.CoarsePeak = in.every > 1 && attempts.at(counted) < 0.7*float64(*c.Attempts)
	peak := attempts.fastest(1, 0, counted)
	for i := range attempts.values {
		attempts.values[i] = in.accepted.values[i] + in.refused.values[i]
	}
	c.Peak = new(int64(math.Round(max(peak, attempts.fastest(1, 0, counted)))))
}

// followResidents is for clients that never leave, so that each one is counted.
func (in *Incident) followResidents(ticks []tick) (settled float64) {
	c := &in.Course
	lowest := in.lowestAt()
	back := min(slices.Max(in.open.between(lowest, in.end)), float64(in.Clients))
	settled = in.open.reaches(back, lowest)
	in.over = max(settled, in.refused.reaches(in.refused.at(in.end), 0))
	polls := in.open.count(in.events, 1, isPoll)
	lastSign := max(in.over, polls.reaches(polls.at(in.end), 0))
	missing, gone := in.Clients-int(math.Round(back)), tickAt(ticks, in.end).gone
	// Clients that have been silent for several of their own waits have stopped. Where those are unknown, a minute is.
	silence := 60.0
	if longest := in.longestWait(); longest > 0 {
		silence = 3 * longest
	}
	c.Ended = missing <= gone || in.end-lastSign > max(silence, 3*in.every)
	if c.Stranded = missing; !c.Ended {
		c.Stranded = min(gone, missing)
		in.surelyStranded = c.Stranded
	}
	return settled
}

// followVisitors is for a crowd that changes. The storm is over when the attempts are back to those of newcomers, and
// the open streams at that moment are all that there will be.
func (in *Incident) followVisitors(ticks []tick) (settled float64) {
	c := &in.Course
	const aboveUsual = 1.5
	usual, most := aboveUsual*in.leaving(float64(in.Clients)), math.Inf(-1)
	lowest := in.lowestAt()
	for i := in.open.index(max(lowest, in.Down.Seconds())); i < len(in.open.values); i++ {
		if surplus := in.accepted.values[i] + in.refused.values[i] - usual*in.open.time(i); surplus > most {
			most, in.over = surplus, in.open.time(i)
		}
	}
	back, fewest := in.open.at(in.over), in.open.at(lowest)
	c.Ended = in.end-in.over > max(2*in.every, in.longestWait()/2) || back >= MostAreBack*float64(in.Clients)
	after := tickAt(ticks, in.over+2*in.every)
	switch missing := after.missing; {
	case !c.Ended || missing == nil:
	case missing.Low > after.margin:
		// Some of those who gave up would have left by now.
		c.Stranded = min(int(float64(missing.Estimate)*math.Exp(in.leaving(in.over))), in.Lost)
		in.surelyStranded = int(missing.Low)
	case missing.High > after.margin:
		c.MaybeStranded = int(missing.High)
	}
	return in.open.reaches(fewest+MostAreBack*(back-fewest), lowest)
}

// lowestAt is when the open streams were fewest.
func (in *Incident) lowestAt() float64 {
	open := in.open.between(0, in.end)
	return float64(slices.Index(open, slices.Min(open))) * in.open.step
}

// tickAt returns the last tick up to a time.
func tickAt(ticks []tick, at float64) (last tick) {
	for _, t := range ticks {
		if t.at <= at {
			last = t
		}
	}
	return last
}

// groupsBefore makes a cohort of each value of the first label that the streams were broken down by.
func groupsBefore(ticks []tick, every float64, clients int) (cohorts []Cohort) {
	groups := tickAt(ticks, -every).groups
	groups = slices.DeleteFunc(slices.Clone(groups), func(g view.Group) bool { return g.Label != groups[0].Label || g.Active == nil || *g.Active == 0 })
	if len(groups) < 2 || len(groups) > mostCohorts {
		return []Cohort{{Name: "sdk", Share: 1}}
	}
	for _, g := range groups {
		cohorts = append(cohorts, Cohort{Name: cohortName(g.Value), Share: float64(*g.Active) / float64(clients)})
	}
	return distinct(cohorts)
}
