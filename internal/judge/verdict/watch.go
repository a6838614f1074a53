package verdict

import (
	"slices"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// calmHold leaves time for the findings that need a recovered system.
	calmHold = 2 * time.Second
	// settleTimeout is how long a system that does not calm down is watched after the last step and fault.
	settleTimeout = 30 * time.Second
	// silenceTimeout takes its place while silence has to be waited out: a tap names a client that will not
	// return, and the fold retires one that has vanished, within a minute. Most backoffs end within one too.
	silenceTimeout = 65 * time.Second
)

// Watch decides how long a system is followed after the last step.
type Watch struct {
	Expect Expectations
	Began  time.Time
	calm   Streak
}

// Over takes the evidence after each snapshot, and reports whether the system is calm or there is nothing more to wait for.
func (w *Watch) Over(e *Evidence) bool {
	s, x := e.last, w.Expect
	limitsPassed := e.cut.IsZero() || s.Time.Sub(e.cut) > x.longest()
	quietFor := s.Time.Sub(slices.MaxFunc([]time.Time{w.Began, e.faultsEnd}, time.Time.Compare))
	timeout := settleTimeout
	if c := s.Clients; (c.Delivered && c.Waiting > 0) || (c.Unknown > 0 && !e.converged.IsZero() && e.clientDoubt() == "") {
		timeout = silenceTimeout
	}
	if e.streamsBack().Result != observe.Pass && !e.wasRaised(stranded) {
		timeout = silenceTimeout
	}
	// Calm has to be seen in two readings, however rarely the sources are sampled.
	calm := w.calm.Lasts(ReadAfter(s, w.Began) && e.settled(x), s.Time, calmHold) && ReadAfter(s, w.calm.since)
	return calm || (limitsPassed && quietFor > timeout) ||
		(limitsPassed && x.longest() > 0 && x.lost(e))
}

// settled reports whether the storm is over and all that the checks wait for has come.
func (e *Evidence) settled(x Expectations) bool {
	s := e.last
	switch {
	case s.State != view.StateSteady || len(s.Faults) > 0 || s.Clients.Polling > 0 || !e.returned || e.stillAway() != "":
		return false
	case e.streamsBack().Result != observe.Pass:
		return false
	case !e.disturbed && e.miss == "": // the storm that a command started may be yet to show
		return false
	case !e.publish.IsZero() && !e.cut.IsZero() && e.first.Clients.Total > 0 && (e.converged.IsZero() || e.unconfirmed() != "") && !e.reused:
		return false
	}
	return !slices.ContainsFunc(x.required(), func(id string) bool { return !e.wasRaised(id) })
}

// lost reports whether the drill has failed in a way that more watching cannot undo.
func (x Expectations) lost(e *Evidence) bool {
	e.required = x.required()
	return slices.ContainsFunc(x, func(expected expectation) bool {
		return !expected.pending && expected.judge(e).outcome == observe.Fail
	})
}
