// Package storm decides, from the streams and the clients, whether there is a storm and how it is going.
package storm

import (
	"math"
	"slices"

	"stormwatch/model/internal/clients"
	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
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
	// tracked counts the clients that probes follow, and ramping is set while a fleet is starting.
	tracked int
	ramping bool

	ledger  ledger
	groups  groupTracker
	trouble trouble
	// queuedSince is when too many attempts were first seen waiting, and shedding lists the layers that shed.
	queuedSince, blamedAt, ticked timeline.Instant
	shedding                      []*streams.Layer

	latest *storm
	storms int
	onsets []timeline.Instant
	// judgeAfter hides from the detector the changes that a storm already accounts for.
	judgeAfter   timeline.Instant
	earlier      view.Arrivals
	peakArrivals *float64
	// recent holds the events of the last lookBack by page: one list of millions would be copied as it grew.
	recent [][]clients.Event
}

// New returns a tracker that has seen no storm.
func New(run *timeline.Run, tiers *streams.Tiers) *Tracker {
	return &Tracker{run: run, streams: tiers, ledger: ledger{run: run, streams: tiers}}
}

// Count takes the clients' latest losses and attempts, and what the latest readings added.
func (t *Tracker) Count(events []clients.Event) {
	if len(events) > 0 {
		t.recent = append(t.recent, slices.Clone(events))
	}
	if t.open() {
		t.latest.count(events)
	}
	t.streams.Increments(false, t.add)
}

// Cut starts a storm for an action that ended streams.
func (t *Tracker) Cut(at timeline.Instant, a observe.Action, affected int) {
	if s := t.latest; t.open() && s.noticed >= at && s.trigger == "onset" {
		// The detector saw the effect before the action's answer came back.
		s.cause, s.trigger, s.blame = a.String(), string(a.Kind), ""
		return
	}
	t.beginStorm(alarm{at, a.String(), float64(affected)}, string(a.Kind))
}

// LookAway says that Stormwatch was not running until now, which is no lack of progress.
func (t *Tracker) LookAway() {
	if t.open() {
		t.latest.progressAt = t.run.Now
	}
}

// Accept takes the present level as normal, which ends a storm.
func (t *Tracker) Accept(at timeline.Instant) {
	t.run.Note(at, view.LogMark, "%s accepted as normal", text.CountOf(int64(t.ledger.level), "stream"))
	t.ledger.accept()
	t.groups.accept()
	if t.open() {
		t.end(at)
	}
	t.judgeAfter = at
}

// Detect starts a storm when the data shows one, and brings the account of the streams up to date.
func (t *Tracker) Detect(c view.Clients, condition clients.Condition) {
	t.clients, t.tracked, t.ramping = condition, c.Streaming+c.Polling+c.Waiting+c.Gone, c.Ramping
	now, primary := t.run.Now, t.streams.Primary()
	t.groups.tick(primary, now)
	t.watchFlows()
	found := t.alarm()
	switch s := t.latest; {
	case !t.open() && found != nil:
		t.beginStorm(*found, "onset")
	case !t.open():
	case found != nil && found.lost > 0 && s.lossesEnded:
		t.beginStorm(*found, "onset")
	case t.trouble.churning || t.queuedSince != 0 || (found != nil && found.lost > 0):
		// What a queue lets go later is no new loss.
		s.lossesEnded, s.lastLoss = false, now
	case !s.lossesEnded && now.Since(max(s.noticed, s.lastLoss)) > max(streams.Window, 2*t.streams.Cadence()):
		s.lossesEnded, t.judgeAfter = true, max(t.judgeAfter, now.Add(-t.streams.Cadence()-1))
	}
	t.ledger.tick(t.trouble, condition.Away, t.open())
	t.groups.rebase(t.ledger.episode)
	if t.open() {
		t.latest.followChurn(t, now.Since(t.ticked))
	}
	// A storm whose flows have settled has nothing more to teach about itself.
	settled := primary != nil && t.ledger.episode == nil && !t.trouble.keptOut && !t.trouble.churning
	t.streams.Learn(t.judgeAfter, (!t.open() || settled) && !c.Ramping)
	t.ticked = now
}

// Judge fills in the storm and the state. It returns the layer that the arrivals come from.
func (t *Tracker) Judge(s *view.Snapshot, clientGroups []view.Group) *streams.Layer {
	primary := t.streams.Primary()
	if s.Streams.Active != nil {
		missing := max(t.ledger.missing, t.groups.missing(primary))
		if e := t.ledger.episode; missing == 0 && e != nil && !e.quiet && t.open() {
			missing = min(0, e.missing) // the streams of clients who have left do not raise demand
		}
		s.Streams.Expected = new(*s.Streams.Active + int64(math.Round(missing+t.ledger.unread)))
	}
	s.Groups = t.groups.breakdown(primary, s, clientGroups)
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
		e.Flows.Churn, e.Flows.Overload = t.latest.churn, t.latest.overload
	}
	e.Flows.Shortfall, e.Flows.Surplus = t.ledger.shortfall(), t.ledger.surplus.describe(t.run.Now, t.ledger.level)
}
