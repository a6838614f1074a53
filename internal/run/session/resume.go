package session

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"stormwatch/collectors"
	"stormwatch/model/observe"
)

// rejoinWithin is how long the servers of an earlier watch have to be listed again, as by DNS.
const rejoinWithin = 10 * time.Second

// resumer is a collector whose past is that of an earlier watch.
type resumer struct {
	past func(context.Context) iter.Seq[observe.Observation]

	mu    sync.Mutex
	began time.Time
	// absent has the sources of the past that this run has not heard of.
	absent map[string]bool
}

func (r *resumer) Recall(ctx context.Context, _ time.Time) iter.Seq[observe.Observation] {
	return func(yield func(observe.Observation) bool) {
		for o := range r.past(ctx) {
			if o.At.Before(r.began) && !yield(o) {
				return
			}
		}
	}
}

// note takes every observation of the run, the past first.
func (r *resumer) note(o observe.Observation) {
	if o.Contact == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if o.At.Before(r.began) && o.Contact.State != observe.ContactRemoved {
		r.absent[o.Source] = true
	} else {
		delete(r.absent, o.Source)
	}
}

// Run removes the servers that left while no watch was running.
func (r *resumer) Run(ctx context.Context, sink collectors.Sink) {
	select {
	case <-ctx.Done():
		return
	case <-time.After(rejoinWithin):
	}
	r.mu.Lock()
	absent := slices.Sorted(maps.Keys(r.absent))
	r.mu.Unlock()
	for _, name := range absent {
		sink.Observe(observe.Observation{At: sink.Now(), Source: name, Contact: &observe.Contact{State: observe.ContactRemoved}})
	}
}
