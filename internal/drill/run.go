package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"stormwatch/internal/judge/verdict"
	"stormwatch/internal/run/rig"
	"stormwatch/internal/run/session"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Run is one performance of a drill.
type Run struct {
	drill   *Drill
	record  *record
	system  system
	session *session.Session
	// instances are those of the reference server, oldest first.
	instances []instance

	mu             sync.Mutex
	progress       []observe.Step
	failedCommands []failedCommand
}

// NewRun returns a run that has started nothing. token is that of the control ports.
func NewRun(d *Drill, token string) *Run {
	r := &Run{drill: d, record: newRecord(d.abortIf), system: &testbed{drill: d, token: token}, progress: d.stepList()}
	if d.options.Simulate {
		r.system = &simulation{drill: d}
	}
	return r
}

// SessionOptions are those of the session that [Run.Attach] must be given.
func (r *Run) SessionOptions() session.Options {
	o := session.Options{Settings: r.drill.settings(), Interval: r.drill.interval()}
	if s, simulated := r.system.(*simulation); simulated {
		o.Clock = s.clock
	}
	return o
}

// Attach has the run follow a session, which must not have started.
func (r *Run) Attach(s *session.Session) {
	r.session = s
	s.OnObservation(r.record.observe)
	s.OnSnapshot(r.record.snapshot)
}

// abort ends a drill early, and becomes a row of its verdict.
type abort struct{ observe.Check }

func (a abort) Error() string { return a.Name }

// Perform runs the drill once its session has started, and observes the verdict. When ctx ends first
// there is none. Either way, faults are lifted and the cleanup is run before it returns. Call
// [Run.Close] afterwards.
func (r *Run) Perform(ctx context.Context) *observe.Verdict {
	guarded, end := context.WithCancelCause(ctx)
	began := r.play(guarded, end)
	early, _ := errors.AsType[abort](context.Cause(guarded))
	interrupted := ctx.Err() != nil
	r.record.with((*verdict.Evidence).Freeze)

	var aborts []observe.Check
	if early.Name != "" {
		aborts = append(aborts, early.Check)
	}
	var v *observe.Verdict
	r.record.with(func(e *verdict.Evidence) {
		v = r.drill.expect.Verdict(e, aborts)
		if row := r.record.guard.Doubt(e); row != nil && len(aborts) == 0 {
			verdict.Append(v, *row)
		}
	})
	for _, failure := range r.cleanUp(context.WithoutCancel(ctx), began) {
		verdict.Append(v, failure)
	}
	if interrupted {
		return nil
	}
	r.session.Observe(observe.Observation{Verdict: v})
	return v
}

// Close stops the servers and the fleet that the run started. Stop the session first.
func (r *Run) Close() { r.system.close() }

// play goes from the start to the end of the watching, or until end is called. It reports whether any step began.
func (r *Run) play(ctx context.Context, end context.CancelCauseFunc) (began bool) {
	defer end(nil)
	take := func(index int, run func() (string, error)) {
		if failure := r.take(ctx, index, run); failure != nil {
			end(abort{*failure})
		}
	}

	take(0, func() (_ string, err error) {
		if r.instances, err = r.system.start(ctx, r.session, end); err != nil {
			return "", err
		}
		return r.ready(ctx)
	})
	if ctx.Err() != nil {
		return false
	}
	r.record.begin(end)
	r.sequence(ctx, 1, r.drill.steps, take)
	take(1+len(r.drill.steps), func() (string, error) { return r.watch(ctx) })
	return true
}

// sequence takes steps in order, and then waits for those in the background. first is the first one's index in the list.
func (r *Run) sequence(ctx context.Context, first int, steps []step, take func(int, func() (string, error))) {
	var background sync.WaitGroup
	defer background.Wait()
	for i, s := range steps {
		run := func() { take(first+i, func() (string, error) { return s.run(ctx, r) }) }
		c, isCommand := s.task.(*command)
		if _, isRequest := s.task.(*request); isCommand || isRequest {
			r.record.with((*verdict.Evidence).ExpectStorm)
		}
		if isCommand && c.Background {
			background.Go(run)
		} else {
			run()
		}
	}
}

// take runs one line of the step list, and returns the verdict's row for it if it failed.
func (r *Run) take(ctx context.Context, index int, run func() (string, error)) *observe.Check {
	if ctx.Err() != nil {
		return nil
	}
	r.show(index, observe.StepRunning, "")
	detail, err := run()
	switch {
	case err == nil:
		r.show(index, observe.StepDone, detail)
		return nil
	case ctx.Err() != nil:
		r.show(index, observe.StepSkipped, "cut short")
		return nil
	}
	name := r.show(index, observe.StepFailed, err.Error())
	failure := &observe.Check{Name: fmt.Sprint("step ", index+1), Limit: "succeeds", Measured: name + ": " + err.Error(), Outcome: observe.Inconclusive}
	if command, failed := errors.AsType[*rig.CommandError](err); failed {
		r.mu.Lock()
		r.failedCommands = append(r.failedCommands, failedCommand{failure.Name + " (" + name + ")", command.Output})
		r.mu.Unlock()
	}
	if _, measured := errors.AsType[measuredFailure](err); measured {
		r.record.with(func(e *verdict.Evidence) {
			if e.CanBlame() {
				failure.Outcome = observe.Fail
			}
		})
	}
	return failure
}

// show changes one line of the step list, and returns its name.
func (r *Run) show(index int, state observe.StepState, detail string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress[index].State, r.progress[index].Detail = state, detail
	r.session.Observe(observe.Observation{Drill: &observe.Drill{Name: r.drill.Name, Steps: slices.Clone(r.progress)}})
	return r.progress[index].Name
}

// cleanUp goes on past a step that fails, since the next may undo something else. With no step begun
// there is nothing to undo.
func (r *Run) cleanUp(ctx context.Context, began bool) (failures []observe.Check) {
	r.session.LiftFaults(ctx)
	first := len(r.progress) - len(r.drill.cleanup)
	for index := range r.progress {
		if r.progress[index].State == observe.StepPending && (index < first || !began) {
			r.show(index, observe.StepSkipped, "")
		}
	}
	if !began {
		return nil
	}
	var mu sync.Mutex
	r.sequence(ctx, first, r.drill.cleanup, func(index int, run func() (string, error)) {
		if failure := r.take(ctx, index, run); failure != nil {
			mu.Lock()
			defer mu.Unlock()
			failures = append(failures, *failure)
		}
	})
	r.session.LiftFaults(ctx)
	return failures
}

// await shows each new snapshot to done until it returns true. It passes over those that came while done ran.
func (r *Run) await(ctx context.Context, done func(*view.Snapshot) bool) error {
	for {
		s, changed := r.record.latest()
		if s != nil && done(s) {
			return nil
		}
		if err := r.system.awaitSnapshot(ctx, changed); err != nil {
			return err
		}
	}
}
