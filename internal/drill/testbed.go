package drill

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"sync"
	"time"

	"stormwatch/collectors"
	"stormwatch/internal/run/rig"
	"stormwatch/internal/run/session"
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

// testbed is the servers, fleet and readers that a drill starts, and has to stop.
type testbed struct {
	session *session.Session
	token   string

	pool    *rig.Pool
	fleet   *rig.Child
	scrapes map[*rig.Instance]*reader
	added   int
	// readers holds every one that was started.
	readers []*reader
}

// reader is collectors that run until they are stopped.
type reader struct {
	name string
	stop func()
	end  func()
}

// read starts collectors. A name takes the place of the address of their one source.
func (b *testbed) read(name string, c collectors.Config) (*reader, error) {
	c.Token = b.token
	c.Probed = func(address *url.URL, kind observe.ProbeKind) { b.session.Router.Probed(address, kind, b.token) }
	sources, err := collectors.New(c)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, source := range sources {
		running.Go(func() { b.session.Collect(ctx, renamed{source, name}) })
	}
	r := &reader{name: name, stop: func() {
		cancel()
		running.Wait()
	}}
	r.end = func() {
		r.stop()
		b.session.Observe(observe.Observation{Source: name, Contact: &observe.Contact{State: observe.ContactRemoved}})
	}
	b.readers = append(b.readers, r)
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

func (b *testbed) addInstance() error {
	in, err := b.pool.Add()
	if err != nil {
		return err
	}
	b.added++
	b.scrapes[in], err = b.read(fmt.Sprint("instance-", b.added), collectors.Config{Metrics: []string{in.Metrics}, Interval: defaultInterval})
	return err
}

// startServer returns the arguments that point a fleet at it.
func (b *testbed) startServer(config *serverSpec) (fleetArgs []string, err error) {
	if b.pool, err = rig.NewPool(config.Config); err != nil {
		return nil, err
	}
	b.scrapes = map[*rig.Instance]*reader{}
	for range config.instances {
		if err := b.addInstance(); err != nil {
			return nil, err
		}
	}
	b.session.Router.Add(b.pool.ActionTarget())
	address := b.pool.Address()
	_, err = b.read("healthz", collectors.Config{Health: []string{address + "/healthz"}, Interval: defaultInterval})
	stream := "http://" + address + "/flags/stream"
	if config.webSocket {
		stream = "ws://" + address + "/flags/ws"
	}
	return []string{stream, "--poll=/flags/poll"}, err
}

func (b *testbed) attach(t *target, interval time.Duration) (fleetArgs []string, err error) {
	for _, text := range t.ServerControl {
		address, err := expandedURL(text)
		if err != nil {
			return nil, err
		}
		b.session.Router.Add(rig.ControlTarget("the server at "+address.Host, rig.Server, address, b.token))
	}
	if t.Publish != nil {
		b.session.Router.Add(rig.ActionTarget{Name: t.Publish.title(), Role: rig.Hook, Real: true, Act: func(ctx context.Context, _ observe.Action) (int, error) {
			_, err := t.Publish.run(ctx, nil)
			return 0, err
		}})
	}
	config := t.Config
	if config.Prometheus == "" {
		config.Interval = interval
	}
	_, err = b.read("", config)
	return t.fleetArgs(), err
}

func (b *testbed) start(ctx context.Context, d *Drill) (err error) {
	var args []string
	if d.target != nil {
		args, err = b.attach(d.target, d.interval())
	} else {
		args, err = b.startServer(d.server)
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
	if b.fleet, err = rig.Spawn(ctx, "fleet", args...); err != nil {
		return err
	}
	_, err = b.read("fleet", collectors.Config{Probes: []string{b.fleet.Control.String()}, Interval: d.interval()})
	return err
}

// close stops the readers first, so that taking the testbed down is not seen as one more storm.
func (b *testbed) close() {
	for _, r := range b.readers {
		r.stop()
	}
	if b.fleet != nil {
		b.fleet.Stop()
	}
	if b.pool != nil {
		b.pool.Close()
	}
}
