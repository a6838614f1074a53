// Package storm decides, from the streams and the clients, whether there is a storm and how it is going.
//
// The state follows from the range of missing clients. It is green when the high end is small. It is a storm when
// the low end is large, when attempts are refused or queued, or when most streams were cut at once. Anything
// between is undecided.
package storm

import (
	"slices"

	"stormwatch/model/internal/clients"
	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/logs"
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
	// followed counts the clients that probes follow, and starting is set while a fleet makes its first connections.
	followed int
	starting bool

	// missing is the range at the latest tick, and overdue how long its low end has been large.
	missing estimator.Estimate
	overdue hold
	// log is what an access log says, and logCut the streams that it saw end at once since the last tick.
	log     logs.Estimate
	logCut  *alarm
	trouble trouble
	surplus *surplus
	// queuedSince is when too many attempts were first seen waiting, and shedding lists the layers that shed.
	queuedSince, blamedAt, ticked timeline.Instant
	shedding                      []*streams.Layer

	latest *storm
	storms int
	onsets []timeline.Instant
	// judgeAfter hides from the detector the changes that a storm already accounts for.
	judgeAfter timeline.Instant
	earlier    view.Arrivals
	peaks      peaks
	// recent holds the events of the last lookBack by page: one list of millions would be copied as it grew.
	recent [][]clients.Event
}

// New returns a tracker that has seen no storm.
func New(run *timeline.Run, tiers *streams.Tiers) *Tracker {
	return &Tracker{run: run, streams: tiers}
}

// Count takes the clients' latest losses and attempts, and what the latest readings added.
func (t *Tracker) Count(events []clients.Event, added []streams.Increment) {
	if len(events) > 0 {
		t.recent = append(t.recent, slices.Clone(events))
	}
	if t.open() {
		t.latest.count(events)
	}
	for _, i := range added {
		t.add(i)
	}
}

// Cut starts a storm for an action that ended streams.
func (t *Tracker) Cut(at timeline.Instant, a observe.Action, affected int) {
	if s := t.latest; t.open() && s.noticed >= at && s.trigger == detected {
		// The detector saw the effect before the action's answer came back.
		s.cause, s.trigger, s.blame = a.String(), string(a.Kind), ""
		return
	}
	t.beginStorm(alarm{onset: at, cause: a.String(), lost: float64(affected)}, string(a.Kind))
}

// LookAway says that Stormwatch was not running until now, which is no lack of progress.
func (t *Tracker) LookAway() {
	if t.open() {
		t.latest.progressAt = t.run.Now
	}
}

// Accept ends a storm, as the present level has been accepted as normal.
func (t *Tracker) Accept(at timeline.Instant) {
	t.run.Note(at, view.LogMark, "%s accepted as normal", text.CountOf(int64(t.missing.Open), "stream"))
	if t.open() {
		t.end(at)
	}
	t.judgeAfter, t.surplus, t.log.Missing = at, nil, view.Range{}
}

// Detect starts a storm when the data shows one.
func (t *Tracker) Detect(c view.Clients, condition clients.Condition) {
	t.clients, t.followed, t.starting = condition, c.Followed(), c.Ramping
	now := t.run.Now
	t.missing = t.count()
	t.watchFlows()
	found := t.alarm()
	switch s := t.latest; {
	case !t.open() && found != nil:
		t.beginStorm(*found, detected)
	case !t.open():
	case found != nil && found.lost > 0 && s.lossesEnded:
		t.beginStorm(*found, detected)
	case (t.trouble.churning && !s.lossesEnded) || t.queuedSince != 0 || (found != nil && found.lost > 0) || t.outage():
		// What a queue lets go later is no new loss, and nor is the restart of a server that was down.
		s.lossesEnded, s.lastLoss = false, now
	case !s.lossesEnded && now.Since(max(s.noticed, s.lastLoss)) > max(streams.Window, 2*t.streams.Cadence()):
		s.lossesEnded, t.judgeAfter = true, max(t.judgeAfter, now.Add(-t.streams.Cadence()-1))
	}
	if t.open() {
		t.latest.followChurn(t, now.Since(t.ticked))
	}
	t.followSurplus()
	t.ticked, t.logCut = now, nil
}

// Judge fills in the missing clients, the storm and the state. It returns the layer that the arrivals come from.
func (t *Tracker) Judge(s *view.Snapshot, clientGroups []view.Group) *streams.Layer {
	t.describeMissing(s)
	s.Groups = breakdown(t.streams.Primary(), s, clientGroups)
	t.peaks.keep(s)
	s.Arrivals, s.EarlierArrivals = t.arrivals(), t.earlier
	t.follow(s)
	s.State = t.state(s)
	return t.arrivalLayer()
}

// Evidence fills in what is known of the storms.
func (t *Tracker) Evidence(e *view.Evidence) {
	for _, onset := range t.onsets {
		e.Onsets = append(e.Onsets, onset.Time())
	}
	if t.open() {
		e.Flows.Churn, e.Flows.Overload = t.latest.churn, t.latest.overload
	}
	e.Flows.Absence, e.Flows.Surplus = t.absence(), t.surplus.describe(t.run.Now, t.missing.Open)
}

// peaks are the highest rates since the latest storm's onset.
type peaks struct{ accepted, shed, attempts, abandoned, ended, arrivals *float64 }

// keep takes each flow's highest rate since the last tick, and gives it the highest of the storm.
func (p *peaks) keep(s *view.Snapshot) {
	keep := func(peak **float64, f *view.Flow) {
		if f.PeakPerSecond != nil && (*peak == nil || *f.PeakPerSecond > **peak) {
			*peak = f.PeakPerSecond
		}
		f.PeakPerSecond = *peak
	}
	keep(&p.accepted, &s.Accepted)
	keep(&p.shed, &s.Shed)
	keep(&p.attempts, &s.Attempts)
	keep(&p.abandoned, &s.Abandoned)
	keep(&p.ended, &s.Ended)
	if len(s.ShedByLayer) > 0 {
		s.ShedByLayer[0] = s.Shed
	}
}

func millis(seconds float64) observe.Millis { return observe.Millis(seconds * 1000) }
