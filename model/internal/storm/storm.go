package storm

import (
	"cmp"
	"slices"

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
	lastLoss    timeline.Instant

	// blame names the instances that restarted, left or shed.
	blame string

	baseline, low *int64
	shed          map[*streams.Layer]int64
	// unreturned is half of the streams that it ended, less those that a log has since seen admitted.
	unreturned float64
	// turnovers is how many times over its streams have ended.
	turnovers     float64
	churningSince timeline.Instant
	early         earlyChurn
	overloadSince map[*streams.Layer]timeline.Instant
	churn         *view.Churn
	overload      *view.Overload
	// overloaded is set once its clients have been seen to give up on attempts.
	overloaded bool

	clients, metrics histogram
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

func (t *Tracker) beginStorm(a alarm, trigger string) {
	onset, cause := a.onset, a.cause
	s := &storm{onset: onset, noticed: t.run.Latest, cause: cause, trigger: trigger, anchored: trigger != "onset", progressAt: t.run.Latest, unreturned: a.lost / 2}
	s.shed, s.overloadSince = map[*streams.Layer]int64{}, map[*streams.Layer]timeline.Instant{}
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
	t.ledger.storm(onset, a.lost, t.tracked)
	t.onsets = append(t.onsets[max(0, len(t.onsets)-maxOnsets):], onset)

	for _, page := range t.recent {
		s.count(page)
	}
	t.streams.Increments(true, t.add)
	s.blame = t.blame(s)
	t.run.Note(s.onset, view.LogStorm, "storm %d: %s", s.number, s.fullCause())
}

func (s *storm) count(events []clients.Event) {
	for _, p := range events {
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
}

// add counts what a reading has added since the onset.
func (t *Tracker) add(i streams.Increment) {
	s := t.latest
	if !t.open() || i.At <= s.onset {
		return
	}
	s.shed[i.Layer] += i.Shed
	if i.Layer.IsLog() {
		s.unreturned -= float64(i.Accepted)
	}
	if bin := binOf(i.Layer); i.Layer == t.streams.ArrivalLayer(true) && !i.Layer.IsProbe() {
		s.metrics.bin = cmp.Or(s.metrics.bin, bin)
		// A reading counts what came before it; half an interval back is clear of jitter in its time.
		s.metrics.add(i.At.Since(s.onset)-bin/2, int(i.Attempts), false)
	}
}

// blame says what happened to the instances around a storm's onset, in the first layer where anything did.
func (t *Tracker) blame(s *storm) string {
	for _, l := range t.streams.Layers() {
		if cause := l.Cause(s.onset, s.noticed.Add(max(timeline.Minute, 3*l.Cadence()))); cause != "" && s.trigger == "onset" {
			return cause
		}
	}
	return ""
}

func (s *storm) fullCause() string {
	if s.blame == "" {
		return s.cause
	}
	return s.blame + "; " + s.cause
}

// end closes the open storm as of a time.
func (t *Tracker) end(at timeline.Instant) {
	s := t.latest
	s.over, s.calmSince, s.churn, s.overload = true, at, nil, nil
	t.groups.after = t.run.Now.Add(t.streams.Cadence())
	// Readings from before the end were part of it, even those that arrive later.
	t.judgeAfter = max(at.Add(-1), t.trouble.lastLoss.Add(-1))
}

// follow tracks the open storm towards recovery, and describes the latest one.
func (t *Tracker) follow(snapshot *view.Snapshot) {
	t.recent = slices.DeleteFunc(t.recent, func(page []clients.Event) bool { return t.run.Now.Since(page[len(page)-1].At) > lookBack })
	s := t.latest
	if s == nil {
		return
	}
	if !s.over {
		s.track(t, snapshot)
		if t.run.Now.Since(s.noticed) <= max(timeline.Minute, 3*t.streams.Cadence()) && t.run.Now.Since(t.blamedAt) >= timeline.Second {
			s.blame, t.blamedAt = cmp.Or(t.blame(s), s.blame), t.run.Now
		}
		flooded, flooding := t.ledger.flooding()
		switch {
		case !t.recovered(snapshot), flooded > max(streams.Window, t.streams.Cadence()), t.trouble.lastLoss > s.calmSince && t.trouble.churning && s.calmSince != 0:
			s.calmSince = 0
		case s.calmSince == 0:
			s.calmSince = t.run.Now
		}
		if s.calmSince != 0 && t.run.Now.Since(s.noticed) >= minStormShown && !t.trouble.churning && !flooding {
			t.end(s.calmSince)
			t.run.Note(s.calmSince, view.LogRecovered, "recovered after %s", s.calmSince.Since(s.onset))
		}
	}
	snapshot.Storm = &view.Storm{Number: s.number, Onset: s.onset.Time(), Cause: s.fullCause(), Baseline: s.baseline, Low: s.low}
	if shed, counted := s.shed[t.streams.Shedder()]; counted {
		snapshot.Storm.Shed = &shed
	}
	if s.over {
		snapshot.Storm.Recovered = new(s.calmSince.Since(s.onset))
	} else {
		snapshot.Storm.ETA, snapshot.Storm.Outlook = t.outlook(snapshot)
	}
}

func (s *storm) track(t *Tracker, snapshot *view.Snapshot) {
	if !hasData(snapshot) {
		s.progressAt = t.run.Now // unknown is not stuck
		return
	}
	gain := func(best *int64, now, whole int64) {
		if now-*best >= max(1, whole/100) && (now-*best >= whole/10 || (s.churn == nil && s.overload == nil)) {
			*best, s.progressAt = now, t.run.Now
		}
		*best = min(*best, now+whole/10) // after a deep fall, climbing back is progress too
	}
	if t.streams.Primary() == nil && s.overload == nil && orZero(snapshot.Accepted.PerSecond) > 0 {
		s.progressAt = t.run.Now // with no count of the streams, admissions are the only sign
	}
	if snapshot.Streams.Active != nil {
		if low := int64(t.streams.Primary().Level().Low); s.low == nil || low < *s.low {
			s.low, s.bestStreams = &low, low
		}
		if expected := *snapshot.Streams.Expected; t.ledger.episode != nil { // afterwards, what comes is newcomers
			gain(&s.bestStreams, min(*snapshot.Streams.Active, max(expected, orZero(s.baseline))), expected)
		}
	}
	gain(&s.bestConverged, int64(snapshot.Clients.Converged), int64(snapshot.Clients.Total))
}

// recovered reports whether the streams are back, nobody is kept out, and no client is missing or stale.
func (t *Tracker) recovered(snapshot *view.Snapshot) bool {
	s, clients := t.latest, snapshot.Clients
	if !hasData(snapshot) || t.trouble.keptOut || t.run.Faults.Any(observe.ActionOutage, observe.ActionAcceptClose, observe.ActionDrain) {
		return false
	}
	if l := t.streams.Primary(); l != nil && (!l.Level().Known || l.Level().AsOf <= s.onset || t.ledger.owed() || t.groups.missing(l) > 0) {
		return false
	}
	// A log cannot count the open streams, and a lull in it is not a recovery.
	if t.streams.Primary() == nil && snapshot.Accepted.PerSecond != nil && s.unreturned > 0 && t.run.Now.Since(s.onset) < longestSilence {
		return false
	}
	if clients.Total > 0 && timeline.InstantOf(clients.AsOf) <= s.onset {
		return false
	}
	return t.clients.Recovered
}
