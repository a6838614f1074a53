package storm

import (
	"slices"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// trouble is how the flows depart from the ordinary at one tick.
type trouble struct {
	// turnedAway is set while attempts are refused, abandoned or left waiting, and shedding for the first of those.
	turnedAway, shedding bool
	// churning is set while streams still end far faster than is usual, and lastLoss is when they last did.
	churning bool
	lastLoss timeline.Instant
}

// watchFlows judges the flows of every layer.
func (t *Tracker) watchFlows() {
	var now trouble
	var queuedAsOf timeline.Instant
	primary, size := t.streams.Primary(), t.wanted()
	for _, l := range t.streams.Layers() {
		if !t.streams.Refuses(l) {
			continue
		}
		f, level := l.Flows(streams.Window, 0), l.Level()
		if rate := l.ShedRate(); rate > 2*l.Baseline().Refused && (rate*1000 >= size || t.streams.Covered()) {
			now.shedding = true
		}
		if level.Queued() && !t.starting {
			queuedAsOf = level.AsOf
		}
		abandoned := f.Abandoned
		if l.Baseline().Seconds == 0 {
			abandoned.Baseline = 0
		}
		now.turnedAway = now.turnedAway || abandoned.Above(max(refusalFloor(size)/2, abandoned.Baseline))
		if l == primary || (primary == nil && l.IsLog()) {
			floor := lossFloor(l, max(size, level.Active)) / 2
			now.lastLoss = f.LastLoss
			// Streams that live for a while are a way of working, or demand that falls.
			now.churning = f.Ended.Above(max(floor, f.Ended.Baseline)) && (l.IsLog() || f.Life < workableLife) && (l.IsProbe() || !l.Draining())
			now.churning = now.churning && !t.clients.Trickle && level.AsOf.Since(f.LastLoss) < t.churnHold()
		}
	}
	if queuedAsOf == 0 || t.queuedSince == 0 {
		t.queuedSince = queuedAsOf
	}
	now.turnedAway = now.turnedAway || now.shedding || queuedAsOf != 0
	t.trouble = now
}

// churnHold is how long after a loss the next may still be part of it. One drop is over at once, but
// streams that have ended again and again must stay open for a while.
func (t *Tracker) churnHold() observe.Millis {
	hold := t.streams.Cadence() + 1
	if t.open() && t.latest.turnovers >= 1.5 {
		return max(hold, streams.Window)
	}
	if hold > 2*timeline.Second {
		return hold
	}
	return 3 * timeline.Second / 2
}

// refusals names the layers that shed more than a stray attempt or two. It takes half as much to keep a
// layer on the list as to put it there, so that light churn does not make the screen flicker.
func (t *Tracker) refusals(s *view.Snapshot) (list text.Phrases) {
	var shedding []*streams.Layer
	for _, l := range t.streams.Layers() {
		if l.IsProbe() && l != t.streams.Shedder() && (l.IsLog() || l.Name() == string(observe.ProbeFleet)) {
			continue
		}
		after, need := t.judgeAfter, 1.0
		if t.open() {
			after = 0
		}
		if slices.Contains(t.shedding, l) {
			need = 0.5
		}
		f, rate := l.Flows(max(2*streams.Window, l.Cadence()), after), l.ShedRate()
		shed := f.Shed.Seen
		notable := (shed >= 2*need && shed >= need*f.Accepted.Seen/2) || (shed >= 15*need && shed >= need*f.Accepted.Seen/100)
		switch {
		case t.open() || l.Baseline().Seconds == 0 || f.Seconds < 3:
			notable = rate > 0
		case notable && rate == 0:
			rate = shed / f.Seconds
		}
		if !notable {
			continue
		}
		shedding = append(shedding, l)
		if l.Name() == s.Streams.Layer || s.Streams.Layer == "" {
			list = append(list, "shedding "+text.PerSecond(rate))
		} else if len(list) == 0 {
			list = append(list, l.Name()+" shedding "+text.PerSecond(rate))
		}
	}
	t.shedding = shedding
	return list
}
