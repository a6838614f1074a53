package drill

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"sync"
	"time"

	"stormwatch/collectors"
	"stormwatch/internal/run/monitor"
	"stormwatch/internal/run/rig"
	"stormwatch/model/observe"
)

const defaultInterval = 250 * time.Millisecond

// interval is the time between reads. Prometheus alone is asked no faster than it is likely to scrape.
func (d *Drill) interval() time.Duration {
	t := d.target
	switch {
	case t == nil:
		return defaultInterval
	case t.Prometheus != "" && len(d.fleet)+len(t.Metrics)+len(t.Probes)+len(t.ClientStatus) == 0:
		return cmp.Or(t.Interval, 5*time.Second)
	}
	return cmp.Or(t.Interval, defaultInterval)
}

// stage is the servers, fleet and readers that a drill starts, and has to stop.
type stage struct {
	monitor *monitor.Monitor
	router  *rig.Router
	token   string

	pool    *rig.Pool
	fleet   *rig.Child
	scrapes map[*rig.Instance]*reading
	added   int
	// readings holds every one that was started.
	readings []*reading
}

// reading is collectors that run until they are stopped.
type reading struct {
	name string
	stop func()
	end  func()
}

// read starts collectors. A name takes the place of the address of their one source.
func (s *stage) read(name string, c collectors.Config) (*reading, error) {
	c.Token = s.token
	c.Probed = func(address *url.URL, kind observe.ProbeKind) {
		if kind != "" { // a probe that is no longer read may still have a fault to lift
			s.router.Probed(address, kind, s.token)
		}
	}
	sources, err := collectors.New(c)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, source := range sources {
		running.Go(func() { s.monitor.Collect(ctx, renamed{source, name}) })
	}
	r := &reading{name: name, stop: func() {
		cancel()
		running.Wait()
	}}
	r.end = func() {
		r.stop()
		s.monitor.Observe(observe.Observation{Source: name, Contact: &observe.Contact{State: observe.ContactRemoved}})
	}
	s.readings = append(s.readings, r)
	return r, nil
}

// renamed gives a name to a source whose port is random, and so would mean nothing on screen.
type renamed struct {
	collectors.Collector
	name string
}

func (r renamed) Run(ctx context.Context, sink collectors.Sink) {
	r.Collector.Run(ctx, renamingSink{sink, r.name})
}

type renamingSink struct {
	collectors.Sink
	name string
}

func (s renamingSink) Observe(o observe.Observation) {
	o.Source = cmp.Or(s.name, o.Source)
	s.Sink.Observe(o)
}

func (s *stage) addInstance() error {
	in, err := s.pool.Add()
	if err != nil {
		return err
	}
	s.added++
	s.scrapes[in], err = s.read(fmt.Sprint("instance-", s.added), collectors.Config{Metrics: []string{in.Metrics}, Interval: defaultInterval})
	return err
}

// startServer returns the arguments that point a fleet at it.
func (s *stage) startServer(config *serverSpec) (fleetArgs []string, err error) {
	if s.pool, err = rig.NewPool(config.Config); err != nil {
		return nil, err
	}
	s.scrapes = map[*rig.Instance]*reading{}
	for range config.instances {
		if err := s.addInstance(); err != nil {
			return nil, err
		}
	}
	s.router.Add(s.pool.Port())
	address := s.pool.Address()
	_, err = s.read("healthz", collectors.Config{Health: []string{address + "/healthz"}, Interval: defaultInterval})
	stream := "http://" + address + "/flags/stream"
	if config.webSocket {
		stream = "ws://" + address + "/flags/ws"
	}
	return []string{stream, "--poll=/flags/poll"}, err
}

func (s *stage) attach(t *target, interval time.Duration) (fleetArgs []string, err error) {
	for _, text := range t.ServerControl {
		address, err := expandedURL(text)
		if err != nil {
			return nil, err
		}
		s.router.Add(rig.ControlPort("the server at "+address.Host, rig.Server, address, s.token))
	}
	if t.Publish != nil {
		s.router.Add(rig.Port{Name: t.Publish.title(), Role: rig.Hook, Real: true, Act: func(ctx context.Context, _ observe.Action) (int, error) {
			_, err := t.Publish.run(ctx, nil)
			return 0, err
		}})
	}
	config := t.Config
	if config.Prometheus == "" {
		config.Interval = interval
	}
	_, err = s.read("", config)
	return t.fleetArgs(), err
}

func (s *stage) start(ctx context.Context, d *Drill) (err error) {
	var args []string
	if d.target != nil {
		args, err = s.attach(d.target, d.interval())
	} else {
		args, err = s.startServer(d.server)
	}
	if err != nil || len(d.fleet) == 0 {
		return err
	}
	if d.target == nil || len(d.target.Probes) == 0 { // beside other probes, ids need the fleet's random prefix
		args = append(args, "--id-prefix=")
	}
	for _, c := range d.fleet {
		args = append(args, c.flag())
	}
	if s.fleet, err = rig.Spawn(ctx, "fleet", args...); err != nil {
		return err
	}
	_, err = s.read("fleet", collectors.Config{Probes: []string{s.fleet.Control.String()}, Interval: d.interval()})
	return err
}

// close stops the readers first, so that taking the stage down is not seen as one more storm.
func (s *stage) close() {
	for _, r := range s.readings {
		r.stop()
	}
	if s.fleet != nil {
		s.fleet.Stop()
	}
	if s.pool != nil {
		s.pool.Close()
	}
}
