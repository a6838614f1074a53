package storm

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// Each label shows this many values, and the rest as one row.
const maxGroupRows = 20

// groupTracker follows the streams by label, so that the loss of a small group is not lost in the total.
type groupTracker struct {
	states map[*streams.Group]*groupState
	// episode is the one that the bases were taken for.
	episode *episode
	// after hides what happened to the groups in a storm that is over.
	after timeline.Instant
}

type groupState struct {
	trace []groupSample
	// base is its streams before the latest episode.
	base float64
	loss *groupLoss
}

type groupSample struct {
	at               timeline.Instant
	active, accepted float64
}

// groupLoss is the loss of most of one group.
type groupLoss struct {
	onset timeline.Instant
	// before is its streams then, and others those of the rest of the layer.
	before, others, missing float64
}

// at returns the group as it was at a time, or when it was first seen.
func (s *groupState) at(when timeline.Instant) groupSample {
	i, _ := slices.BinarySearchFunc(s.trace, when+1, func(s groupSample, when timeline.Instant) int { return cmp.Compare(s.at, when) })
	return s.trace[max(0, i-1)]
}

// groupSpan is long enough for every instance to have been read since a loss.
func groupSpan(l *streams.Layer) observe.Millis {
	return max(streams.Window, l.Cadence()) + l.Cadence()
}

// tick records the groups of the layer that the open streams come from.
func (g *groupTracker) tick(l *streams.Layer, now timeline.Instant) {
	if l == nil || len(l.Groups())+len(g.states) == 0 {
		return
	}
	level, states := l.Level(), make(map[*streams.Group]*groupState, len(l.Groups()))
	for _, group := range l.Groups() {
		s := cmp.Or(g.states[group], &groupState{})
		states[group] = s
		sample := groupSample{now, float64(group.Active), float64(group.Accepted)}
		n := len(s.trace)
		if n == 0 || (level.Known && level.Unseen == 0 && (s.trace[n-1].active != sample.active || s.trace[n-1].accepted != sample.accepted)) {
			s.trace = append(s.trace, sample)
		}
		for len(s.trace) > 1 && now.Since(s.trace[1].at) > max(2*streams.LongWindow, 2*groupSpan(l)) {
			s.trace = s.trace[1:]
		}
		if s.loss != nil && level.Known && !s.loss.tick(group, level.Active, l.Usual().Hazard, now) {
			s.loss = nil
		}
	}
	g.states = states
}

// tick reports whether the group is still short.
func (loss *groupLoss) tick(group *streams.Group, total, hazard float64, now timeline.Instant) bool {
	active := float64(group.Active)
	others, expected := total-active, loss.before
	if loss.others >= loss.before { // it would have ebbed with the rest
		expected *= min(1, others/loss.others)
	}
	loss.missing = expected - active
	churning := expected
	if group.Placed { // its clients may be back elsewhere
		loss.missing, churning = loss.missing-max(0, others-loss.others), total
	}
	noise := 2 * math.Sqrt(churning*min(1, hazard*seconds(now.Since(loss.onset))))
	return loss.missing > max(nearlyBack*expected, noise) && (hazard == 0 && !group.Placed || now.Since(loss.onset) < doubtLifetime)
}

// alarm finds a group that lost most of its streams at once.
func (g *groupTracker) alarm(t *Tracker) (found *alarm) {
	l := t.streams.Primary()
	if len(g.states) == 0 || (t.open() && (t.trouble.churning || t.ledger.owed())) || t.streams.Draining() || !l.Level().Known || l.Level().Unseen > 0 {
		return nil
	}
	now, span := t.run.Now, groupSpan(l)
	from := max(now.Add(-span), t.judgeAfter, g.after)
	for _, group := range l.Groups() {
		s := g.states[group]
		if s == nil || s.loss != nil || from >= now {
			continue
		}
		before, earlier := s.at(from), s.at(from.Add(-span))
		fell := before.active - float64(group.Active)
		ended := fell + float64(group.Accepted) - before.accepted
		usual := max(l.Usual().Hazard*before.active*seconds(span), earlier.active-before.active+before.accepted-earlier.accepted)
		floor := max(10, 0.6*before.active)
		emptied := fell >= max(floor, noiseMargin*math.Sqrt(2*min(usual, before.active)))
		cycled := before.active >= 10 && l.Usual().Seconds >= seconds(2*span) && ended >= max(20, floor, 4*usual+noiseMargin*math.Sqrt(usual))
		if (!emptied && !cycled) || (l.IsProxy() && l.Flows(span, 0).Emptied > 0) {
			continue
		}
		onset := s.lastAt(before.active*0.9, from, now, l.Cadence())
		s.loss = &groupLoss{onset: onset, before: before.active, others: l.Level().Active - float64(group.Active), missing: fell}
		if total := t.streams.Before(onset); total != nil {
			s.loss.others = float64(*total) - before.active
		}
		if found == nil || ended > found.lost {
			found = &alarm{onset, fmt.Sprintf("%s of %s ended", text.CountOf(int64(ended), "stream"), groupName(group.Label, group.Value)), ended}
		}
	}
	return found
}

// lastAt is the last reading before the group fell below a level.
func (s *groupState) lastAt(level float64, from, now timeline.Instant, cadence observe.Millis) timeline.Instant {
	for _, sample := range s.trace {
		if sample.at > from && sample.active < level {
			return max(from, sample.at.Add(-cadence))
		}
	}
	return max(from, now.Add(-cadence))
}

func groupName(label, value string) string { return label + " " + cmp.Or(value, "(none)") }

// missing is the most streams that the lost groups of any one label lack.
func (g *groupTracker) missing(l *streams.Layer) (most float64) {
	if len(g.states) == 0 {
		return 0
	}
	byLabel := map[string]float64{}
	for _, group := range l.Groups() {
		if s := g.states[group]; s != nil && s.loss != nil {
			byLabel[group.Label] += max(0, s.loss.missing)
			most = max(most, byLabel[group.Label])
		}
	}
	return most
}

// rebase takes each group's level before a new episode.
func (g *groupTracker) rebase(e *episode) {
	if e == nil || e == g.episode {
		return
	}
	g.episode = e
	for _, s := range g.states {
		s.base = s.at(e.onset).active
	}
}

func (g *groupTracker) accept() {
	for _, s := range g.states {
		s.loss, s.trace = nil, s.trace[len(s.trace)-1:]
	}
}
