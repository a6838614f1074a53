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
	// detected is the trigger of a storm that no action started.
	detected = "onset"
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
	// precision is the time between readings, or 0 once it is anchored.
	precision observe.Millis
	// lost counts the streams that it cut at once.
	lost float64
	// lossesEnded is set once streams have stopped ending, so that a further loss is a new storm.
	lossesEnded bool
	lastLoss    timeline.Instant

	// blame names the instances that restarted, left or shed.
	blame string

	baseline, low *int64
	shed          map[*streams.Layer]int64
	// trend is that of the low end, while a log is the only source.
	trend logTrend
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
	// raging is set while something keeps it going.
	raging, over bool
	// rushing is set while the latest reading accepted several times the baseline.
	rushing bool
	trace   trace
	// refusedAt is when clients were last refused or queued, and overshotAt when too many streams began to come back.
	refusedAt, overshotAt timeline.Instant
}

func (t *Tracker) open() bool { return t.latest != nil && !t.latest.over }

func (t *Tracker) beginStorm(a alarm, trigger string) {
	onset, cause := a.onset, a.cause
	s := &storm{onset: onset, noticed: t.run.Latest, cause: cause, trigger: trigger, anchored: trigger != detected, progressAt: t.run.Latest}
	if s.lost, s.raging = a.lost, true; !s.anchored {
		s.precision = t.streams.Cadence()
	}
	s.shed, s.overloadSince = map[*streams.Layer]int64{}, map[*streams.Layer]timeline.Instant{}
	s.baseline = t.streams.Before(onset)
	if t.open() && t.latest.baseline != nil { // The streams that the last storm lost are still missing.
		s.baseline = new(max(orZero(s.baseline), *t.latest.baseline))
	}
	if t.latest != nil {
		t.earlier = t.arrivals()
		t.earlier.PerSecond = nil
	}
	t.storms++
	s.number, s.clients.bin = t.storms, clientBin
	t.latest, t.judgeAfter, t.peaks = s, max(t.judgeAfter, onset), peaks{}
	t.onsets = append(t.onsets[max(0, len(t.onsets)-maxOnsets):], onset)

	for _, page := range t.recent {
		s.count(page)
	}
	for i := range t.streams.Recent {
		t.add(i)
	}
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
			s.anchored, s.sawClients, s.precision = true, true, 0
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
	if bin := binOf(i.Layer); i.Layer == t.streams.ArrivalLayer(true) && !i.Layer.IsProbe() {
		s.metrics.bin = cmp.Or(s.metrics.bin, bin)
		// A reading counts what came before it; half an interval back is clear of jitter in its time.
		s.metrics.add(i.At.Since(s.onset)-bin/2, int(i.Attempts), false)
	}
}

// blame says what happened to the instances around a storm's onset, in the first layer where anything did.
func (t *Tracker) blame(s *storm) string {
	for _, l := range t.streams.Layers() {
		if cause := l.Cause(s.onset, s.noticed.Add(max(timeline.Minute, 3*l.Cadence()))); cause != "" && s.trigger == detected {
			return cause
		}
	}
	return ""
}

func (s *storm) fullCause() string {
	if s.blame == "" {
		return s.cause
	}
	return s.cause + "; " + s.blame
}

// lasted is the time from the onset to another, no finer than the onset is known.
func (s *storm) lasted(until timeline.Instant) observe.Millis {
	if s.precision >= timeline.Second {
		return (until.Since(s.onset) + timeline.Second/2) / timeline.Second * timeline.Second
	}
	return until.Since(s.onset)
}

func (s *storm) age(now timeline.Instant) string { return s.lasted(now).String() }
