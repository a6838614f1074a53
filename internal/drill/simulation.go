package drill

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"stormwatch/internal/run/rig"
	"stormwatch/internal/run/session"
	"stormwatch/internal/traffic/simulator"
	"stormwatch/model/observe"
)

// DefaultSeed is that of a simulation that is given none.
const DefaultSeed = 1

func notSimulated(what string) error {
	return fmt.Errorf("%s cannot be simulated: remove it, or leave out --simulate", what)
}

func onlySimulated(key string) error {
	return fmt.Errorf("%s is only for a simulation: add --simulate, or remove the key", key)
}

// simulation is the system on virtual time, which passes only while a step waits.
type simulation struct {
	drill   *Drill
	session *session.Session
	world   *simulator.World
	// now is the world's time, for a screen to read from its own goroutine.
	now      atomic.Int64
	nextRead time.Duration
}

func (s *simulation) clock() time.Time { return simulator.Start.Add(time.Duration(s.now.Load())) }

func (s *simulation) start(_ context.Context, run *session.Session, _ context.CancelCauseFunc) (instances []instance, _ error) {
	spec := s.drill.server
	config := simulator.Config{
		Server: spec.Config, Instances: spec.instances, WebSocket: spec.webSocket, WhileDown: spec.whileDown,
		NetworkDelay: spec.networkDelay, Seed: s.drill.seed(),
	}
	for _, c := range s.drill.fleet {
		config.Cohorts = append(config.Cohorts, simulator.Cohort{Name: c.Name, Clients: c.Clients, Profile: c.Profile, Visit: c.visit})
	}
	s.session, s.world = run, simulator.New(config)
	var zones func(*simulator.Instance) string
	if spec.zones > 1 {
		zones = func(in *simulator.Instance) string { return spec.zoneOf(in.Number()) }
	}
	s.world.Observe(func(o observe.Observation) {
		s.now.Store(int64(s.world.Now()))
		if page := o.Probe; page != nil && !s.drill.options.Unrecorded {
			page.Clients, page.Events = slices.Clone(page.Clients), slices.Clone(page.Events)
		}
		run.Observe(o)
	}, zones)
	run.Router.Add(rig.ActionTarget{Name: "the simulated server", Role: rig.Server, Act: s.act})
	run.Router.Add(rig.ActionTarget{Name: "the simulated fleet", Role: rig.Fleet, Act: func(ctx context.Context, a observe.Action) (int, error) {
		if a.Kind != observe.ActionProfile { // a heal goes to both
			return 0, nil
		}
		return s.act(ctx, a)
	}})
	for _, in := range s.world.Instances() {
		instances = append(instances, simulatedInstance{in})
	}
	s.read()
	return instances, nil
}

func (s *simulation) act(_ context.Context, a observe.Action) (int, error) { return s.world.Act(a) }

func (s *simulation) close() {}

func (s *simulation) read() {
	s.world.Read(defaultInterval)
	s.session.Tick()
	s.nextRead += defaultInterval
}

func (s *simulation) sleep(ctx context.Context, d time.Duration) error {
	for end := s.world.Now() + d; s.world.Now() < end && ctx.Err() == nil; {
		s.world.Run(ctx, min(end, s.nextRead)-s.world.Now())
		if s.now.Store(int64(s.world.Now())); s.world.Now() >= s.nextRead {
			s.read()
		}
	}
	return context.Cause(ctx)
}

func (s *simulation) awaitSnapshot(ctx context.Context, _ <-chan struct{}) error {
	return s.sleep(ctx, s.nextRead-s.world.Now())
}

type simulatedInstance struct{ *simulator.Instance }

func (in simulatedInstance) Restart() error {
	in.Instance.Restart()
	return nil
}

func (s *simulation) addInstance() (instance, error) {
	return simulatedInstance{s.world.AddInstance()}, nil
}

func (s *simulation) stop(ctx context.Context, group []instance, drain time.Duration) {
	all := s.world.Instances()
	if drain > 0 {
		for _, in := range group {
			all[in.Number()-1].Drain(drain)
		}
		_ = s.sleep(ctx, drain) // an interrupted drain stops all the same
	}
	for _, in := range group {
		all[in.Number()-1].Stop()
	}
}
