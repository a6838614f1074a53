package drill

import (
	"context"
	"errors"
	"fmt"
	"time"

	"stormwatch/internal/judge/verdict"
	"stormwatch/internal/run/rig"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const maxInstances = 32

var errNeedsServer = errors.New("only the reference server has instances: restart or scale your own with an exec or http step")

// restart stops and starts one instance, or each in turn.
type restart struct {
	Instance *int          `yaml:"instance"`
	Drain    time.Duration `yaml:"drain"`
	Down     time.Duration `yaml:"down"`
	Pause    time.Duration `yaml:"pause"`
}

func (t *restart) String() string {
	if t.Instance == nil {
		return "restart each instance" + draining(t.Drain)
	}
	return fmt.Sprintf("restart instance %d%s", *t.Instance, draining(t.Drain))
}

func draining(window time.Duration) string {
	if window == 0 {
		return ""
	}
	return ", draining over " + window.String()
}

func (t *restart) fit(s *scope) error {
	switch {
	case s.server == nil:
		return errNeedsServer
	case t.Instance != nil && (*t.Instance < 1 || *t.Instance > s.instances):
		return fmt.Errorf("there is no instance %d at this step: use 1 to %d", *t.Instance, s.instances)
	}
	return nil
}

func (t *restart) run(ctx context.Context, r *Run) (string, error) {
	affected, done := 0, 0
	for i, in := range r.pool.Instances() {
		if t.Instance != nil && *t.Instance != i+1 {
			continue
		}
		if done++; done > 1 && pause(ctx, t.Pause) != nil {
			break
		}
		affected += r.stopInstance(ctx, in, t.Drain)
		_ = pause(ctx, t.Down) // even an interrupted restart leaves the instance running, for the cleanup
		if err := in.Start(true); err != nil {
			return "", err
		}
	}
	if affected == 0 {
		r.record.with(func(e *verdict.Evidence) { e.Missed("a restart") })
	}
	return model.Count(affected) + " affected", context.Cause(ctx)
}

type addInstance struct{}

func (*addInstance) String() string { return "add an instance" }

func (*addInstance) fit(s *scope) error {
	if s.server == nil {
		return errNeedsServer
	}
	if s.instances++; s.instances > maxInstances {
		return fmt.Errorf("a drill runs %d instances at most", maxInstances)
	}
	return nil
}

func (*addInstance) run(_ context.Context, r *Run) (string, error) { return "", r.addInstance() }

// removeInstance takes away the newest instance, as an autoscaler does.
type removeInstance struct {
	Drain time.Duration `yaml:"drain"`
}

func (t *removeInstance) String() string { return "remove the newest instance" + draining(t.Drain) }

func (*removeInstance) fit(s *scope) error {
	if s.server == nil {
		return errNeedsServer
	}
	if s.instances--; s.instances == 0 {
		return errors.New("this would remove the last instance: use an outage or a restart, or start with more instances")
	}
	return nil
}

func (t *removeInstance) run(ctx context.Context, r *Run) (string, error) {
	instances := r.pool.Instances()
	if len(instances) == 1 { // in a cleanup, the step that adds one may have been skipped
		return "only one is left, and it stays", nil
	}
	newest := instances[len(instances)-1]
	affected := r.stopInstance(ctx, newest, t.Drain)
	r.scrapes[newest].end()
	newest.Remove()
	return model.Count(affected) + " affected", context.Cause(ctx)
}

// stopInstance logs the stop as the drop or drain that it is to clients, and returns how many it hit.
func (r *Run) stopInstance(ctx context.Context, in *rig.Instance, drain time.Duration) int {
	acted := observe.Acted{Action: observe.Action{Kind: observe.ActionDrop}, Target: r.scrapes[in].name, Affected: in.Streams()}
	if drain > 0 {
		acted.Action = observe.Action{Kind: observe.ActionDrain, Over: observe.Duration(drain)}
	}
	if acted.Affected > 0 {
		r.session.Observe(observe.Observation{Acted: &acted})
	}
	in.Stop(ctx, drain)
	return acted.Affected
}
