package storm

import (
	"math"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
)

// suspect opens an episode for a loss that is no storm, or not yet: a drain, a reload, or a fall that
// could be demand.
func (g *ledger) suspect(l *streams.Layer, level streams.Level) {
	span := longSpan(l)
	f := l.Flows(span, g.after)
	before := level.Active + level.Unseen + max(f.Fell, 0)
	floor, beyondUsual := lossFloor(l, before), f.Ended.Usual/2
	switch {
	case !l.CountsArrivals():
		floor = max(floor, 3*math.Sqrt(before))
	case f.Accepted.Seen < 0.75*f.Accepted.Usual: // fewer come, too, as in an ebb
		beyondUsual = 2 * f.Ended.Usual
	}
	fell := f.Ended.Above(max(floor, beyondUsual), 4.5) || (f.Longest > 2*timeline.Minute && f.Fell >= max(floor, before/2))
	if !fell && f.Moved+f.Emptied < max(5, before/50) && (!l.Deploying() || f.Moved == 0) {
		return
	}
	if e := g.begin(l, l.BeforeDrains(l.Onset(span, g.after, true), g.after)); e != nil {
		e.reload, e.troubleAt = l.IsProxy() && f.Emptied >= floor, g.run.Now
	}
}

// alarm makes a storm of an episode that began as none, once its clients are plainly out or rush back.
func (g *ledger) alarm(l *streams.Layer, after timeline.Instant) *alarm {
	e := g.episode
	if e == nil || e.storm {
		return nil
	}
	f, floor := l.Flows(streams.Window, after), lossFloor(l, e.expected)
	if e.moved < floor/2 && !g.streams.Draining() && e.deepest >= floor && f.Accepted.Above(floor, noiseMargin) && f.Fell <= -floor/2 {
		return &alarm{e.onset, text.CountOf(int64(e.deepest), "stream") + " ended, and came back in a rush", e.deepest}
	}
	// A drain hands its streams on, so it does not leave most of them missing. A proxy sees both ends in one reading.
	beyondDoubt := e.missing - e.unseen - e.slackAt(g.run.Now)
	if gone := beyondDoubt - e.excusable - f.InTransit; l.IsProxy() && f.Moved >= floor && gone >= max(floor, e.expected/2) {
		onset := l.Onset(streams.Window, after, true)
		if gone > f.Moved { // earlier drains lost some of them
			onset = e.onset
		}
		return &alarm{onset, "at least " + text.CountOf(int64(gone), "stream") + " ended", gone}
	}
	// A drained client has some time to come back. The drains can hide as much of an ebb as was seen beside them.
	overdue := min(e.moved, beyondDoubt-e.ebbed) - l.Flows(max(2*streams.Window, twoReadings(l)), 0).Moved
	recent := g.run.Now.Since(e.movedAt) <= max(timeline.Minute, 2*l.Cadence())
	if recent && e.moved >= floor && e.unseen == 0 && overdue >= floor && (!e.returning || e.amissFor(g.run.Now) > timeline.Minute) {
		return &alarm{e.onset, text.CountOf(int64(e.missing), "stream") + " did not come back after a drain", e.missing}
	}
	return nil
}
