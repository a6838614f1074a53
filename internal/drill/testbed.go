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

// testbed is the system on real sockets: the servers, fleet and readers that a drill starts, and has to stop.
type testbed struct {
	drill   *Drill
	session *session.Session
	token   string

	pool  *rig.Pool
	fleet *rig.Child
	// first are the instances that it started with, and added counts all that there have been.
	first []instance
	added int
	// readers holds every one that was started.
	readers []*reader
}

// reader is collectors that run until they are stopped.
type reader struct {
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
	r := &reader{stop: func() {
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

// realInstance is an instance with the reader of its metrics.
type realInstance struct {
	*rig.Instance
	number int
	reader *reader
}

func (in realInstance) Number() int    { return in.number }
func (in realInstance) Restart() error { return in.Start(true) }

func (in realInstance) Remove() {
	in.reader.end()
	in.Instance.Remove()
}

func (b *testbed) addInstance() (instance, error) {
	in, err := b.pool.Add()
	if err != nil {
		return nil, err
	}
	b.added++
	reader, err := b.read(instanceName(b.added), collectors.Config{Metrics: []string{in.Metrics}, Interval: defaultInterval})
	return realInstance{in, b.added, reader}, err
}

func (b *testbed) stop(ctx context.Context, group []instance, drain time.Duration) {
	var stopping sync.WaitGroup
	for _, in := range group {
		if in, ours := in.(realInstance); ours {
			stopping.Go(func() { in.Stop(ctx, drain) })
		}
	}
	stopping.Wait()
}

func (b *testbed) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

func (b *testbed) awaitSnapshot(ctx context.Context, changed <-chan struct{}) error {
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// startServer returns the arguments that point a fleet at it.
func (b *testbed) startServer(config *serverSpec) (fleetArgs []string, err error) {
	if b.pool, err = rig.NewPool(config.Config, config.whileDown); err != nil {
		return nil, err
	}
	for range config.instances {
		in, err := b.addInstance()
		if err != nil {
			return nil, err
		}
		b.first = append(b.first, in)
	}
	b.session.Router.Add(b.pool.ActionTarget())
	address := b.pool.Address()
	_, err = b.read("healthz", collectors.Config{Health: []string{address + "/healthz"}, Interval: defaultInterval})
	stream := "http://" + address + "/flags/stream"
	if config.webSocket {
		stream = "ws://" + address + "/flags/ws"
	}
	fleetArgs = []string{stream, "--poll=/flags/poll"}
	if ramp := b.drill.ramp(); ramp > 0 {
		fleetArgs = append(fleetArgs, "--ramp="+ramp.String())
	}
	return fleetArgs, err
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

func (b *testbed) start(ctx context.Context, s *session.Session, fail context.CancelCauseFunc) ([]instance, error) {
	b.session = s
	if err := b.launch(ctx, b.drill); err != nil {
		return nil, err
	}
	if b.fleet != nil {
		go func() {
			<-b.fleet.Done() // at the latest by close, when the drill has ended
			fail(abort{observe.Check{Name: "fleet", Limit: "keeps running", Measured: b.fleet.Err().Error(), Outcome: observe.Inconclusive}})
		}()
	}
	return b.first, nil
}

func (b *testbed) launch(ctx context.Context, d *Drill) (err error) {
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
	if seed := d.options.Seed; seed != nil {
		args = append(args, fmt.Sprint("--seed=", *seed))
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
