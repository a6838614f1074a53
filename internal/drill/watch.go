package drill

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// A system gets this long to be ready, and a second more for each readyRate of the drill's own clients.
	readyTimeout = 30 * time.Second
	readyRate    = 500
	// Rates look back a second, so the fleet's own start is out of them after this long.
	readyHold = 1200 * time.Millisecond
	// calmHold leaves time for the findings that need a recovered system.
	calmHold = 2 * time.Second
	// patience is how long a system that does not calm down is watched after the last step and fault.
	patience = 30 * time.Second
)

// ready waits until every source answers and every client holds the current version.
func (r *Run) ready(ctx context.Context) (string, error) {
	began := r.monitor.Now()
	timeout := readyTimeout + time.Duration(r.drill.clients()/readyRate)*time.Second
	why, detail, met := "no source has answered", "", false
	var held streak
	err := r.await(ctx, func(s *view.Snapshot) bool {
		lack := r.unready(s)
		why, detail = cmp.Or(lack, why), s.Reason
		met = held.lasts(lack == "", s.Time, readyHold)
		return met || s.Time.Sub(began) > timeout
	})
	if err == nil && !met {
		err = fmt.Errorf("not ready within %s: %s", timeout, why)
	}
	if err != nil {
		return "", err
	}
	for _, step := range slices.Concat(r.drill.steps, r.drill.cleanup) {
		if a, isAction := step.task.(*action); isAction {
			if _, _, taken := r.router.Target(a.Kind); !taken {
				return "", fmt.Errorf("no probe can cause a %s: list a tap under target.probe", a.Kind)
			}
		}
	}
	return detail, nil
}

func (r *Run) unready(s *view.Snapshot) string {
	for _, source := range s.Sources {
		if !source.Up {
			return source.Name + ": " + cmp.Or(source.Error, "no answer yet")
		}
	}
	for _, in := range s.Instances {
		if !in.Up {
			return in.Name + ": " + in.Error
		}
	}
	c := s.Clients
	ready := c.Converged
	if c.Reference == nil { // a channel with no history has no version until the first publish
		ready = c.Streaming
	}
	switch {
	case c.Ramping || c.Total < r.drill.clients():
		return "the fleet is still starting"
	case ready < c.Total:
		why := fmt.Sprintf("%s of %s are connected and current", model.Count(ready), model.CountOf(c.Total, "client"))
		if len(c.Worst) > 0 && c.Worst[0].LastError != "" {
			why += " (" + c.Worst[0].ID + ": " + c.Worst[0].LastError + ")"
		}
		return why
	case s.State == view.StateNoData:
		return s.Reason
	}
	if guard := r.drill.abortIf; guard != nil {
		for _, t := range guard.tests {
			if result, seen := t.look(s); result != observe.Fail { // a guard that cannot see guards nothing
				return "abort_if has to be measurable and not yet met: " + seen
			}
		}
	}
	return ""
}

// watch follows the system after the last step, until it is calm or there is nothing more to wait for.
func (r *Run) watch(ctx context.Context) (detail string, err error) {
	began, x := r.monitor.Now(), r.drill.expect
	var calm streak
	err = r.await(ctx, func(s *view.Snapshot) (over bool) {
		r.record.with(func(e *evidence) {
			detail = s.Reason
			limitsPassed := e.cut.IsZero() || s.Time.Sub(e.cut) > x.longest()
			quietFor := s.Time.Sub(slices.MaxFunc([]time.Time{began, e.faultsEnd}, time.Time.Compare))
			over = calm.lasts(readAfter(s, began) && e.settled(x), s.Time, calmHold) ||
				(limitsPassed && quietFor > patience) ||
				(limitsPassed && x.longest() > 0 && x.lost(e))
		})
		return over
	})
	return detail, err
}

// settled reports whether the storm is over and all that the checks wait for has come.
func (e *evidence) settled(x expectations) bool {
	s := e.last
	switch {
	case s.State != view.StateSteady || len(s.Faults) > 0 || s.Clients.Polling > 0:
		return false
	case !e.disturbed && e.miss == "": // the storm that a command started may be yet to show
		return false
	case !e.publish.IsZero() && !e.cut.IsZero() && e.first.Clients.Total > 0 && e.converged.IsZero() && !e.reused:
		return false
	}
	return !slices.ContainsFunc(x.required(), func(id string) bool { return !e.wasRaised(id) })
}

// lost reports whether the drill has failed in a way that more watching cannot undo.
func (x expectations) lost(e *evidence) bool {
	e.required = x.required()
	return slices.ContainsFunc(x, func(expected expectation) bool {
		return !expected.pending && expected.judge(e).outcome == observe.Fail
	})
}

// guardHarm ends the drill when abort_if is met.
func (r *Run) guardHarm(ctx context.Context, end context.CancelCauseFunc) {
	guard := r.drill.abortIf
	if guard == nil {
		return
	}
	held := make([]streak, len(guard.tests))
	_ = r.await(ctx, func(s *view.Snapshot) bool { // it fails only by the drill's end
		for i, t := range guard.tests {
			if result, seen := t.look(s); held[i].lasts(result == observe.Pass, s.Time, guard.held) {
				verdict := ruled(false, "aborted at %s", seen)
				r.record.with(func(e *evidence) { verdict = verdict.unless(e.clientDoubt()) })
				end(mishap{observe.Check{Name: "abort_if", Limit: t.text, Measured: verdict.measured, Outcome: verdict.outcome}})
				return true
			}
		}
		return false
	})
}

// guardFleet ends the drill if its own fleet dies.
func (r *Run) guardFleet(ctx context.Context, end context.CancelCauseFunc) {
	if r.fleet == nil {
		return
	}
	select {
	case <-r.fleet.Done():
		end(mishap{observe.Check{Name: "fleet", Limit: "keeps running", Measured: r.fleet.Err().Error(), Outcome: observe.Inconclusive}})
	case <-ctx.Done():
	}
}
