// Package fault keeps the open streams of a server or tap, caps them, and does to them what an action asks.
// Every fault has a lifetime and lifts itself.
package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

// Registry is safe for concurrent use.
type Registry struct {
	began time.Time

	mu        sync.Mutex
	admission policy.Admission
	// streams hold a slot each. opened counts those that have been answered.
	streams  map[*Stream]struct{}
	opened   int
	faults   []*fault
	port     *Port
	server   *http.Server
	draining bool
	// history holds the latest of so many actions.
	history []*Record
	actions int

	// handlers counts streams until they are released, which is later than they lose their slot.
	handlers sync.WaitGroup
	stopping context.Context
	stop     context.CancelFunc
}

// NewRegistry returns a registry with no streams and no faults.
func NewRegistry(limits policy.Limits) *Registry {
	r := &Registry{began: time.Now(), admission: policy.NewAdmission(limits, 0), streams: map[*Stream]struct{}{}}
	r.stopping, r.stop = context.WithCancel(context.Background())
	return r
}

// now is the admission's clock.
func (r *Registry) now() time.Duration { return time.Since(r.began) }

// Arrival is who asks for a stream.
type Arrival struct {
	// Client is empty when the client cannot be told from others.
	Client, Cohort string
	// Uncapped takes a slot even when there is none.
	Uncapped bool
}

// Refusal is the answer to an arrival that gets no stream.
type Refusal struct {
	Reason policy.Reason
	// Status and RetryAfter are an outage's. An outage with no status resets the connection.
	Status     int
	RetryAfter time.Duration
	// Takes is how long the refusal waits for the worker before it is sent.
	Takes time.Duration
}

// Admit checks the cap and takes a slot in one step, so that no burst can exceed it. The caller must
// release the stream.
func (r *Registry) Admit(request *http.Request, arrival Arrival) (*Stream, *Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if refusal := r.unavailableTo(arrival); refusal != nil {
		return nil, refusal
	}
	held := len(r.streams)
	if arrival.Uncapped {
		held = -1 // under any cap
	}
	now := r.now()
	ready, reason := r.admission.Admit(held, now)
	if reason != "" {
		return nil, &Refusal{Reason: reason, Takes: ready - now}
	}
	s := &Stream{registry: r, arrival: arrival, ready: ready, socket: socketOf(request)}
	s.ctx, s.cancel = context.WithCancel(request.Context())
	r.streams[s] = struct{}{}
	r.handlers.Add(1)
	return s, nil
}

// Slots returns how many more streams would be admitted now, or else how this arrival would be refused.
func (r *Registry) Slots(arrival Arrival) (int, *Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if refusal := r.unavailableTo(arrival); refusal != nil {
		return 0, refusal
	}
	free, reason := r.admission.Slots(len(r.streams), r.now())
	if reason != "" {
		return 0, &Refusal{Reason: reason}
	}
	return free, nil
}

func (r *Registry) unavailableTo(arrival Arrival) *Refusal {
	if r.draining {
		return &Refusal{Reason: policy.ReasonDraining}
	}
	return r.outageFor(arrival)
}

// Load returns the open streams and the cap in force, read at the same instant.
func (r *Registry) Load() (open, limit int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.opened, r.admission.Cap(r.now())
}

// Act carries out a valid action and returns how many open streams it hit.
func (r *Registry) Act(action observe.Action) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch action.Kind {
	case observe.ActionDrop:
		record := r.record(action)
		record.Affected = r.drop(action)
		return record.Affected, nil
	case observe.ActionHeal:
		return r.heal(), nil
	case observe.ActionOutage:
		return r.impose(action, outage{})
	case observe.ActionBlackhole:
		return r.impose(action, blackhole{})
	case observe.ActionIdleTimeout:
		return r.impose(action, idleTimeout{})
	case observe.ActionAcceptClose:
		return r.impose(action, acceptClose{})
	case observe.ActionCap:
		return r.impose(action, capChange{})
	case observe.ActionDrain:
		return r.impose(action, drain{})
	default:
		return 0, fmt.Errorf("%w here: %s", observe.ErrUnsupported, action.Kind)
	}
}

// choose splits the open streams of the action's cohort at random into exactly its share and the rest.
func (r *Registry) choose(action observe.Action) (hit, spared []*Stream) {
	streams := make([]*Stream, 0, r.opened)
	for s := range r.streams {
		if s.open && inCohort(action, s.arrival) {
			streams = append(streams, s)
		}
	}
	rand.Shuffle(len(streams), func(i, j int) { streams[i], streams[j] = streams[j], streams[i] })
	n := action.Share().Of(len(streams))
	return slices.Clip(streams[:n]), streams[n:]
}

func inCohort(action observe.Action, arrival Arrival) bool {
	return action.Cohort == "" || action.Cohort == arrival.Cohort
}
