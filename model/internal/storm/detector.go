package storm

import (
	"cmp"
	"fmt"

	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// alarm is the evidence for a storm.
type alarm struct {
	onset timeline.Instant
	cause string
	// lost counts the streams that were cut at once. It is 0 when clients are only missing, refused or queued.
	lost float64
}

// hold counts the readings in a row in which something has been so.
type hold struct {
	readings int
	asOf     timeline.Instant
}

// step reports whether it has been so in enough readings. asOf is the time of the oldest reading of any instance.
func (h *hold) step(so bool, asOf timeline.Instant, cadence observe.Millis, enough int) bool {
	switch {
	case !so:
		*h = hold{}
	case asOf.Since(h.asOf) >= cadence/2:
		h.readings, h.asOf = h.readings+1, asOf
	}
	return h.readings >= enough
}

// lossFloor is the fewest streams, of so many, whose loss can make a storm.
func lossFloor(l *streams.Layer, before float64) float64 {
	floor := max(20, before/10)
	if l.IsProbe() && !l.IsLog() { // It counts exactly, so half of a small fleet is enough.
		return min(floor, max(2, before/2))
	}
	return floor
}

// refusalFloor is the fewest refused or abandoned attempts that can.
func refusalFloor(level float64) float64 { return max(10, level/50) }

// alarm looks in every layer for streams that were cut at once, and then for clients who are missing or turned away.
func (t *Tracker) alarm() (found *alarm) {
	primary := t.streams.Primary()
	missing := t.missingAlarm(primary)
	for _, l := range t.streams.Layers() {
		var a *alarm
		switch {
		case l.IsLog() && primary == nil:
			a = t.lossInLog(t.logCut)
		case l.IsLog():
		case l.IsProbe():
			a = t.lossInProbe(l)
		case l == primary:
			if a = t.cutAtOnce(l); a == nil {
				a = cmp.Or(t.serverWiped(l), t.groupCut(l))
			}
		case !t.streams.Draining() && primary != nil && !primary.CountsArrivals():
			a = t.cutAtOnce(l)
		}
		if a != nil {
			return a
		}
		if found == nil && t.streams.Refuses(l) {
			found = t.turnedAway(l)
		}
	}
	return cmp.Or(t.allDownAlarm(primary), found, missing)
}

// missingAlarm finds a low end that is large, in the whole or in a group, once clients have had time to reconnect.
func (t *Tracker) missingAlarm(l *streams.Layer) *alarm {
	if l == nil || l.IsProbe() || t.streams.Covered() {
		return nil
	}
	m, of := t.estimate(), ""
	large := m.Overdue >= lossFloor(l, t.wanted())
	if g := t.lostGroup(); !large && g != nil {
		m, of = g.Missing, " of "+groupName(g.Label, g.Value)
		large = m.Overdue >= max(10, (m.Open+m.Likely)/2)
	}
	if !t.overdue.step(large, l.Level().AsOf, l.Cadence(), 2) {
		return nil
	}
	return &alarm{onset: max(l.Began(m), t.judgeAfter), cause: fmt.Sprintf("at least %s%s did not reconnect", text.CountOf(int64(m.Low), "client"), of)}
}

// allDownAlarm finds that no instance answers. One failed scrape may be the monitoring's own.
func (t *Tracker) allDownAlarm(l *streams.Layer) *alarm {
	if l == nil || !l.AllDown() || l.IsProbe() {
		return nil
	}
	instances, failed := l.Down()
	held := l.Level().Unseen
	if failed < max(3, instances+1) || held < lossFloor(l, 0) || t.proxyHolds(l, held/2) {
		return nil
	}
	return &alarm{onset: max(l.Departed().LastRead, t.judgeAfter), cause: allDownWords(instances, "went", held)}
}

// proxyHolds reports whether another layer still sees so many streams.
func (t *Tracker) proxyHolds(primary *streams.Layer, streams float64) bool {
	for _, l := range t.streams.Layers() {
		if l != primary && l.Level().Known && l.Level().Active >= streams {
			return true
		}
	}
	return false
}

func (t *Tracker) cutAtOnce(l *streams.Layer) *alarm {
	level := l.Level()
	cut := l.CutAtOnce(lossFloor(l, max(level.Active+level.Unseen, t.wanted())), t.judgeAfter)
	if cut == 0 {
		return nil
	}
	onset := l.Onset(max(streams.Window, l.Cadence()), t.judgeAfter, true)
	return &alarm{onset, "about " + text.CountOf(int64(cut), "stream") + " ended at once" + t.carrier(l, cut), cut}
}

// serverWiped finds one server's streams cut at once, where the readings are close enough to tell that from a drain.
// A server that was taken out of discovery was meant to go, so that is a storm only if it held most of the streams.
func (t *Tracker) serverWiped(l *streams.Layer) *alarm {
	if l.Cadence() > streams.Window*11/10 || t.starting {
		return nil
	}
	f, floor := l.Flows(streams.Window, t.judgeAfter), lossFloor(l, t.wanted())
	if f.Wiped >= floor && f.Ended.Seen >= floor {
		return &alarm{l.Onset(streams.Window, t.judgeAfter, true), text.CountOf(int64(f.Wiped), "stream") + " ended at once", f.Wiped}
	}
	d := l.Departed()
	held := float64(d.Streams)
	if d.Delisted {
		floor = max(floor, 0.45*t.wanted())
	}
	if d.LastRead <= t.judgeAfter || t.run.Now.Since(d.Noticed) > streams.LongWindow || held < floor || t.streams.Draining() ||
		!f.Accepted.Above(0.6*held) || -f.Fell < 0.6*held || (!d.Delisted && l.Level().Unseen == 0) {
		return nil
	}
	return &alarm{d.LastRead, "an instance was lost, and " + text.CountOf(int64(f.Accepted.Seen), "stream") + " arrived at the others", held}
}

// groupCut finds most of one group cut at once, while the other groups were spared.
func (t *Tracker) groupCut(l *streams.Layer) *alarm {
	total := t.estimate()
	for _, g := range l.Groups() {
		m := g.Missing
		size := m.Open + m.Likely
		sudden := m.Quiet == 0 && m.Age <= 2.5*max(streams.Window, l.Cadence()).Seconds()
		if onset := l.Began(m); sudden && !g.Placed && onset > t.judgeAfter && m.Cut >= max(10, 0.6*size) && total.Cut/t.wanted() < m.Cut/size/2 {
			return &alarm{onset, fmt.Sprintf("about %s of %s ended at once", text.CountOf(int64(m.Cut), "stream"), groupName(g.Label, g.Value)), m.Cut}
		}
	}
	return nil
}

// carrier names the group that a cut fell on, if one did.
func (t *Tracker) carrier(l *streams.Layer, cut float64) string {
	for _, g := range l.Groups() {
		if !g.Placed && g.Missing.Cut >= 0.7*cut && g.Missing.Open+g.Missing.Likely < 0.7*t.wanted() {
			return ", mostly of " + groupName(g.Label, g.Value)
		}
	}
	if g := l.Lookalike(t.judgeAfter); g != nil && cut < 0.7*t.wanted() {
		return ", as many on each instance as " + groupName(g.Label, g.Value) + " held"
	}
	return ""
}

// lossInProbe finds streams that a fleet or a tap saw end together.
func (t *Tracker) lossInProbe(l *streams.Layer) *alarm {
	f, level := l.Flows(streams.Window, t.judgeAfter), l.Level()
	before := level.Active + level.Unseen + max(f.Fell, 0)
	floor := lossFloor(l, before)
	if t.streams.Draining() {
		if l != t.streams.Primary() {
			return nil
		}
		floor = max(floor, before/2)
	}
	if t.clients.Trickle || !f.Ended.Above(max(floor, f.Ended.Baseline)) {
		return nil
	}
	return &alarm{l.Onset(streams.Window, t.judgeAfter, true), text.CountOf(int64(f.Ended.Seen), "stream") + " ended at once", f.Ended.Excess()}
}

// turnedAway finds attempts that are refused, abandoned or left waiting.
func (t *Tracker) turnedAway(l *streams.Layer) *alarm {
	f, level, unknown := l.Flows(streams.Window, t.judgeAfter), l.Level(), l.Baseline().Seconds == 0
	floor := refusalFloor(level.Active + level.Unseen + max(f.Fell, 0))
	if t.streams.Draining() { // A server that drains refuses those who try it.
		floor = max(floor, f.Ended.Excess()/2)
	}
	var cause string
	switch {
	case f.Shed.Above(max(floor, f.Shed.Baseline)) && t.ofStreams(l, f),
		unknown && l.CountsArrivals() && f.Shed.Seen >= max(floor, f.Accepted.Seen): // It began before the run.
		cause = "at least " + text.CountOf(int64(f.Shed.Seen), "arrival") + " shed"
	case f.Abandoned.Seen >= floor && (f.Abandoned.Above(max(floor, f.Abandoned.Baseline)) || (unknown && f.Abandoned.Seen*5 >= f.Attempts)):
		cause = "at least " + text.CountOf(int64(f.Abandoned.Seen), "arrival") + " abandoned"
	case t.queuedSince != 0 && level.Queued() && level.AsOf.Since(t.queuedSince) >= streams.Window:
		return &alarm{onset: max(t.queuedSince, t.judgeAfter), cause: text.CountOf(int64(level.Pending), "arrival") + " waiting for an answer"}
	default:
		return nil
	}
	return &alarm{onset: l.Onset(streams.Window, t.judgeAfter, false), cause: cause}
}

// ofStreams reports whether refusals are those of streams. A proxy's may be an API's errors, which take the place
// of its successes and leave the streams alone.
func (t *Tracker) ofStreams(l *streams.Layer, f streams.Flows) bool {
	primary, m := t.streams.Primary(), t.missing
	if !l.IsProxy() || primary == nil || t.outage() {
		return true
	}
	fewerAccepted := -f.Accepted.Excess() > estimator.Chance(f.Accepted.Baseline)
	floor := lossFloor(primary, t.wanted())
	return (l.Baseline().OfVisitors && !fewerAccepted && f.Shed.Seen > 2*f.Accepted.Baseline) ||
		m.Low >= floor/2 || (m.Quiet == 0 && max(m.Unseen, f.Accepted.Excess()) >= floor)
}
