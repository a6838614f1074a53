package storm

import (
	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func (t *Tracker) hasData(s *view.Snapshot) bool {
	c := s.Clients
	return s.Streams.Active != nil || s.Shed.PerSecond != nil || s.Accepted.PerSecond != nil ||
		c.Total > c.Unknown || c.Logged > 0 || c.Followed() > 0 || t.allDown()
}

// raging reports whether a storm is open and has something to show for it. One that has not is undecided.
func (t *Tracker) raging() bool { return t.open() && t.latest.raging }

// stuckAfter is how long a storm may go without progress: 45 s, and three readings.
func (t *Tracker) stuckAfter() observe.Millis { return max(45*timeline.Second, 3*t.streams.Cadence()) }

func (t *Tracker) state(s *view.Snapshot) view.State {
	switch {
	case !t.hasData(s):
		return view.StateNoData
	case t.raging():
		return t.latest.state(t, s)
	case s.Clients.Ramping:
		return view.StateNoData
	case t.clients.LongestBehind > 45*timeline.Second:
		return view.StateStuck
	}
	return view.StateSteady
}

func (s *storm) state(t *Tracker, snapshot *view.Snapshot) view.State {
	c, age := snapshot.Clients, t.run.Now.Since(s.onset)
	nobodyComing := c.Gone > 0 && c.Waiting+c.Polling == 0 && age > streams.Window
	absence := t.absence()
	switch {
	case t.outage():
		return view.StateStorm
	case nobodyComing, t.run.Now.Since(s.progressAt) > t.stuckAfter(), absence != nil && absence.Doubt == 0 && t.missing.Quiet > 0:
		return view.StateStuck
	case t.run.Faults.Any(observe.ActionOutage, observe.ActionAcceptClose), t.run.Now.Since(s.noticed) < timeline.Second:
		return view.StateStorm
	case s.baseline == nil || s.low == nil || snapshot.Streams.Active == nil:
		if t.clients.Away > c.Streaming || (t.logAlone() && (!s.trend.eased || !t.log.Known)) || age <= streams.Window {
			return view.StateStorm
		}
		return view.StateRecovering
	}
	lost, regained := *s.baseline-*s.low, *snapshot.Streams.Active-*s.low
	switch {
	case s.churn != nil, s.overload != nil, t.overshoot() > max(streams.Window, t.streams.Cadence()), lost <= *s.baseline/100 && t.trouble.turnedAway:
		return view.StateStorm // Nothing that is regained will last.
	case lost <= *s.baseline/20, regained*2 >= lost, age > streams.Window && regained*100 >= lost:
		return view.StateRecovering
	}
	return view.StateStorm
}
