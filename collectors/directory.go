package collectors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"stormwatch/model/observe"
)

const maxRefresh = 5 * time.Second

var errNoTargets = errors.New("lists no targets")

// names keeps the names of sources apart.
type names struct {
	mu    sync.Mutex
	taken map[string]bool
}

func (n *names) claim(wish string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	name := wish
	for i := 2; n.taken[name]; i++ {
		name = fmt.Sprintf("%s #%d", wish, i)
	}
	if n.taken == nil {
		n.taken = map[string]bool{}
	}
	n.taken[name] = true
	return name
}

func (n *names) release(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.taken, name)
}

// directory is the endpoints that the addresses of one flag stand for. One that is listed twice is read
// once, or its streams would count double.
type directory struct {
	schedule
	addresses   []*address
	defaultPath string
	names       *names

	mu      sync.Mutex
	members map[string]*member
}

// member is an endpoint that at least one address lists.
type member struct {
	endpoint
	name     string
	listedBy []*address
	// stop ends the reading of it, and waits.
	stop func()
}

// roll is told of the members of a directory.
type roll interface {
	// join announces a member, and returns the work of reading it.
	join(*member) func(context.Context)
	leave(*member)
}

func (s setup) directory(flag string, texts []string, defaultPath string, a access) (*directory, error) {
	d := &directory{schedule: s.direct(), defaultPath: defaultPath, names: s.names, members: map[string]*member{}}
	for _, text := range texts {
		parsed, err := parseAddress(text, defaultPath, a)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		d.addresses = append(d.addresses, parsed)
		if parsed.by == "" {
			d.enrol(parsed, parsed.endpoint) // here, so that names do not depend on which collector runs first
		}
	}
	return d, nil
}

func (s setup) direct() schedule {
	if s.Interval == 0 {
		return scheduleOf(directInterval)
	}
	return scheduleOf(s.Interval)
}

func (d *directory) enrol(by *address, e endpoint) *member {
	m := d.members[e.url.String()]
	if m == nil {
		name := e.url.Host
		if e.url.Path != d.defaultPath {
			name += e.url.Path
		}
		m = &member{endpoint: e, name: d.names.claim(name)}
		d.members[e.url.String()] = m
	}
	if !slices.Contains(m.listedBy, by) {
		m.listedBy = append(m.listedBy, by)
	}
	return m
}

// follow reads every member, as they come and go, until ctx ends.
func (d *directory) follow(ctx context.Context, sink Sink, r roll) {
	var group sync.WaitGroup
	var plain []*member
	var watches []func()
	for _, a := range d.addresses {
		if a.by == "" {
			plain = append(plain, d.enrol(a, a.endpoint))
			continue
		}
		// Until it has answered, the address stands in for its members, so that no sum passes for whole.
		name := d.names.claim(a.String())
		sink.Observe(d.refresh().contact(name, sink.Now(), observe.Contact{State: observe.ContactPending}))
		watches = append(watches, func() { d.watch(ctx, sink, r, a, name) })
	}
	start(ctx, r, plain)
	for _, watch := range watches {
		group.Go(watch)
	}
	<-ctx.Done()
	group.Wait()
	for _, m := range d.members {
		m.stop()
	}
	d.close()
}

func (d *directory) close() {
	for _, a := range d.addresses {
		a.client.CloseIdleConnections()
	}
}

// start announces all new members before it reads any.
func start(ctx context.Context, r roll, members []*member) {
	var runs []func()
	for _, m := range members {
		if m.stop != nil {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		run, done := r.join(m), make(chan struct{})
		m.stop = func() {
			cancel()
			<-done
		}
		runs = append(runs, func() {
			defer close(done)
			run(ctx)
		})
	}
	for _, run := range runs {
		go run()
	}
}

func (d *directory) refresh() schedule { return scheduleOf(min(5*d.every, maxRefresh)) }

// watch keeps an address's members up to date. While it cannot be looked up, the last ones stay, and the
// address shows as a source that is down.
func (d *directory) watch(ctx context.Context, sink Sink, r roll, a *address, name string) {
	refresh, shown := d.refresh(), true
	refresh.repeat(ctx, func() error {
		limited, cancel := context.WithTimeout(ctx, refresh.timeout)
		defer cancel()
		endpoints, err := a.discover(limited)
		if ended(ctx) {
			return nil
		}
		if err == nil {
			d.relist(ctx, r, a, endpoints)
			if len(endpoints) == 0 {
				err = errNoTargets
			}
		}
		if err != nil {
			sink.Observe(refresh.contact(name, sink.Now(), refresh.outcome(nil, err)))
		} else if shown {
			sink.Observe(refresh.contact(name, sink.Now(), observe.Contact{State: observe.ContactRemoved}))
		}
		shown = err != nil
		return nil
	})
}

func (d *directory) relist(ctx context.Context, r roll, by *address, endpoints []endpoint) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.members {
		m.listedBy = slices.DeleteFunc(m.listedBy, func(a *address) bool { return a == by })
	}
	listed := make([]*member, len(endpoints))
	for i, e := range endpoints {
		listed[i] = d.enrol(by, e)
	}
	start(ctx, r, listed)
	for key, m := range d.members {
		if len(m.listedBy) == 0 {
			m.stop()
			r.leave(m)
			d.names.release(m.name)
			delete(d.members, key)
		}
	}
}
