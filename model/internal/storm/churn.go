package storm

import (
	"cmp"
	"math"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Streams that live this long on average are a way of working, however much longer they lived before.
const workableLife = 45

// followChurn keeps the evidence of attempts and streams that come to nothing.
func (s *storm) followChurn(t *Tracker, step observe.Millis) {
	s.churn, s.overload = nil, nil
	for _, l := range t.streams.Layers() {
		if s.overload == nil && l.CountsAbandoned() && t.streams.Refuses(l) {
			s.overload = s.overloadIn(l, t.run.Now, float64(orZero(s.baseline)), l.IsLog() && t.log.Queued && t.surelyOut())
		}
	}
	s.overloaded = s.overloaded || s.overload != nil
	l := t.streams.Primary()
	if l == nil || !t.trouble.churning {
		s.churningSince = 0
		return
	}
	f, size, b := l.Flows(streams.Window, 0), max(t.wanted(), 1), l.Baseline()
	open := t.missing.Open / max(1, float64(orZero(s.baseline)))
	s.turnovers += f.Ended.Seen / size * step.Seconds() / max(f.Seconds, streams.Window.Seconds())
	s.churningSince = cmp.Or(s.churningSince, t.run.Now)
	lasted := t.run.Now.Since(s.churningSince)
	if l.Cadence() > streams.LongWindow { // By the third reading, the start of it is long past.
		s.early.judge(t.run.Now, open, f.Life)
	}
	if lasted < max(3*streams.Window/2, 5*l.Cadence()/2) || !l.CountsArrivals() || f.Accepted.Seen < f.Ended.Seen/2 {
		return
	}
	if t.run.Faults.Around(t.run.Now, 2*streams.Window, func(a observe.Action) bool { return a.Kind == observe.ActionAcceptClose }) {
		return // that is what was asked for
	}
	// Just after a start, no stream is old enough to have shown how long they live.
	if f.Life >= 15 && b.Seconds < 30 {
		return
	}
	s.churn = &view.Churn{Life: observe.Millis(f.Life * 1000), EndedPerSecond: f.Ended.Seen / f.Seconds, For: lasted, Queued: t.queuedSince != 0 || s.overloaded}
	if closing := t.closing(); closing > 0 {
		s.churn.UsualLife = millis(min(1/closing, longestETA))
	}
	s.churn.AllOpen = s.early.judge(t.run.Now, open, f.Life)
}

// earlyChurn averages the start of a storm's churn. Its end says nothing: a queue that empties opens many streams at once.
type earlyChurn struct {
	began timeline.Instant
	// open sums the share of the expected streams that was open, and life their mean life.
	open, life, ticks float64
}

// judge reports whether nearly every stream stayed open. Very short ones swing further.
func (c *earlyChurn) judge(now timeline.Instant, open, life float64) bool {
	if c.began = cmp.Or(c.began, now); now.Since(c.began) < 30*timeline.Second && c.open >= c.ticks/2 {
		c.open, c.life, c.ticks = c.open+open, c.life+life, c.ticks+1
	}
	off := math.Abs(c.open/c.ticks - 1)
	return off <= 0.07 || (off <= 0.3 && c.life/c.ticks <= 2.5)
}

// overloadIn measures a layer's attempts while its clients give up on them. A queue that stands is the same
// overload, even once the proxy times its requests out before it learns that their clients have left.
func (s *storm) overloadIn(l *streams.Layer, now timeline.Instant, clients float64, stillQueued bool) *view.Overload {
	f, level := l.Flows(streams.Window, 0), l.Level()
	abandoning := f.Abandoned.Seen >= max(refusalFloor(level.Active), min(f.Attempts/5, f.Accepted.Seen/2))
	// Each client waits for one answer, so a queue that is longer than they are many holds their retries.
	abandoning = abandoning || (clients > 0 && level.Pending >= 20+1.5*clients)
	retrying := f.Attempts >= 2*f.Accepted.Baseline || l.Baseline().Seconds == 0
	goesOn := s.overloadSince[l] != 0 && (stillQueued || (retrying && level.Queued()))
	if overloaded := goesOn || (retrying && abandoning); f.Seconds == 0 || !overloaded {
		delete(s.overloadSince, l)
		return nil
	}
	s.overloadSince[l] = cmp.Or(s.overloadSince[l], now)
	return &view.Overload{
		Attempts: f.Attempts / f.Seconds, Abandoned: f.Abandoned.Seen / f.Seconds, Admitted: f.Accepted.Seen / f.Seconds,
		Refused: f.Shed.Seen / f.Seconds, Pending: int64(level.Pending), For: now.Since(s.overloadSince[l]), Every: l.Cadence(),
	}
}
