package discovery

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

const maxRefresh = 5 * time.Second

// Directory is the endpoints that the addresses of one flag stand for. One that is listed twice is read
// once, or its streams would count double.
type Directory struct {
	source.Schedule
	Addresses   []*Address
	defaultPath string
	names       *source.Names

	mu      sync.Mutex
	members map[string]*Member
}

// Member is an endpoint that at least one address lists.
type Member struct {
	target
	Name     string
	listedBy []*Address
	// stop ends the reading of it, and waits.
	stop func()
	// current has its labels, which may change while it is read.
	current atomic.Pointer[series.Labels]
}

// Labels returns those that a file of targets gives the member.
func (m *Member) Labels() series.Labels {
	if l := m.current.Load(); l != nil {
		return *l
	}
	return nil
}

// listener is told of the members of a directory.
type listener interface {
	// Join announces a member, and returns the work of reading it.
	Join(*Member) func(context.Context)
	Leave(*Member)
}

// NewDirectory reads the addresses that were given to flag.
func NewDirectory(flag string, texts []string, defaultPath string, a fetch.Access, every time.Duration, taken *source.Names) (*Directory, error) {
	d := &Directory{Schedule: source.ScheduleOf(every), defaultPath: defaultPath, names: taken, members: map[string]*Member{}}
	for _, text := range texts {
		parsed, err := ParseAddress(text, defaultPath, a)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		d.Addresses = append(d.Addresses, parsed)
		if parsed.By == "" {
			d.register(parsed, parsed.target) // here, so that names do not depend on which collector runs first
		}
	}
	return d, nil
}

func (d *Directory) register(by *Address, e target) *Member {
	m := d.members[e.URL.String()]
	if m == nil {
		name := e.URL.Host
		if e.URL.Path != d.defaultPath {
			name += e.URL.Path
		}
		m = &Member{target: e, Name: d.names.Claim(name)}
		d.members[e.URL.String()] = m
	}
	if by.By == "file" {
		m.current.Store(&e.labels)
	}
	if !slices.Contains(m.listedBy, by) {
		m.listedBy = append(m.listedBy, by)
	}
	return m
}

// Narrow leaves out the targets of files whose labels do not pass scope.
func (d *Directory) Narrow(scope series.Matchers) {
	for _, a := range d.Addresses {
		a.scope = scope
	}
}

// Follow reads every member, as they come and go, until ctx ends.
func (d *Directory) Follow(ctx context.Context, sink source.Sink, r listener) {
	var group sync.WaitGroup
	var plain []*Member
	var watches []func()
	for _, a := range d.Addresses {
		if a.By == "" {
			plain = append(plain, d.register(a, a.target))
			continue
		}
		// Until it has answered, the address stands in for its members, so that no sum passes for whole.
		name := d.names.Claim(a.String())
		sink.Observe(d.refresh().Contact(name, sink.Now(), observe.Contact{State: observe.ContactPending}))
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
	d.Close()
}

// Close drops the idle connections.
func (d *Directory) Close() {
	for _, a := range d.Addresses {
		a.Client.CloseIdleConnections()
	}
}

// start announces all new members before it reads any.
func start(ctx context.Context, r listener, members []*Member) {
	var runs []func()
	for _, m := range members {
		if m.stop != nil {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		run, done := r.Join(m), make(chan struct{})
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

func (d *Directory) refresh() source.Schedule { return source.ScheduleOf(min(5*d.Every, maxRefresh)) }

// watch keeps an address's members up to date. While it cannot be looked up, the last ones stay, and the
// address shows as a source that is down.
func (d *Directory) watch(ctx context.Context, sink source.Sink, r listener, a *Address, name string) {
	refresh, shown := d.refresh(), true
	refresh.Repeat(ctx, func() error {
		limited, cancel := context.WithTimeout(ctx, refresh.Timeout)
		defer cancel()
		endpoints, err := a.discover(limited)
		if source.Ended(ctx) {
			return nil
		}
		if err == nil {
			d.relist(ctx, r, a, endpoints)
			if len(endpoints) == 0 {
				err = a.errEmpty()
			}
		}
		if err != nil {
			sink.Observe(refresh.Contact(name, sink.Now(), refresh.Outcome(nil, err)))
		} else if shown {
			sink.Observe(refresh.Contact(name, sink.Now(), observe.Contact{State: observe.ContactRemoved}))
		}
		shown = err != nil
		return nil
	})
}

func (d *Directory) relist(ctx context.Context, r listener, by *Address, endpoints []target) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range d.members {
		m.listedBy = slices.DeleteFunc(m.listedBy, func(a *Address) bool { return a == by })
	}
	listed := make([]*Member, len(endpoints))
	for i, e := range endpoints {
		listed[i] = d.register(by, e)
	}
	start(ctx, r, listed)
	for key, m := range d.members {
		if len(m.listedBy) == 0 {
			m.stop()
			r.Leave(m)
			d.names.Release(m.Name)
			delete(d.members, key)
		}
	}
}
