package collectors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
)

// statusRequests is how many clients are asked at once.
const statusRequests = 32

// statusPoller asks applications for their JSON status. They are one source, and each is one client.
type statusPoller struct {
	*directory
	name                  string
	versionPath, hashPath string
	slots                 chan struct{}
}

func (s setup) clientStatus() (source, error) {
	d, err := s.directory("--client-status", s.ClientStatus, "/", s.access)
	return &statusPoller{
		directory: d, name: s.names.claim("client status"), slots: make(chan struct{}, statusRequests),
		versionPath: cmp.Or(s.VersionPath, "version"), hashPath: s.HashPath,
	}, err
}

// status is the latest answer of one client.
type status struct {
	// asked is zero until the first read has ended.
	asked         time.Time
	version, hash string
	err           error
}

func (p *statusPoller) ask(ctx context.Context, m *member, now func() time.Time) status {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return status{err: ctx.Err()}
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	s := status{asked: now()}
	document, err := fetch(ctx, m.endpoint, "application/json", readStatusJSON)
	if err != nil {
		s.err = err
		return s
	}
	version, hasVersion := jsonText(document.Get(p.versionPath))
	hash, hasHash := jsonText(document.Get(p.hashPath))
	switch {
	case !hasVersion:
		s.err = fmt.Errorf("its status has no version at %s: see --version-path", p.versionPath)
	case p.hashPath != "" && !hasHash:
		s.err = fmt.Errorf("its status has no hash at %s: see --hash-path", p.hashPath)
	default:
		// Cloned, or they would keep the whole answer alive.
		s.version, s.hash = strings.Clone(model.Plain(version)), strings.Clone(model.Plain(hash))
	}
	return s
}

// Run asks each client on a schedule of its own, so that one that hangs holds up no other, and reports on
// all of them once an interval.
func (p *statusPoller) Run(ctx context.Context, sink Sink) {
	run := &statusRun{statusPoller: p, sink: sink, latest: map[string]status{}}
	sink.Observe(p.contact(p.name, sink.Now(), observe.Contact{State: observe.ContactPending}))
	var reporting sync.WaitGroup
	reporting.Go(func() {
		sleep(ctx, p.every/2) // between two rounds of requests, when most have been answered
		p.repeat(ctx, run.report)
	})
	p.follow(ctx, sink, run)
	reporting.Wait()
}

type statusRun struct {
	*statusPoller
	sink Sink

	guard  sync.Mutex
	latest map[string]status
}

func (r *statusRun) set(m *member, s status) {
	r.guard.Lock()
	defer r.guard.Unlock()
	r.latest[m.name] = s
}

func (r *statusRun) join(m *member) func(context.Context) {
	r.set(m, status{})
	return func(ctx context.Context) {
		r.repeat(ctx, func() error {
			s := r.ask(ctx, m, r.sink.Now)
			if !ended(ctx) {
				r.set(m, s)
			}
			return s.err
		})
	}
}

func (r *statusRun) leave(m *member) {
	r.guard.Lock()
	defer r.guard.Unlock()
	delete(r.latest, m.name)
}

func (r *statusRun) report() error {
	r.guard.Lock()
	latest := maps.Clone(r.latest)
	r.guard.Unlock()
	now := r.sink.Now()
	census, contact := r.census(latest, now)
	r.sink.Observe(observe.Observation{At: now, Source: r.name, Census: census})
	r.sink.Observe(r.contact(r.name, now, contact))
	return nil
}

// census sums up the latest answers. The source is down when every client has been asked and none answers.
func (p *statusPoller) census(latest map[string]status, now time.Time) (*observe.Census, observe.Contact) {
	census := &observe.Census{Clients: make([]observe.Holding, 0, len(latest))}
	var answered, waiting bool
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		s := latest[name]
		h := observe.Holding{ID: name, Version: s.version, Hash: s.hash}
		switch age := now.Sub(s.asked); {
		case s.asked.IsZero():
			h.Error, waiting = "not read yet", true
		case s.err != nil:
			h.Error = explain(s.err, p.timeout)
		case age > p.timeout+p.every:
			h.Error = "not read for " + observe.ToMillis(age).String()
		default:
			h.Age, answered = observe.ToMillis(age), true
		}
		census.Clients = append(census.Clients, h)
	}
	switch {
	case answered:
		return census, observe.Contact{State: observe.ContactUp}
	case waiting || len(latest) == 0:
		return census, observe.Contact{State: observe.ContactPending}
	}
	first := census.Clients[0]
	return census, p.outcome(nil, errors.New("no client answers; "+first.ID+": "+first.Error))
}
