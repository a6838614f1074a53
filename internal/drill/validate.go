package drill

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"stormwatch/internal/input"
	"stormwatch/internal/traffic/simulator"
	"stormwatch/model"
)

const (
	maxRealClients = 100_000
	maxCohorts     = 256
)

// validate checks what no part can know by itself.
func (d *Drill) validate(root *input.Node) error {
	if err := cmp.Or(d.validateMode(), d.validateSystem(root), d.validateSize()); err != nil {
		return err
	}
	if len(d.steps) == 0 {
		return root.Errorf("a drill needs steps: add some, such as '- drop: {fraction: 1}'")
	}
	s := scope{Drill: d}
	if d.server != nil {
		for range d.server.instances {
			if err := s.addInstance(); err != nil {
				return placed(d.server.node, err)
			}
		}
	}
	for _, step := range slices.Concat(d.steps, d.cleanup) {
		if err := step.fit(&s); err != nil {
			return step.node.Errorf("%w", err)
		}
	}
	if d.abortIf != nil && d.abortIf.Timeout != 0 {
		return d.abortIf.Node.Errorf("abort_if is in force for the whole drill: remove its timeout")
	}
	return d.expect.Validate(d.target == nil || len(d.target.Health) > 0)
}

func (d *Drill) validateSystem(root *input.Node) error {
	for i, c := range d.fleet {
		if slices.ContainsFunc(d.fleet[:i], func(other cohort) bool { return strings.EqualFold(other.Name, c.Name) }) {
			return c.node.Errorf("two cohorts are named %s: give each its own name", c.Name)
		}
	}
	switch t := d.target; {
	case t == nil && len(d.fleet) == 0:
		return root.Errorf("the reference server needs clients: add 'fleet: [{clients: 300}]'")
	case t == nil:
		return nil
	case d.server != nil:
		return t.node.Errorf("a drill runs on the reference server or on your own: remove server or target")
	case t.Stream == "" && len(d.fleet) > 0:
		return t.node.Errorf("the fleet has nowhere to connect: set target.stream")
	case t.Stream != "" && len(d.fleet) == 0:
		return t.node.Errorf("target.stream is for the drill's own clients: add a fleet, or remove it")
	case t.Stream == "" && t.Empty():
		return placed(t.node, errors.New("the target names nothing to read: set stream, metrics, prometheus or probe"))
	}
	return nil
}

// validateSize holds the fleet to what its system can run.
func (d *Drill) validateSize() error {
	limit, remedy := maxRealClients, "add --simulate, or run agents"
	if d.options.Simulate {
		limit, remedy = simulator.MaxClients, "divide the clients and the capacity by the same number"
	}
	for i, c := range d.fleet {
		switch {
		case c.Clients > limit:
			return c.node.Errorf("cohort %s has %s, and the limit is %s: %s", c.Name, model.CountOf(c.Clients, "client"), model.Count(limit), remedy)
		case i == maxCohorts:
			return c.node.Errorf("a fleet has %d cohorts at most", maxCohorts)
		case c.visit > 0 && !d.options.Simulate:
			return placed(c.node, onlySimulated("visit"))
		}
	}
	if n := d.clients(); n > limit {
		return d.fleet[0].node.Errorf("the fleet has %s, and the limit is %s: %s", model.CountOf(n, "client"), model.Count(limit), remedy)
	}
	return nil
}

// validateMode refuses what only a simulation has, or what it lacks.
func (d *Drill) validateMode() error {
	switch {
	case !d.options.Simulate && d.server != nil && d.server.networkDelay.Max > 0:
		return placed(d.server.node, onlySimulated("network_delay"))
	case !d.options.Simulate:
		return nil
	case d.target != nil:
		return d.target.node.Errorf("a target cannot be simulated: describe it under server, or leave out --simulate")
	}
	for _, c := range d.fleet {
		if c.Profile.Duplicates > 0 {
			return placed(c.node, notSimulated("duplicate"))
		}
	}
	for _, defence := range d.server.Broken {
		if !simulator.Simulates(defence) {
			return placed(d.server.node, notSimulated("break: "+string(defence)))
		}
	}
	return nil
}
