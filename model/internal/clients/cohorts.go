package clients

import (
	"cmp"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// A loss this long after the one before starts a new wave, once the old one is big enough to learn from.
	waveGap       = timeline.Second
	minWave       = 20
	maxWaveLength = 600 * timeline.Second
	maxWaves      = 16
	maxCohorts    = 256
	// Of the endings that are kept, so many at most are from one moment, or one crash would fill the list.
	maxEndings, maxEndingsAtOnce = 256, 8
)

// cohortState is what is remembered of a cohort, beyond the state of each client.
type cohortState struct {
	waves []*view.Wave
	begun int
	// forgotten is set once a wave has been dropped.
	forgotten bool
	endings   []view.Ending
	// acceptClose is set if that fault was behind the latest brief stream.
	acceptClose bool
	churn
	// unnoticed is from the latest blackhole, and outlasts it.
	unnoticed view.Unnoticed
	// sharedID is an id that is being taken over. It is kept, so that a finding's example does not change at each tick.
	sharedID string
	// cycling and cycleEnd are from the latest review of recurrent flags.
	cycling  view.Symptom
	cycleEnd observe.Outcome

	// size and streaming are from the latest tick, and missing is used during one.
	size, streaming int
	missing         []*group
}

// stateOf returns a cohort's state. Past the limit, and for applications that only report a version, it is
// one that nobody reads.
func (r *Roster) stateOf(key groupKey) *cohortState {
	state := r.stateByCohort[key.cohort]
	if state == nil {
		state = &cohortState{}
		if key.source.probe != nil && len(r.cohortStates) < maxCohorts {
			r.stateByCohort[key.cohort], r.cohortStates = state, append(r.cohortStates, state)
		}
	}
	return state
}

// waveFor returns the latest wave of a client's cohort, or a new one if a loss at this time begins one.
func (r *Roster) waveFor(c *client, at timeline.Instant, loss bool) *view.Wave {
	s := c.group.state
	if n := len(s.waves); n > 0 {
		w := s.waves[n-1]
		apart := at.Since(timeline.InstantOf(w.LastLoss)) > waveGap || at.Since(timeline.InstantOf(w.FirstLoss)) > maxWaveLength
		if !loss || (w.Lost > 0 && (w.Lost < minWave || !apart)) {
			return w
		}
	}
	p := c.source.probe
	w := &view.Wave{Planned: !c.source.passive(), Switches: r.switches, Partial: p.state.LateAccepts, Resolution: p.state.Resolution}
	s.begun++
	w.Number = s.begun
	s.forgotten = s.forgotten || len(s.waves) == maxWaves
	s.waves = append(s.waves[max(0, len(s.waves)-maxWaves+1):], w)
	return w
}

// waveCounts are those counts of a wave that are of clients. One that loses several streams in it counts once.
type waveCounts uint8

const (
	returnedCount waveCounts = 1 << iota
	refusedCount
	toldCount
	earlyCount
	resumableCount
	collapsedCount
	comparedCount
)

// first reports whether the client is not in this count of its wave yet, and puts it there.
func (c *client) first(count waveCounts) bool {
	if number := uint8(c.wave.Number); c.countedIn != number {
		c.countedIn, c.counted = number, 0
	}
	before := c.counted
	c.counted |= count
	return c.counted != before
}

// noteEnding samples the streams that ended with no action behind it.
func (s *cohortState) noteEnding(at timeline.Instant, lifetime, idle observe.Millis) {
	if n := len(s.endings); n >= maxEndingsAtOnce && at.Since(timeline.InstantOf(s.endings[n-maxEndingsAtOnce].At)) < max(cmp.Or(idle, lifetime)/4, 100) {
		return
	}
	s.endings = append(s.endings[max(0, len(s.endings)-maxEndings+1):], view.Ending{At: at.Time(), Lifetime: lifetime, Idle: idle})
}
