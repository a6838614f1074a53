package rig

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/traffic/fault"
	"stormwatch/internal/traffic/server"
	"stormwatch/model/observe"
)

// Pool is instances of the reference server in this process, on one origin and behind one address.
type Pool struct {
	config   server.Config
	balancer *balancer
	// proxy answers while no instance is up.
	proxy   *http.Server
	running sync.WaitGroup

	mu        sync.Mutex
	instances []*Instance
}

// Instance is one place in a pool. It keeps its metrics address across restarts.
type Instance struct {
	// Metrics is its own address, as a scrape does not go through a load balancer.
	Metrics string

	pool *Pool
	side *http.Server
	// server is nil while the instance is stopped.
	server atomic.Pointer[server.Server]
}

// NewPool returns a pool on a free loopback port, with no instances yet. Close it when done.
func NewPool(config server.Config, whileDown policy.WhileDown) (*Pool, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	config.Origin = server.NewOrigin(config)
	p := &Pool{config: config, balancer: &balancer{port: fault.NewPort(listener)}}
	p.proxy = &http.Server{Handler: standIn{whileDown, config.Pacing}, ReadHeaderTimeout: actionTimeout}
	if whileDown != policy.DownRefuses {
		p.balancer.standIn = p.balancer.newBackend()
		p.running.Go(func() { _ = p.proxy.Serve(p.balancer.standIn) }) // returns when the pool closes
	}
	p.running.Go(p.balancer.run)
	return p, nil
}

// Address is where clients connect.
func (p *Pool) Address() string { return p.balancer.port.Addr().String() }

// Instances lists them, oldest first.
func (p *Pool) Instances() []*Instance {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.instances)
}

// Add starts one more instance.
func (p *Pool) Add() (*Instance, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	in := &Instance{Metrics: listener.Addr().String(), pool: p}
	in.side = &http.Server{Handler: http.HandlerFunc(in.serveMetrics), ReadTimeout: actionTimeout}
	p.running.Go(func() { _ = in.side.Serve(listener) }) // returns when Remove closes it
	p.mu.Lock()
	p.instances = append(p.instances, in)
	p.mu.Unlock()
	return in, in.Start(false)
}

// ActionTarget sends each action to every instance that runs.
func (p *Pool) ActionTarget() ActionTarget {
	return ActionTarget{Name: "the reference server", Role: Server, Act: func(_ context.Context, a observe.Action) (affected int, err error) {
		if a.Kind == observe.ActionPublish {
			p.config.Origin.Publish() // once, and whether or not an instance runs
		}
		for _, in := range p.Instances() {
			switch server := in.server.Load(); {
			case server == nil:
			case a.Kind == observe.ActionPublish:
				affected += server.Streams()
			default:
				n, refused := server.Act(a)
				affected, err = affected+n, errors.Join(err, refused)
			}
		}
		return affected, err
	}}
}

// Close stops everything, and waits for it.
func (p *Pool) Close() {
	_ = p.balancer.port.Close()
	_ = p.proxy.Close()
	for _, in := range p.Instances() {
		in.Remove()
	}
	p.running.Wait()
}

func (in *Instance) serveMetrics(w http.ResponseWriter, r *http.Request) {
	server := in.server.Load()
	if server == nil {
		panic(http.ErrAbortHandler) // a process that is not running gives no answer
	}
	server.Metrics().ServeHTTP(w, r)
}

// Start runs a stopped instance. After a restart it begins with the warm-up, if there is one.
func (in *Instance) Start(restart bool) error {
	config := in.pool.config
	config.Warmup.AtStart = config.Warmup.AtStart || (restart && config.Warmup.Streams > 0)
	server, err := server.New(config)
	if err != nil {
		return err
	}
	in.server.Store(server)
	backend := in.pool.balancer.open()
	in.pool.running.Go(func() { _ = server.Serve(context.Background(), backend) }) // a backend fails only by closing
	return nil
}

// Streams returns how many are open.
func (in *Instance) Streams() int {
	if server := in.server.Load(); server != nil {
		return server.Streams()
	}
	return 0
}

// Stop drains the instance over a window. With none, or when ctx ends, it stops as a crash would.
func (in *Instance) Stop(ctx context.Context, drain time.Duration) {
	server := in.server.Load()
	if server == nil {
		return
	}
	if drain > 0 {
		defer context.AfterFunc(ctx, server.Close)()
		server.Drain(drain)
	}
	server.Close()
	in.server.Store(nil)
}

// Remove stops the instance at once and takes it out of the pool.
func (in *Instance) Remove() {
	in.Stop(context.Background(), 0)
	_ = in.side.Close()
	p := in.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.instances = slices.DeleteFunc(p.instances, func(other *Instance) bool { return other == in })
}
