package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"stormwatch/internal/judge/verdict"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const defaultWait = time.Minute

type waitUntil struct{ verdict.Condition }

func (w *waitUntil) String() string { return "wait until " + w.Describe(" and ") }

func (w *waitUntil) fit(*scope) error {
	switch {
	case w.Empty():
		return errors.New("wait_until needs a condition, such as 'wait_until: {state: steady}'")
	case w.For >= cmp.Or(w.Timeout, defaultWait):
		return errors.New("the wait would time out before its condition had held for that long: raise timeout")
	}
	return nil
}

func (w *waitUntil) run(ctx context.Context, r *Run) (string, error) {
	began, timeout := r.session.Now(), cmp.Or(w.Timeout, defaultWait)
	result, seen := observe.Inconclusive, "no fresh reading"
	var held verdict.Streak
	met := false
	err := r.await(ctx, func(s *view.Snapshot) bool {
		if verdict.ReadAfter(s, began) { // an older reading does not show the step before
			result, seen = w.All(s)
			met = held.Lasts(result == observe.Pass, s.Time, w.For)
		}
		return met || s.Time.Sub(began) > timeout
	})
	if err != nil || met {
		return seen, err
	}
	err = fmt.Errorf("not within %s: %s", timeout, seen)
	if result == observe.Inconclusive {
		return "", err
	}
	return "", measuredFailure{err}
}

// measuredFailure is a step's failure that was measured on the system, and so fails the drill. Any other only
// means that the drill did not run as written.
type measuredFailure struct{ error }
