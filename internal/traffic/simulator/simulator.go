// Package simulator plays a fleet and the reference server on virtual time. Every retry and admission is
// decided by package policy, as on real sockets; what is modelled here is only what lies between them.
// One seed gives one result. docs/plan.md says what the model leaves out.
package simulator

import (
	"context"
	"slices"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/server"
)

// The limits of a simulation.
const (
	MaxClients   = 2_000_000
	MaxInstances = 1000
)

// Config describes the system at its start, when every client that fits has a stream.
type Config struct {
	Server    server.Config
	Instances int
	WebSocket bool
	WhileDown policy.WhileDown
	Cohorts   []Cohort
	// NetworkDelay is the range of round-trip times, in which each client has its own.
	NetworkDelay input.Span
	Seed         uint64
}

// Cohort is clients that behave alike.
type Cohort struct {
	Name    string
	Clients int
	Profile policy.Profile
	// Visit is how long a client stays on average, until a newcomer takes its place. 0 is for ever.
	Visit time.Duration
}

// Totals are the true figures. Attempts and what follows count from the start.
type Totals struct {
	// Gone counts the clients that are there and have stopped trying: they gave up, or wait with no timeout for
	// an answer that never comes.
	Streams, Gone int
	// Stranded counts all that have been gone, also those whose visit has ended since.
	Stranded int
	// Unserved counts those of the Attempts that reached no instance.
	Attempts, Unserved int64
	// Requests counts polls and HEADs as well.
	Requests int64
	// LastOpened is when the latest stream opened.
	LastOpened time.Duration
}

// World is one simulation. It is not safe for concurrent use.
type World struct {
	config Config
	now    time.Duration
	rng    policy.RNG
	timers timerWheel
	totals Totals

	cohorts []cohort
	clients []client
	// serverOf has the instance on which each client holds a slot. It is apart so that it is quick to search.
	serverOf []int16

	instances []*Instance
	// rotation is the instances that take connections, and turn the balancer's place in it.
	rotation []*Instance
	turn     int
	faults   []*fault

	version   uint32
	published time.Duration
	// reporter is nil unless the world is observed.
	reporter *reporter
}

type cohort struct {
	Cohort
	// current is the profile in force, which an action can switch.
	current policy.Profile
}

// New returns a world at time 0. The config must be within the limits.
func New(c Config) *World {
	w := &World{config: c, rng: policy.NewRNG(c.Seed, 0), version: 1}
	if slices.Contains(c.Server.Broken, server.DefenceHeartbeat) {
		w.config.Server.Heartbeat = 0
	}
	for range c.Instances {
		w.AddInstance()
	}
	total := 0
	for _, spec := range c.Cohorts {
		total += spec.Clients
	}
	w.clients, w.serverOf = make([]client, 0, total), slices.Repeat([]int16{noInstance}, total)
	for group, spec := range c.Cohorts {
		w.cohorts = append(w.cohorts, cohort{spec, spec.Profile})
		for range spec.Clients {
			i := len(w.clients)
			w.clients = append(w.clients, client{retry: policy.NewState(&w.rng, true), cohort: uint8(group), attempts: 1})
			w.planVisit(i)
			if in := w.pick(); in.held < in.admission.Cap(0) {
				w.hold(i, in)
				w.open(i)
			} else {
				w.follow(i, w.clients[i].retry.Start(0))
			}
		}
	}
	return w
}

// Now is the time since the start.
func (w *World) Now() time.Duration { return w.now }

// Totals returns the figures as they stand.
func (w *World) Totals() Totals { return w.totals }

// Run lets time pass, in whole milliseconds, until it has passed or ctx ends.
func (w *World) Run(ctx context.Context, d time.Duration) {
	for end := w.now + d; w.now < end; {
		w.now += time.Millisecond
		if len(w.faults) > 0 {
			w.liftFaults(func(f *fault) bool { return f.until <= w.now })
		}
		due := w.timers.take(w.now)
		if due == nil {
			continue
		}
		for _, t := range due {
			w.fire(t)
		}
		if w.timers.recycle(due); ctx.Err() != nil {
			return
		}
	}
}

func (w *World) fire(t timer) {
	if i := int(t.client &^ visitEnds); t.client&visitEnds != 0 {
		w.replaceVisitor(i)
	} else if w.clients[i].timer == t.at { // or else it has been set anew
		w.wake(i)
	}
	w.reporter.flushIfFull()
}

func (w *World) broken(d server.Defence) bool { return slices.Contains(w.config.Server.Broken, d) }

// Simulates reports whether a server with this defence turned off is modelled.
func Simulates(d server.Defence) bool {
	return slices.Contains([]server.Defence{server.DefenceCap, server.DefenceCache, server.DefenceHealth, server.DefenceReplay, server.DefenceHeartbeat, server.DefencePoll}, d)
}
