package storm

import (
	"cmp"
	"math"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// Ordinary churn must not reach a threshold by chance: it is this many standard deviations away.
const noiseMargin = 6

// alarm is the evidence for a storm.
type alarm struct {
	onset timeline.Instant
	cause string
	// lost counts the streams that ended. It is 0 when clients were only kept out.
	lost float64
}

// lossFloor is the fewest ended streams, of so many, that can make a storm.
func lossFloor(l *streams.Layer, before float64) float64 {
	floor := max(20, before/10)
	if l.IsProbe() && !l.IsLog() { // it counts exactly, so half of a small fleet is enough
		return min(floor, max(2, before/2))
	}
	return floor
}

// refusalFloor is the fewest refused or abandoned attempts that can.
func refusalFloor(level float64) float64 { return max(10, level/50) }

// queued reports whether too many attempts await an answer.
func queued(level streams.Level) bool { return level.Pending >= max(20, level.Active/4) }

// twoReadings is a span that takes in each instance's last two changes, or the window if that is longer.
func twoReadings(l *streams.Layer) observe.Millis { return max(streams.Window, l.Cadence()*3/2) }

// longSpan is the long window, or one reading if that is longer.
func longSpan(l *streams.Layer) observe.Millis { return max(streams.LongWindow, l.Cadence()) }

// alarm looks in every layer for a rush back in, or for clients who are kept out.
func (t *Tracker) alarm() (found *alarm) {
	primary := t.streams.Primary()
	for _, l := range t.streams.Layers() {
		var a *alarm
		switch {
		case l.IsLog() && primary == nil:
			a = t.lossInLog(l)
		case l == primary:
			a = cmp.Or(t.loss(l, streams.Window), t.loss(l, twoReadings(l)), t.rushFromDeparted(l), t.ledger.alarm(l, t.judgeAfter))
		case l.IsProbe() && !l.IsLog() && !t.streams.Draining():
			a = t.loss(l, streams.Window)
		}
		if a != nil {
			return a
		}
		if found == nil && t.streams.Refuses(l) {
			found = t.keptOut(l)
		}
	}
	return cmp.Or(t.groups.alarm(t), found)
}

// loss finds streams that ended far beyond the usual, and then came back in a rush, went with a process,
// or fell faster than demand does.
func (t *Tracker) loss(l *streams.Layer, span observe.Millis) *alarm {
	f, level := l.Flows(span, t.judgeAfter), l.Level()
	before := level.Active + level.Unseen + max(f.Fell, 0)
	floor := lossFloor(l, before)
	if max(f.Ended.Seen, f.Emptied) < floor || (t.clients.Trickle && f.Emptied < floor) {
		return nil
	}
	rush := f.Accepted.Above(floor/2, 4)
	// A proxy that reloads leaves its streams with the old process, where they cannot be seen.
	crashed := f.Emptied >= floor && (!l.IsProxy() || rush || f.Shed.Above(refusalFloor(before), noiseMargin))
	if t.streams.Draining() { // one drain runs into the next, and the streams of both look lost
		if floor = max(floor, before/2); l.Coarse() {
			floor = max(floor, 2*before)
		}
	}
	lost := f.Ended.Above(max(floor, f.Ended.Usual), noiseMargin) && f.Emptied < floor
	if !crashed && (!lost || (!rush && !l.IsProbe() && f.Fell < before*cliff(f.Longest))) {
		return nil
	}
	onset := l.Onset(span, t.judgeAfter, true)
	if l.Coarse() && level.AsOf < onset.Add(l.Cadence()*9/10) {
		return nil // the instances yet to be read may show that it was a drain
	}
	return &alarm{onset, "at least " + text.CountOf(int64(f.Ended.Seen), "stream") + " ended", max(f.Ended.Excess(), f.Emptied)}
}

// cliff is the share of the streams that must go between two readings for the fall alone to be a storm.
// Demand can fall by less in that time.
func cliff(gap observe.Millis) float64 {
	if gap > 2*timeline.Minute {
		return math.Inf(1)
	}
	return min(0.6, 0.1*float64(max(gap, streams.Window))/float64(streams.Window))
}

// rushFromDeparted finds the streams of an instance that went out of sight, arriving at the others.
func (t *Tracker) rushFromDeparted(l *streams.Layer) *alarm {
	darkened, delisted := l.Departures()
	recent := func(d streams.Departure) bool {
		return d.LastRead > t.judgeAfter && t.run.Now.Since(d.Noticed) <= l.Cadence()+30*timeline.Second
	}
	if l.Coarse() || !l.Level().Known || t.ramping || (!recent(darkened) && !recent(delisted)) {
		return nil
	}
	f, floor := l.Flows(streams.Window, t.judgeAfter), lossFloor(l, l.Level().Active+l.Level().Unseen/2)
	arrived := text.CountOf(int64(f.Accepted.Seen), "stream") + " arrived elsewhere"
	switch {
	case recent(darkened) && !t.streams.Draining() && !l.DrainCouldHide() && l.Level().Unseen > 0 && f.Longest <= 2*l.Cadence()*9/10 && f.Accepted.Above(max(floor, 0.4*float64(darkened.Streams)), noiseMargin) && -f.Fell >= floor/2:
		return &alarm{darkened.LastRead, "an instance went dark and " + arrived, float64(darkened.Streams)}
	case recent(delisted) && f.Accepted.Above(max(floor, 0.8*float64(delisted.Streams)), noiseMargin): // a drain takes longer
		return &alarm{delisted.LastRead, "an instance left and " + arrived, float64(delisted.Streams)}
	}
	return nil
}

// lossInLog finds streams that ended together. With no count of the open ones, their usual turnover is the measure.
func (t *Tracker) lossInLog(l *streams.Layer) *alarm {
	const span = 2 * timeline.Second
	f := l.Flows(span, t.judgeAfter)
	if !f.Ended.Above(max(20, 15*f.Accepted.Usual, 3*f.Ended.Usual), noiseMargin) {
		return nil
	}
	return &alarm{l.Onset(span, t.judgeAfter, true), text.CountOf(int64(f.Ended.Seen), "stream") + " ended", f.Ended.Excess()}
}

// keptOut finds attempts that are refused, abandoned or left waiting.
func (t *Tracker) keptOut(l *streams.Layer) *alarm {
	f, level := l.Flows(streams.Window, t.judgeAfter), l.Level()
	floor := max(refusalFloor(level.Active+level.Unseen+max(f.Fell, 0)), f.Moved/2)
	var cause string
	switch {
	case f.Shed.Above(max(floor, f.Shed.Usual), noiseMargin),
		!l.Usual().Known && l.CountsArrivals() && f.Shed.Seen >= max(floor, f.Accepted.Seen): // it began before the run
		cause = "at least " + text.CountOf(int64(f.Shed.Seen), "stream") + " shed"
	case f.Abandoned.Seen >= floor && (f.Abandoned.Above(max(floor, f.Abandoned.Usual), noiseMargin) || (!l.Usual().Known && f.Abandoned.Seen*5 >= f.Attempts)):
		cause = "at least " + text.CountOf(int64(f.Abandoned.Seen), "attempt") + " abandoned"
	case t.queuedSince != 0 && queued(level) && level.AsOf.Since(t.queuedSince) >= streams.Window:
		return &alarm{onset: max(t.queuedSince, t.judgeAfter), cause: text.CountOf(int64(level.Pending), "attempt") + " waiting for an answer"}
	default:
		return nil
	}
	return &alarm{onset: l.Onset(streams.Window, t.judgeAfter, false), cause: cause}
}
