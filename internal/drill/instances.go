package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/judge/verdict"
	"stormwatch/internal/traffic/simulator"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const maxInstances = 32

var errNeedsServer = errors.New("only the reference server has instances: restart or scale your own with an exec or http step")

// restart stops and starts one instance, or a zone, or all of them a batch at a time.
type restart struct {
	Instance *int          `yaml:"instance"`
	Zone     string        `yaml:"zone"`
	Batch    *int          `yaml:"batch"`
	Drain    time.Duration `yaml:"drain"`
	Down     time.Duration `yaml:"down"`
	Pause    time.Duration `yaml:"pause"`
}

func (t *restart) String() string {
	which := "each instance"
	switch {
	case t.Instance != nil:
		which = fmt.Sprint("instance ", *t.Instance)
	case t.Zone != "":
		which = "zone " + t.Zone
	}
	if t.Batch != nil && *t.Batch > 1 {
		which += fmt.Sprintf(", %d at a time", *t.Batch)
	}
	return "restart " + which + draining(t.Drain)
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
	case t.Instance != nil && (*t.Instance < 1 || *t.Instance > len(s.instances)):
		return fmt.Errorf("there is no instance %d at this step: use 1 to %d", *t.Instance, len(s.instances))
	case t.Instance != nil && (t.Zone != "" || t.Batch != nil):
		return errors.New("instance restarts one instance, so it cannot go with zone or batch: remove one of them")
	case t.Batch != nil && *t.Batch < 1:
		return errors.New("batch is how many restart at a time: use 1 or more")
	}
	return s.fitZone(&t.Zone)
}

// fitZone spells a zone as its instances do, if it has any.
func (s *scope) fitZone(zone *string) error {
	var zones []string
	for _, number := range s.instances {
		zones = append(zones, s.server.zoneOf(number))
	}
	if *zone = strings.ToLower(*zone); *zone == "" || slices.Contains(zones, *zone) {
		return nil
	}
	slices.Sort(zones)
	return fmt.Errorf("zone %s has no instance at this step: use %s, or raise server.zones", *zone, strings.Join(slices.Compact(zones), ", "))
}

func (r *Run) inZone(zone string) []instance {
	return slices.DeleteFunc(slices.Clone(r.instances), func(in instance) bool { return r.drill.server.zoneOf(in.Number()) != zone })
}

func (t *restart) run(ctx context.Context, r *Run) (string, error) {
	chosen, batch := r.instances, 1
	switch {
	case t.Instance != nil: // in a cleanup, the step that adds it may have been skipped
		chosen = chosen[min(*t.Instance-1, len(chosen)):min(*t.Instance, len(chosen))]
	case t.Zone != "":
		chosen, batch = r.inZone(t.Zone), len(r.instances)
	}
	if t.Batch != nil {
		batch = *t.Batch
	}
	affected := 0
	for i, group := range slices.Collect(slices.Chunk(chosen, batch)) {
		if i > 0 && r.system.sleep(ctx, t.Pause) != nil {
			break
		}
		affected += r.stopInstances(ctx, group, t.Drain)
		_ = r.system.sleep(ctx, t.Down) // even an interrupted restart leaves the instances running, for the cleanup
		for _, in := range group {
			if err := in.Restart(); err != nil {
				return "", err
			}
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
	return s.addInstance()
}

func (s *scope) addInstance() error {
	switch {
	case s.options.Simulate && len(s.instances) == simulator.MaxInstances:
		return fmt.Errorf("a simulation has %s instances at most", model.Count(simulator.MaxInstances))
	case !s.options.Simulate && len(s.instances) == maxInstances:
		return fmt.Errorf("a drill runs %d instances at most: add --simulate for more", maxInstances)
	}
	s.added++
	s.instances = append(s.instances, s.added)
	return nil
}

func (*addInstance) run(_ context.Context, r *Run) (string, error) {
	in, err := r.system.addInstance()
	if err == nil {
		r.instances = append(r.instances, in)
	}
	return "", err
}

// removeInstance takes away the newest instance, as an autoscaler does, or a whole zone.
type removeInstance struct {
	Zone  string        `yaml:"zone"`
	Drain time.Duration `yaml:"drain"`
}

func (t *removeInstance) String() string {
	if t.Zone != "" {
		return "remove zone " + t.Zone + draining(t.Drain)
	}
	return "remove the newest instance" + draining(t.Drain)
}

func (t *removeInstance) fit(s *scope) error {
	if s.server == nil {
		return errNeedsServer
	}
	if err := s.fitZone(&t.Zone); err != nil {
		return err
	}
	if t.Zone == "" {
		s.instances = s.instances[:len(s.instances)-1]
	}
	if s.instances = slices.DeleteFunc(s.instances, func(number int) bool { return s.server.zoneOf(number) == t.Zone }); len(s.instances) == 0 {
		return errors.New("this would remove the last instance: use an outage or a restart, or start with more instances")
	}
	return nil
}

func (t *removeInstance) run(ctx context.Context, r *Run) (string, error) {
	group := []instance{r.instances[len(r.instances)-1]}
	if t.Zone != "" {
		group = r.inZone(t.Zone)
	}
	if len(group) == len(r.instances) { // in a cleanup, the step that adds one may have been skipped
		return "no other is left, so it stays", nil
	}
	affected := r.stopInstances(ctx, group, t.Drain)
	for _, in := range group {
		in.Remove()
	}
	r.instances = slices.DeleteFunc(r.instances, func(in instance) bool { return slices.Contains(group, in) })
	return model.Count(affected) + " affected", context.Cause(ctx)
}

// stopInstances logs the stop as the drop or drain that it is to clients, and returns how many it hit.
func (r *Run) stopInstances(ctx context.Context, group []instance, drain time.Duration) int {
	acted := observe.Acted{Action: observe.Action{Kind: observe.ActionDrop}, Target: model.CountOf(len(group), "instance")}
	if len(group) == 1 {
		acted.Target = instanceName(group[0].Number())
	}
	if drain > 0 {
		acted.Action = observe.Action{Kind: observe.ActionDrain, Over: observe.Duration(drain)}
	}
	for _, in := range group {
		acted.Affected += in.Streams()
	}
	if acted.Affected > 0 {
		r.session.Observe(observe.Observation{Acted: &acted})
	}
	r.system.stop(ctx, group, drain)
	return acted.Affected
}
