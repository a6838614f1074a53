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

	"stormwatch/collectors/internal/discovery"
	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/source"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const (
	// statusRequests is how many clients are asked at once. One that takes longer than slotTime gives up
	// its slot, so that those that hang cannot keep the others waiting.
	statusRequests = 32
	slotTime       = 100 * time.Millisecond
)

// statusPoller asks applications for their JSON status. They are one source, and each is one client.
type statusPoller struct {
	*discovery.Directory
	name                  string
	versionPath, hashPath string
	extractor             *extract.Extractor
	slots                 chan struct{}
	slotTime              time.Duration
}

func (s setup) clientStatus() (source.Source, error) {
	d, err := s.directory("--client-status", s.ClientStatus, "/", s.access)
	return &statusPoller{
		Directory: d, name: s.names.Claim("client status"), slots: make(chan struct{}, statusRequests), slotTime: slotTime,
		versionPath: cmp.Or(s.VersionPath, "version"), hashPath: s.HashPath, extractor: s.extractor,
	}, err
}

// status is the latest answer of one client.
type status struct {
	// asked is zero until the first read has ended.
	asked         time.Time
	version, hash string
	// labels are its values for those of --by.
	labels map[string]string
	err    error
}

// inTurn waits for a slot, and then asks.
func (p *statusPoller) inTurn(ctx context.Context, m *discovery.Member, now func() time.Time) status {
	select {
	case p.slots <- struct{}{}:
	case <-ctx.Done():
		return status{err: ctx.Err()}
	}
	release := sync.OnceFunc(func() { <-p.slots })
	defer release()
	defer time.AfterFunc(p.slotTime, release).Stop()
	return p.ask(ctx, m, now)
}

func (p *statusPoller) ask(ctx context.Context, m *discovery.Member, now func() time.Time) status {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	s := status{asked: now()}
	document, err := fetch.Page(ctx, m.Endpoint, "application/json", fetch.ReadStatusJSON)
	if err != nil {
		s.err = err
		return s
	}
	version, hasVersion := fetch.JSONText(document.Get(p.versionPath))
	hash, hasHash := fetch.JSONText(document.Get(p.hashPath))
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
func (p *statusPoller) Run(ctx context.Context, sink source.Sink) {
	run := &statusRun{statusPoller: p, sink: sink, latest: map[string]status{}}
	sink.Observe(p.Contact(p.name, sink.Now(), observe.Contact{State: observe.ContactPending}))
	var reporting sync.WaitGroup
	reporting.Go(func() {
		source.Sleep(ctx, p.Every/2) // between two rounds of requests, when most have been answered
		p.Repeat(ctx, run.report)
	})
	p.Follow(ctx, sink, run)
	reporting.Wait()
}

type statusRun struct {
	*statusPoller
	sink source.Sink

	guard  sync.Mutex
	latest map[string]status
}

func (r *statusRun) set(m *discovery.Member, s status) {
	r.guard.Lock()
	defer r.guard.Unlock()
	s.labels = r.extractor.ClientLabels(m.Labels(), nil)
	r.latest[m.Name] = s
}

func (r *statusRun) Join(m *discovery.Member) func(context.Context) {
	r.set(m, status{})
	return func(ctx context.Context) {
		var s status
		r.Repeat(ctx, func() error {
			if errors.Is(s.err, context.DeadlineExceeded) {
				s = r.ask(ctx, m, r.sink.Now) // it would only use up a slot
			} else {
				s = r.inTurn(ctx, m, r.sink.Now)
			}
			if !source.Ended(ctx) {
				r.set(m, s)
			}
			return s.err
		})
	}
}

func (r *statusRun) Leave(m *discovery.Member) {
	r.guard.Lock()
	defer r.guard.Unlock()
	delete(r.latest, m.Name)
}

func (r *statusRun) report() error {
	r.guard.Lock()
	latest := maps.Clone(r.latest)
	r.guard.Unlock()
	now := r.sink.Now()
	census, contact := r.census(latest, now)
	r.sink.Observe(observe.Observation{At: now, Source: r.name, Census: census})
	r.sink.Observe(r.Contact(r.name, now, contact))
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
			h.Error = fetch.Explain(s.err, p.Timeout)
		case age > p.Timeout+p.Every:
			h.Error = "not read for " + observe.ToMillis(age).String()
		default:
			h.Age, answered = observe.ToMillis(age), true
		}
		census.Clients = append(census.Clients, h)
		extract.AddLabels(census, name, s.labels)
	}
	switch {
	case answered:
		return census, observe.Contact{State: observe.ContactUp}
	case waiting || len(latest) == 0:
		return census, observe.Contact{State: observe.ContactPending}
	}
	first := census.Clients[0]
	return census, p.Outcome(nil, errors.New("no client answers; "+first.ID+": "+first.Error))
}

func (p *statusPoller) Inspect(ctx context.Context) []source.Inspection {
	defer p.Close()
	members, failed := p.List(ctx)
	if len(members) == 0 {
		return failed
	}
	latest := map[string]status{}
	for i, s := range discovery.Each(members, func(m *discovery.Member) status { return p.ask(ctx, m, time.Now) }) {
		s.asked = time.Now() // however long the whole round took
		latest[members[i].Name] = s
	}
	census, contact := p.census(latest, time.Now())
	in := source.Inspection{Source: p.name, Error: contact.Error}
	if in.Error == "" {
		extract.AddClients(&in, census.Clients, "version-path", p.versionPath)
	}
	return append([]source.Inspection{in}, failed...)
}
