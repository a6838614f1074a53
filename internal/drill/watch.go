package drill

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"stormwatch/internal/judge/verdict"
	"stormwatch/model"
	"stormwatch/model/view"
)

const (
	// A system gets this long to be ready, and a second more for each readyRate of the drill's own clients.
	readyTimeout = 30 * time.Second
	readyRate    = 500
	// Rates look back a second, so the fleet's own start is out of them after this long.
	readyHold = 1200 * time.Millisecond
)

// ready waits until every source answers and every client holds the current version.
func (r *Run) ready(ctx context.Context) (string, error) {
	began := r.session.Now()
	timeout := readyTimeout + r.drill.ramp() + time.Duration(r.drill.clients()/readyRate)*time.Second
	why, detail, met := "no source has answered", "", false
	var held verdict.Streak
	err := r.await(ctx, func(s *view.Snapshot) bool {
		lack := r.unready(s)
		why, detail = cmp.Or(lack, why), s.Reason
		met = held.Lasts(lack == "", s.Time, readyHold)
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
			if _, _, taken := r.session.Router.Target(a.Kind); !taken {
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
	ready := c.Converged + c.Unversioned
	if c.Reference == nil { // a channel with no history has no version until the first publish
		ready = c.Streaming
	}
	switch {
	case c.Ramping || (c.Total < r.drill.clients() && !r.drill.hasVisitors()):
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
	return r.record.guard.Unready(s)
}

// watch follows the system after the last step, until it is calm or there is nothing more to wait for.
func (r *Run) watch(ctx context.Context) (detail string, err error) {
	watch := verdict.Watch{Expect: r.drill.expect, Began: r.session.Now()}
	err = r.await(ctx, func(s *view.Snapshot) (over bool) {
		r.record.with(func(e *verdict.Evidence) { detail, over = s.Reason, watch.Over(e) })
		return over
	})
	return detail, err
}
