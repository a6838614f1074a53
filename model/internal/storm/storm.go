package storm

import (
	"cmp"

	"stormwatch/model/internal/clients"
	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// A storm that is over at once still shows for this long.
	minStormShown = 2 * timeline.Second
	stuckAfter    = 45 * timeline.Second
	// Client events are kept this long, so that a storm detected late still gets its first arrivals.
	lookBack  = 15 * timeline.Second
	maxOnsets = 32
)

// storm is one storm, from its onset until recovery.
type storm struct {
	number         int
	onset, noticed timeline.Instant
	// cause is shown in full; trigger is its name in "21s since drop".
	cause, trigger string
	// anchored is set once the onset is exact: that of an action, or of a client's own loss.
	anchored bool
	// lossesEnded is set once streams have stopped ending, so that a further loss is a new storm.
	lossesEnded bool

	baseline, low, shed *int64
	clients, metrics    histogram
	// sawClients is set once a probe's client has lost a stream in it.
	sawClients bool

	// progressAt is the last time that streams or convergence gained 1% on their best.
	progressAt                 timeline.Instant
	bestStreams, bestConverged int64
	// calmSince is when every sign of recovery was first seen together; 0 while one is missing.
	calmSince timeline.Instant
	over      bool
}

func (t *Tracker) open() bool { return t.latest != nil && !t.latest.over }

func (t *Tracker) beginStorm(onset timeline.Instant, cause, trigger string) {
	s := &storm{onset: onset, noticed: t.run.Latest, cause: cause, trigger: trigger, anchored: trigger != "onset", progressAt: t.run.Latest}
	s.baseline = t.streams.Before(onset)
	if t.open() && t.latest.baseline != nil { // streams that the last storm lost are still owed
		s.baseline = new(max(orZero(s.baseline), *t.latest.baseline))
	}
	if t.latest != nil {
		t.earlier = t.arrivals()
		t.earlier.PerSecond = nil
	}
	t.storms++
	s.number, s.clients.bin = t.storms, clientBin
	t.latest, t.judgeAfter, t.peakArrivals = s, max(t.judgeAfter, onset), nil
	t.streams.ResetPeaks()
	t.onsets = append(t.onsets[max(0, len(t.onsets)-maxOnsets):], onset)

	for _, p := range t.recent {
		s.count(p)
	}
	s.add(t.streams.Increments(true))
	t.run.Note(s.onset, view.LogStorm, "storm %d: %s", s.number, cause)
}

func (t *Tracker) count(p clients.Event) {
	t.recent = append(t.recent, p)
	if t.open() {
		t.latest.count(p)
	}
}

func (s *storm) count(p clients.Event) {
	switch {
	case p.At < s.onset.Add(-timeline.ClockSlack):
	case p.Loss:
		if !s.anchored && (s.clients.empty() || p.At <= s.noticed) {
			s.onset, s.clients = p.At, histogram{bin: clientBin}
		}
		s.anchored, s.sawClients = true, true
	case p.At > s.onset || p.Returning:
		s.clients.add(p.At.Since(s.onset), 1, p.Retry)
	}
}

// add counts what readings have added since the onset.
func (s *storm) add(increments []streams.Increment) {
	for _, i := range increments {
		if i.At <= s.onset {
			continue
		}
		if i.Shed != nil {
			s.shed = new(orZero(s.shed) + *i.Shed)
		}
		if i.Bin != 0 {
			s.metrics.bin = cmp.Or(s.metrics.bin, i.Bin)
			// A reading counts what came before it; half an interval back is clear of jitter in its time.
			s.metrics.add(i.At.Since(s.onset)-i.Bin/2, int(i.Arrivals), false)
		}
	}
}

func orZero(n *int64) int64 { return *cmp.Or(n, new(int64)) }

// follow tracks the open storm towards recovery, and describes the latest one.
func (t *Tracker) follow(snapshot *view.Snapshot) {
	for len(t.recent) > 0 && t.run.Now.Since(t.recent[0].At) > lookBack {
		if t.recent = t.recent[1:]; len(t.recent) == 0 {
			t.recent = nil // lets go of a storm's worth of memory
		}
	}
	s := t.latest
	if s == nil {
		return
	}
	if !s.over {
		s.track(t, snapshot)
		switch {
		case !t.recovered(snapshot):
			s.calmSince = 0
		case s.calmSince == 0:
			s.calmSince = t.run.Now
		}
		if s.calmSince != 0 && t.run.Now.Since(s.noticed) >= minStormShown {
			s.over, t.judgeAfter = true, s.calmSince.Add(-1)
			t.run.Note(s.calmSince, view.LogRecovered, "recovered after %s", s.calmSince.Since(s.onset))
		}
	}
	snapshot.Storm = &view.Storm{Number: s.number, Onset: s.onset.Time(), Cause: s.cause, Baseline: s.baseline, Low: s.low, Shed: s.shed}
	if s.over {
		snapshot.Storm.Recovered = new(s.calmSince.Since(s.onset))
	}
}

func (s *storm) track(t *Tracker, snapshot *view.Snapshot) {
	if !hasData(snapshot) {
		s.progressAt = t.run.Now // unknown is not stuck
		return
	}
	gain := func(best *int64, now, whole int64) {
		if now-*best >= max(1, whole/100) {
			*best, s.progressAt = now, t.run.Now
		}
		*best = min(*best, now+whole/10) // after a deep fall, climbing back is progress too
	}
	if snapshot.Streams.Active != nil {
		if low := t.streams.Low(); s.low == nil || low < *s.low {
			s.low, s.bestStreams = &low, low
		}
		if s.baseline != nil {
			gain(&s.bestStreams, min(*snapshot.Streams.Active, *s.baseline), *s.baseline)
		}
	}
	gain(&s.bestConverged, int64(snapshot.Clients.Converged), int64(snapshot.Clients.Total))
}

// recovered reports whether the streams are back, shedding has ended, and no client is missing or stale.
func (t *Tracker) recovered(snapshot *view.Snapshot) bool {
	s, clients := t.latest, snapshot.Clients
	if !hasData(snapshot) || t.streams.Shedding(snapshot) || t.run.Faults.Any(observe.ActionOutage, observe.ActionAcceptClose, observe.ActionDrain) {
		return false
	}
	if exported, read := t.streams.Counted(s.onset); exported {
		// Real streams come and go, so metrics alone may end 1% short. Probes' clients must all return.
		if !read || snapshot.Streams.Active == nil || (s.baseline != nil && s.short(snapshot) > *s.baseline/100) {
			return false
		}
	}
	if clients.Total > 0 && timeline.InstantOf(clients.AsOf) <= s.onset {
		return false
	}
	return t.clients.Recovered
}

// short is how many streams are missing from the baseline, as far as that is known.
func (s *storm) short(snapshot *view.Snapshot) int64 {
	if s.baseline == nil || snapshot.Streams.Active == nil {
		return 0
	}
	return max(0, *s.baseline-*snapshot.Streams.Active)
}
