package rig

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"stormwatch/internal/traffic/control"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const actionTimeout = 10 * time.Second

// Role is what kind of thing a target belongs to.
type Role string

// The roles.
const (
	Hook   Role = "hook" // only publishes
	Tap    Role = "tap"
	Server Role = "server"
	Fleet  Role = "fleet"
)

// ActionTarget is somewhere that actions can be sent.
type ActionTarget struct {
	Name string
	Role Role
	// Real is set when the streams behind it may be somebody's real clients.
	Real bool
	Act  func(context.Context, observe.Action) (affected int, err error)
}

// ControlTarget is the target of a serve, fleet or tap command.
func ControlTarget(name string, role Role, address *url.URL, token string) ActionTarget {
	return ActionTarget{Name: name, Role: role, Real: role == Tap, Act: func(ctx context.Context, a observe.Action) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, actionTimeout)
		defer cancel()
		client := control.NewClient(address, token)
		defer client.Close()
		return client.Act(ctx, a)
	}}
}

// Log is where a router reports what it did.
type Log interface {
	Now() time.Time
	Observe(observe.Observation)
}

// Router sends each action to the targets that suit it. It is safe for concurrent use.
type Router struct {
	log Log

	mu      sync.Mutex
	targets []ActionTarget
	// faulted holds the targets that we sent a fault to, by name, whether or not they are still listed.
	faulted map[string]sentFault
}

type sentFault struct {
	target ActionTarget
	// until is when it lifts itself.
	until time.Time
}

// NewRouter returns a router to some targets.
func NewRouter(log Log, targets ...ActionTarget) *Router {
	return &Router{log: log, targets: targets, faulted: map[string]sentFault{}}
}

// Add adds a target, in place of any with the same name.
func (r *Router) Add(t ActionTarget) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.targets = append(r.without(t.Name), t)
}

// Remove forgets a target.
func (r *Router) Remove(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.targets = r.without(name)
}

// Probed adds the target of a probe that has answered, or with an empty kind removes it.
func (r *Router) Probed(address *url.URL, kind observe.ProbeKind, token string) {
	for _, role := range []Role{Fleet, Tap} {
		if name := fmt.Sprintf("the %s at %s", role, address.Host); string(role) == string(kind) {
			r.Add(ControlTarget(name, role, address, token))
		} else {
			r.Remove(name)
		}
	}
}

func (r *Router) without(name string) []ActionTarget {
	return slices.DeleteFunc(r.targets, func(t ActionTarget) bool { return t.Name == name })
}

// route picks the targets of one role, since a tap, its server and a fleet can all hold the same stream.
func (r *Router) route(kind observe.ActionKind) []ActionTarget {
	r.mu.Lock()
	defer r.mu.Unlock()
	only := func(keep func(ActionTarget) bool) []ActionTarget {
		return slices.DeleteFunc(slices.Clone(r.targets), func(t ActionTarget) bool { return !keep(t) })
	}
	preferred := []Role{Tap, Server}
	switch kind {
	case observe.ActionHeal:
		return append(only(func(t ActionTarget) bool { return t.Role != Hook }), r.delisted()...)
	case observe.ActionPublish:
		preferred = []Role{Hook, Server}
	case observe.ActionProfile:
		preferred = []Role{Fleet}
	case observe.ActionDrop:
		preferred = append(preferred, Fleet)
	}
	for _, role := range preferred {
		if targets := only(func(t ActionTarget) bool { return t.Role == role }); len(targets) > 0 {
			return targets
		}
	}
	return nil
}

// delisted returns the targets that were removed with a fault of ours in force.
func (r *Router) delisted() (targets []ActionTarget) {
	for _, name := range slices.Sorted(maps.Keys(r.faulted)) {
		listed := slices.ContainsFunc(r.targets, func(t ActionTarget) bool { return t.Name == name })
		if f := r.faulted[name]; !listed && f.until.After(r.log.Now()) {
			targets = append(targets, f.target)
		}
	}
	return targets
}

// Target names where an action would go. ok is false when nothing can take it.
func (r *Router) Target(kind observe.ActionKind) (name string, realClients, ok bool) {
	targets := r.route(kind)
	return describe(targets), slices.ContainsFunc(targets, func(t ActionTarget) bool { return t.Real }), len(targets) > 0
}

func describe(targets []ActionTarget) string {
	switch {
	case len(targets) == 0:
		return ""
	case len(targets) == 1:
		return targets[0].Name
	case slices.ContainsFunc(targets, func(t ActionTarget) bool { return t.Role != targets[0].Role }):
		return model.CountOf(len(targets), "target")
	}
	return model.CountOf(len(targets), string(targets[0].Role))
}

// Act sends an action to all of its targets at once, and logs the result.
func (r *Router) Act(ctx context.Context, a observe.Action) (affected int, err error) {
	if err := a.Validate(); err != nil {
		return 0, err
	}
	targets := r.route(a.Kind)
	if len(targets) == 0 {
		return 0, fmt.Errorf("%w: nothing here can take %s", observe.ErrUnsupported, a.Kind)
	}
	sent := r.log.Now()
	if a.Lifetime() > 0 {
		r.expect(targets, sent.Add(a.Lifetime()))
		ctx = context.WithoutCancel(ctx) // one that is abandoned on its way could arrive after the heal
	}
	counts, errs := make([]int, len(targets)), make([]error, len(targets))
	var sending sync.WaitGroup
	for i, t := range targets {
		sending.Go(func() { counts[i], errs[i] = t.Act(ctx, a) })
	}
	sending.Wait()

	var reached []ActionTarget
	for i, t := range targets {
		if errs[i] == nil {
			reached, affected = append(reached, t), affected+counts[i]
			continue
		}
		r.log.Observe(observe.Observation{At: sent, Acted: &observe.Acted{Action: a, Target: t.Name, Error: errs[i].Error()}})
		errs[i] = fmt.Errorf("%s: %w", t.Name, errs[i])
	}
	if len(reached) > 0 {
		r.log.Observe(observe.Observation{At: sent, Acted: &observe.Acted{Action: a, Target: describe(reached), Affected: affected}})
	}
	return affected, errors.Join(errs...)
}

// expect notes a fault before it is sent: one whose answer was lost may be in force all the same.
func (r *Router) expect(targets []ActionTarget, until time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range targets {
		if until.After(r.faulted[t.Name].until) {
			r.faulted[t.Name] = sentFault{t, until}
		}
	}
}

// Lift heals every target, if a fault that this router sent may still be in force.
func (r *Router) Lift(ctx context.Context) error {
	r.mu.Lock()
	now := r.log.Now()
	maps.DeleteFunc(r.faulted, func(_ string, f sentFault) bool { return !f.until.After(now) })
	inForce := len(r.faulted) > 0
	r.mu.Unlock()
	if !inForce {
		return nil
	}
	_, err := r.Act(context.WithoutCancel(ctx), observe.Action{Kind: observe.ActionHeal})
	return err
}
