package storm

import (
	"cmp"
	"slices"

	"stormwatch/model/internal/clients"
	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// A storm that is over at once still shows for this long.
const minStormShown = 2 * timeline.Second

// follow tracks the open storm towards recovery, and describes the latest one.
func (t *Tracker) follow(snapshot *view.Snapshot) {
	t.recent = slices.DeleteFunc(t.recent, func(page []clients.Event) bool { return t.run.Now.Since(page[len(page)-1].At) > lookBack })
	s, now := t.latest, t.run.Now
	if s == nil {
		return
	}
	if !s.over {
		s.track(t, snapshot)
		if now.Since(s.noticed) <= max(timeline.Minute, 3*t.streams.Cadence()) && now.Since(t.blamedAt) >= timeline.Second {
			s.blame, t.blamedAt = cmp.Or(t.blame(s), s.blame), now
		}
		t.judgeRecovery(s, snapshot)
	}
	snapshot.Storm = &view.Storm{Number: s.number, Onset: s.onset.Time(), Precision: s.precision, Cause: s.fullCause(), Baseline: s.baseline, Low: s.low}
	if shed, counted := s.shed[t.streams.Shedder()]; counted {
		snapshot.Storm.Shed = &shed
	}
	if s.over {
		snapshot.Storm.Recovered = new(s.lasted(s.calmSince))
	} else {
		snapshot.Storm.ETA, snapshot.Storm.Outlook = t.outlook(snapshot)
	}
}

// judgeRecovery ends a storm once nothing keeps it going and the clients are likely to be back. Between the two
// it stays open, and undecided.
func (t *Tracker) judgeRecovery(s *storm, snapshot *view.Snapshot) {
	if !s.raging && t.allDown() && !t.outage() { // One lost scrape neither ends it nor brings it back.
		return
	}
	now, m := t.run.Now, t.missing
	held := t.holds(snapshot) || t.overshoot() > max(streams.Window, t.streams.Cadence())
	switch {
	case held, m.Likely > estimator.MarginOf(t.wanted()), t.trouble.lastLoss > s.calmSince && t.trouble.churning && s.calmSince != 0:
		s.calmSince = 0
	case s.calmSince == 0:
		s.calmSince = now
	}
	s.raging = held || t.trouble.churning || t.overshoot() > 0 || now.Since(s.noticed) < minStormShown
	if s.calmSince != 0 && !s.raging && (!s.rushing || now.Since(s.onset) > longestRush) && (t.fewMissing() || m.Likely < stillOut*t.wanted()) {
		t.end(s.calmSince)
		t.run.Note(s.calmSince, view.LogRecovered, "recovered after %s", s.lasted(s.calmSince))
	}
}

// holds reports whether clients are still missing, refused or stale, or nothing has been read since the onset.
func (t *Tracker) holds(snapshot *view.Snapshot) bool {
	s, clients, l := t.latest, snapshot.Clients, t.streams.Primary()
	switch {
	case !t.hasData(snapshot), t.trouble.turnedAway, t.run.Faults.Any(observe.ActionOutage, observe.ActionAcceptClose, observe.ActionDrain):
	case l != nil && (!l.Level().Known || l.Level().AsOf <= s.onset || t.surelyOut()):
	case t.logAlone() && (t.surelyOut() || !t.log.Known):
	case clients.Total > 0 && timeline.InstantOf(clients.AsOf) <= s.onset:
	default:
		return !t.clients.Recovered
	}
	return true
}

// end closes the open storm as of a time.
func (t *Tracker) end(at timeline.Instant) {
	s := t.latest
	s.over, s.calmSince, s.churn, s.overload, s.trace = true, at, nil, nil, nil
	// Readings from before the end were part of it, even those that arrive later.
	t.judgeAfter = max(at.Add(-1), t.trouble.lastLoss.Add(-1))
}

// track notes the storm's low, and whether it makes progress.
func (s *storm) track(t *Tracker, snapshot *view.Snapshot) {
	now := t.run.Now
	if t.trouble.turnedAway {
		s.refusedAt = now
	}
	if t.outage() && s.baseline != nil {
		s.low, s.bestStreams = new(int64(0)), 0
	}
	if !t.hasData(snapshot) || t.outage() || !s.raging {
		s.progressAt = now // Unknown is not stuck.
	}
	gain := func(best *int64, level, whole int64) {
		if level-*best >= max(1, whole/100) && (level-*best >= whole/10 || (s.churn == nil && s.overload == nil)) {
			*best, s.progressAt = level, now
		}
		*best = min(*best, level+whole/10) // After a deep fall, climbing back is progress too.
	}
	switch {
	case t.logAlone():
		s.trend.add(now, t.log.Missing.Low)
		gain(&s.bestStreams, -s.trend.out(), int64(t.log.Clients))
	case t.streams.Primary() == nil && s.overload == nil && orZero(snapshot.Accepted.PerSecond) > 0:
		s.progressAt = now // With no count of the streams, admissions are the only sign.
	}
	if active := snapshot.Streams.Active; active != nil {
		s.trace.record(now, float64(*active), t.streams.Cadence())
		if low := min(int64(t.streams.Primary().Level().Low), *cmp.Or(s.baseline, active)); s.low == nil || low < *s.low {
			s.low, s.bestStreams = &low, low
		}
		if expected := *snapshot.Streams.Expected; t.missing.Quiet == 0 { // Afterwards, what comes is new clients.
			gain(&s.bestStreams, min(*active, max(expected, orZero(s.baseline))), expected)
		}
	}
	gain(&s.bestConverged, int64(snapshot.Clients.Converged), int64(snapshot.Clients.Total))
}
