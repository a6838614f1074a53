package rig

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"stormwatch/internal/traffic/control"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const actionTimeout = 10 * time.Second

// Role is what kind of thing a port belongs to.
type Role string

// The roles.
const (
	Hook   Role = "hook" // only publishes
	Tap    Role = "tap"
	Server Role = "server"
	Fleet  Role = "fleet"
)

// Port is somewhere that actions can be sent.
type Port struct {
	Name string
	Role Role
	// Real is set when the streams behind it may be somebody's real clients.
	Real bool
	Act  func(context.Context, observe.Action) (affected int, err error)
}

// ControlPort is the port of a serve, fleet or tap command.
func ControlPort(name string, role Role, address *url.URL, token string) Port {
	return Port{Name: name, Role: role, Real: role == Tap, Act: func(ctx context.Context, a observe.Action) (int, error) {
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

// Router sends each action to the ports that suit it. It is safe for concurrent use.
type Router struct {
	log Log

	mu    sync.Mutex
	ports []Port
	// faultsEnd is when the last fault that we sent lifts itself.
	faultsEnd time.Time
}

// NewRouter returns a router to some ports.
func NewRouter(log Log, ports ...Port) *Router { return &Router{log: log, ports: ports} }

// Add adds a port, in place of any with the same name.
func (r *Router) Add(p Port) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ports = append(r.without(p.Name), p)
}

// Remove forgets a port.
func (r *Router) Remove(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ports = r.without(name)
}

// Probed adds the port of a probe that has answered, or with an empty kind removes it.
func (r *Router) Probed(address *url.URL, kind observe.ProbeKind, token string) {
	for _, role := range []Role{Fleet, Tap} {
		if name := fmt.Sprintf("the %s at %s", role, address.Host); string(role) == string(kind) {
			r.Add(ControlPort(name, role, address, token))
		} else {
			r.Remove(name)
		}
	}
}

func (r *Router) without(name string) []Port {
	return slices.DeleteFunc(r.ports, func(p Port) bool { return p.Name == name })
}

// route picks the ports of one role, since a tap, its server and a fleet can all hold the same stream.
func (r *Router) route(kind observe.ActionKind) []Port {
	r.mu.Lock()
	defer r.mu.Unlock()
	only := func(keep func(Port) bool) []Port {
		return slices.DeleteFunc(slices.Clone(r.ports), func(p Port) bool { return !keep(p) })
	}
	preferred := []Role{Tap, Server}
	switch kind {
	case observe.ActionHeal:
		return only(func(p Port) bool { return p.Role != Hook })
	case observe.ActionPublish:
		preferred = []Role{Hook, Server}
	case observe.ActionProfile:
		preferred = []Role{Fleet}
	case observe.ActionDrop:
		preferred = append(preferred, Fleet)
	}
	for _, role := range preferred {
		if ports := only(func(p Port) bool { return p.Role == role }); len(ports) > 0 {
			return ports
		}
	}
	return nil
}

// Target names where an action would go. ok is false when nothing can take it.
func (r *Router) Target(kind observe.ActionKind) (name string, realClients, ok bool) {
	ports := r.route(kind)
	return describe(ports), slices.ContainsFunc(ports, func(p Port) bool { return p.Real }), len(ports) > 0
}

func describe(ports []Port) string {
	switch {
	case len(ports) == 0:
		return ""
	case len(ports) == 1:
		return ports[0].Name
	case slices.ContainsFunc(ports, func(p Port) bool { return p.Role != ports[0].Role }):
		return model.CountOf(len(ports), "target")
	}
	return model.CountOf(len(ports), string(ports[0].Role))
}

// Act sends an action to all of its ports at once, and logs the result.
func (r *Router) Act(ctx context.Context, a observe.Action) (affected int, err error) {
	if err := a.Validate(); err != nil {
		return 0, err
	}
	ports := r.route(a.Kind)
	if len(ports) == 0 {
		return 0, fmt.Errorf("%w: nothing here can take %s", observe.ErrUnsupported, a.Kind)
	}
	sent := r.log.Now()
	r.expect(a, sent)
	counts, errs := make([]int, len(ports)), make([]error, len(ports))
	var sending sync.WaitGroup
	for i, p := range ports {
		sending.Go(func() { counts[i], errs[i] = p.Act(ctx, a) })
	}
	sending.Wait()

	var reached []Port
	for i, p := range ports {
		if errs[i] == nil {
			reached, affected = append(reached, p), affected+counts[i]
			continue
		}
		r.log.Observe(observe.Observation{At: sent, Acted: &observe.Acted{Action: a, Target: p.Name, Error: errs[i].Error()}})
		errs[i] = fmt.Errorf("%s: %w", p.Name, errs[i])
	}
	if len(reached) > 0 {
		r.log.Observe(observe.Observation{At: sent, Acted: &observe.Acted{Action: a, Target: describe(reached), Affected: affected}})
	}
	return affected, errors.Join(errs...)
}

// expect notes a fault before it is sent: one whose answer was lost may be in force all the same.
func (r *Router) expect(a observe.Action, sent time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if end := sent.Add(a.Lifetime()); a.Lifetime() > 0 && end.After(r.faultsEnd) {
		r.faultsEnd = end
	}
}

// Lift heals every port, if a fault that this router sent may still be in force.
func (r *Router) Lift(ctx context.Context) error {
	r.mu.Lock()
	inForce := r.faultsEnd.After(r.log.Now())
	r.mu.Unlock()
	if !inForce {
		return nil
	}
	_, err := r.Act(context.WithoutCancel(ctx), observe.Action{Kind: observe.ActionHeal})
	return err
}
