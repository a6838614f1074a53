// Package storm decides, from the streams and the clients, whether there is a storm and how it is going.
package storm

import (
	"stormwatch/model/internal/clients"
	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Tracker follows the storms of a run. It is the state of this package.
type Tracker struct {
	run     *timeline.Run
	streams *streams.Tiers
	// clients is their condition at the latest tick.
	clients clients.Condition

	latest *storm
	storms int
	onsets []timeline.Instant
	// judgeAfter hides from the detector the changes that a storm already accounts for.
	judgeAfter   timeline.Instant
	earlier      view.Arrivals
	peakArrivals *float64
	recent       []clients.Event
}

// New returns a tracker that has seen no storm.
func New(run *timeline.Run, tiers *streams.Tiers) *Tracker { return &Tracker{run: run, streams: tiers} }

// Count takes the clients' latest losses and attempts, and what the latest readings added.
func (t *Tracker) Count(events []clients.Event) {
	for _, e := range events {
		t.count(e)
	}
	if t.open() {
		t.latest.add(t.streams.Increments(false))
	}
	t.streams.Discard()
}

// Cut starts a storm for an action that ended streams.
func (t *Tracker) Cut(at timeline.Instant, a observe.Action) {
	if s := t.latest; t.open() && s.noticed >= at && s.trigger == "onset" {
		// The detector saw the effect before the action's answer came back.
		s.cause, s.trigger = a.String(), string(a.Kind)
		return
	}
	t.beginStorm(at, a.String(), string(a.Kind))
}

// LookAway says that Stormwatch was not running until now, which is no lack of progress.
func (t *Tracker) LookAway() {
	if t.open() {
		t.latest.progressAt = t.run.Now
	}
}

// Detect starts a storm when the data shows one.
func (t *Tracker) Detect() {
	found := t.streams.Alarm(t.judgeAfter, !t.open())
	losing := found != nil && found.Loss
	switch {
	case !t.open() && found != nil, t.open() && losing && t.latest.lossesEnded:
		t.beginStorm(found.Onset, found.Cause, "onset")
	case t.open() && !losing && t.run.Now.Since(t.latest.noticed) > streams.Window:
		t.latest.lossesEnded = true
	}
}

// Judge fills in the storm and the state. It returns the layer that the arrivals come from.
func (t *Tracker) Judge(s *view.Snapshot, condition clients.Condition) *streams.Layer {
	t.clients = condition
	s.Arrivals, s.EarlierArrivals = t.arrivals(), t.earlier
	t.follow(s)
	t.judgeState(s)
	return t.arrivalLayer()
}

// Evidence fills in what is known of the storms.
func (t *Tracker) Evidence(e *view.Evidence) {
	for _, onset := range t.onsets {
		e.Onsets = append(e.Onsets, onset.Time())
	}
	if t.open() {
		e.Stalled = t.run.Now.Since(t.latest.progressAt)
	}
}
