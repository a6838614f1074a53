package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/simulator"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// task is what one kind of step does. Its String never holds a secret.
type task interface {
	fmt.Stringer
	// fit says why the task cannot run at its place in the drill.
	fit(*scope) error
	run(context.Context, *Run) (detail string, err error)
}

// scope is a drill as it will stand when a step is reached.
type scope struct {
	*Drill
	// instances holds the number of each, and added counts all that there have been.
	instances []int
	added     int
}

// step is one item of steps or cleanup: a kind with its settings, and perhaps a name.
type step struct {
	task
	name string
	node *input.Node
}

var (
	actionKinds = []observe.ActionKind{
		observe.ActionDrop, observe.ActionPublish, observe.ActionOutage, observe.ActionBlackhole, observe.ActionIdleTimeout,
		observe.ActionAcceptClose, observe.ActionCap, observe.ActionDrain, observe.ActionProfile, observe.ActionHeal,
	}
	otherKinds = []string{"sleep", "wait_until", "http", "exec", "restart", "add_instance", "remove_instance"}
)

func newTask(kind string) (task, error) {
	var names []string
	for _, known := range actionKinds {
		if input.Key(string(known)) == input.Key(kind) {
			return &action{observe.Action{Kind: known}}, nil
		}
		names = append(names, strings.ReplaceAll(string(known), "-", "_"))
	}
	tasks := []task{new(sleep), new(waitUntil), new(request), new(command), new(restart), new(addInstance), new(removeInstance)}
	if i := slices.IndexFunc(otherKinds, func(name string) bool { return input.Key(name) == input.Key(kind) }); i >= 0 {
		return tasks[i], nil
	}
	return nil, input.Unknown("step", kind, append(names, otherKinds...))
}

func (s *step) UnmarshalNode(n *input.Node) error {
	s.node = n
	if word, err := n.Text(); err == nil { // a kind that needs no settings, as in "- publish"
		return s.decodeBare(word)
	}
	entries, err := n.Entries()
	if err != nil {
		return err
	}
	for _, e := range entries {
		switch {
		case input.Key(e.Name) == "name":
			err = e.Value.Decode(&s.name)
		case s.task != nil:
			err = e.Value.Errorf("a step does one thing: start %s with a dash of its own, or indent it if it is a setting", e.Name)
		default:
			if s.task, err = newTask(e.Name); err != nil {
				return e.Value.Errorf("%w", err)
			}
			err = e.Value.Decode(s.task)
		}
		if err != nil {
			return err
		}
	}
	if s.task == nil {
		return errors.New("this step does nothing: give it a kind, such as drop, publish or sleep")
	}
	return nil
}

func (s *step) decodeBare(word string) (err error) {
	if strings.ContainsAny(word, ": ") {
		return errors.New("write a step as 'kind: settings', with a space after the colon")
	}
	s.task, err = newTask(word)
	return err
}

func (s *step) title() string { return cmp.Or(s.name, s.String()) }

// action is any step that a server, tap or fleet carries out.
type action struct{ observe.Action }

func (a *action) UnmarshalNode(n *input.Node) error {
	var keys struct {
		Fraction   *observe.Share   `yaml:"fraction"`
		Cohort     string           `yaml:"cohort"`
		Mode       string           `yaml:"mode"`
		For        observe.Duration `yaml:"for"`
		Status     int              `yaml:"status"`
		RetryAfter observe.Duration `yaml:"retry_after"`
		After      observe.Duration `yaml:"after"`
		MaxStreams int              `yaml:"max_streams"`
		Over       observe.Duration `yaml:"over"`
		Profile    string           `yaml:"profile"`
	}
	err := n.Decode(&keys)
	a.Action = observe.Action{
		Kind: a.Kind, Fraction: keys.Fraction, Cohort: keys.Cohort, Mode: observe.DropMode(strings.ToLower(keys.Mode)), For: keys.For,
		Status: keys.Status, RetryAfter: keys.RetryAfter, After: keys.After, MaxStreams: keys.MaxStreams, Over: keys.Over, Profile: keys.Profile,
	}
	return err
}

func (a *action) fit(s *scope) error {
	if err := a.Validate(); err != nil {
		return err
	}
	if a.Profile != "" {
		if _, err := policy.LookupProfile(a.Profile); err != nil {
			return err
		}
	}
	if s.options.Simulate && !simulator.Takes(a.Kind) {
		return notSimulated("a " + string(a.Kind))
	}
	if s.target != nil {
		if err := s.target.takes(a.Kind, len(s.fleet) > 0); err != nil {
			return err
		}
	}
	var names []string
	for _, c := range s.fleet {
		if strings.EqualFold(c.Name, a.Cohort) {
			a.Cohort = c.Name
			return nil
		}
		names = append(names, c.Name)
	}
	if a.Cohort != "" && (s.target == nil || len(s.target.Probes) == 0) { // agents and taps have cohorts of their own
		return input.Unknown("cohort", a.Cohort, names)
	}
	return nil
}

func (a *action) run(ctx context.Context, r *Run) (string, error) {
	affected, err := r.session.Router.Act(ctx, a.Action)
	if err != nil || a.Kind == observe.ActionPublish {
		return "", err
	}
	return model.Count(affected) + " affected", nil
}

type sleep time.Duration

func (s *sleep) UnmarshalNode(n *input.Node) error { return n.Decode((*time.Duration)(s)) }
func (s *sleep) String() string                    { return "sleep " + time.Duration(*s).String() }

func (s *sleep) fit(*scope) error {
	if *s == 0 {
		return errors.New("sleep needs a time above zero, as in 'sleep: 2s'")
	}
	return nil
}

func (s *sleep) run(ctx context.Context, r *Run) (string, error) {
	return "", r.system.sleep(ctx, time.Duration(*s))
}
