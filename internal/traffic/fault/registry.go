// Package fault keeps the open streams of a server or tap, caps them, and does to them what an action asks.
// Every fault has a lifetime and lifts itself.
package fault

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"stormwatch/model/observe"
)

// NoLimit is the cap when there is none.
const NoLimit = math.MaxInt32

// Options are what an owner adds to the faults. Both functions are called with the registry locked.
type Options struct {
	// Limit returns the cap while no action overrides it. Nil means none.
	Limit func() int
	// Emptied is called after a drop of every stream, and when an outage for everyone ends.
	Emptied func()
}

// Registry is safe for concurrent use.
type Registry struct {
	options Options

	mu sync.Mutex
	// streams hold a slot each. opened counts those that have been answered.
	streams  map[*Stream]struct{}
	opened   int
	faults   []*fault
	port     *Port
	server   *http.Server
	draining bool

	// handlers counts streams until they are released, which is later than they lose their slot.
	handlers sync.WaitGroup
	stopping context.Context
	stop     context.CancelFunc
}

// NewRegistry returns a registry with no streams and no faults.
func NewRegistry(options Options) *Registry {
	if options.Limit == nil {
		options.Limit = func() int { return NoLimit }
	}
	if options.Emptied == nil {
		options.Emptied = func() {}
	}
	r := &Registry{options: options, streams: map[*Stream]struct{}{}}
	r.stopping, r.stop = context.WithCancel(context.Background())
	return r
}

// Arrival is who asks for a stream.
type Arrival struct {
	// Client is empty when the client cannot be told from others.
	Client, Cohort string
	// Uncapped takes a slot even when there is none.
	Uncapped bool
}

// Reason is why an arrival was refused.
type Reason string

// The reasons.
const (
	ReasonCap      Reason = "cap"
	ReasonOutage   Reason = "outage"
	ReasonDraining Reason = "draining"
)

// Refusal is the answer to an arrival that gets no stream.
type Refusal struct {
	Reason Reason
	// Status and RetryAfter are an outage's. An outage with no status resets the connection.
	Status     int
	RetryAfter time.Duration
}

// Admit checks the cap and takes a slot in one step, so that no burst can exceed it. The caller must
// release the stream.
func (r *Registry) Admit(request *http.Request, arrival Arrival) (*Stream, *Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, refusal := r.slots(arrival); refusal != nil {
		return nil, refusal
	}
	s := &Stream{registry: r, arrival: arrival, socket: socketOf(request)}
	s.ctx, s.cancel = context.WithCancel(request.Context())
	r.streams[s] = struct{}{}
	r.handlers.Add(1)
	return s, nil
}

// Slots returns how many more streams would be admitted now, or else how this arrival would be refused.
func (r *Registry) Slots(arrival Arrival) (int, *Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.slots(arrival)
}

func (r *Registry) slots(arrival Arrival) (int, *Refusal) {
	if r.draining {
		return 0, &Refusal{Reason: ReasonDraining}
	}
	if refusal := r.outageFor(arrival); refusal != nil {
		return 0, refusal
	}
	free := r.limit() - len(r.streams)
	if free <= 0 && !arrival.Uncapped {
		return 0, &Refusal{Reason: ReasonCap}
	}
	return max(free, 0), nil
}

// Load returns the open streams and the cap in force, read at the same instant.
func (r *Registry) Load() (open, limit int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.opened, r.limit()
}

// Act carries out a valid action and returns how many open streams it hit.
func (r *Registry) Act(action observe.Action) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch action.Kind {
	case observe.ActionDrop:
		return r.drop(action), nil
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
