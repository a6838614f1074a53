package fault

import (
	"errors"
	"hash/maphash"
	"slices"
	"time"

	"stormwatch/model/observe"
)

const (
	maxFaults = 100
	// maxDecided bounds what a fault on a share remembers under endless new ids.
	maxDecided = 100_000
)

var seed = maphash.MakeSeed()

// effect is what one kind of fault does. Its methods are called with the registry locked.
type effect interface {
	// begin gets the fault's share of the open streams and returns how many it hit.
	begin(f *fault, streams []*Stream) int
	// opened gets each stream that the fault covers and that opens during its lifetime.
	opened(f *fault, s *Stream)
	end(f *fault)
}

// noEffect is the effect that does nothing, for kinds to build on.
type noEffect struct{}

func (noEffect) begin(*fault, []*Stream) int { return 0 }
func (noEffect) opened(*fault, *Stream)      {}
func (noEffect) end(*fault)                  {}

// fault is an action in force.
type fault struct {
	observe.Action
	registry *Registry
	effect   effect
	record   *Record
	expiry   *time.Timer
	lifted   chan struct{}

	// decided keeps a fault on a share with the same clients however often they come back. Its keys
	// are hashes, because an id can be as long as a header.
	decided map[uint64]bool
	// newcomers counts the arrivals that were not in decided.
	newcomers int
}

func (r *Registry) impose(action observe.Action, effect effect) (int, error) {
	switch {
	case r.stopping.Err() != nil:
		return 0, errors.New("the server has stopped")
	case len(r.faults) >= maxFaults:
		return 0, errors.New("100 faults are in force already: heal first")
	}
	f := &fault{Action: action, registry: r, effect: effect, record: r.record(action), lifted: make(chan struct{}), decided: map[uint64]bool{}}
	hit, spared := r.choose(action)
	if action.Share() < 1 {
		for _, s := range spared {
			f.decide(s.arrival.Client, false)
		}
		for _, s := range hit {
			f.decide(s.arrival.Client, true)
		}
	}
	r.faults = append(r.faults, f)
	f.expiry = f.after(action.Lifetime(), f.lift)
	f.record.Affected = effect.begin(f, hit)
	return f.record.Affected, nil
}

// after calls do with the registry locked, unless the fault has lifted by then.
func (f *fault) after(wait time.Duration, do func()) *time.Timer {
	return time.AfterFunc(wait, func() {
		f.registry.mu.Lock()
		defer f.registry.mu.Unlock()
		if !f.over() {
			do()
		}
	})
}

func (f *fault) over() bool {
	select {
	case <-f.lifted:
		return true
	default:
		return false
	}
}

func (f *fault) lift() {
	f.expiry.Stop()
	close(f.lifted)
	f.decided, f.record.Until = nil, time.Now()
	f.registry.faults = slices.DeleteFunc(f.registry.faults, func(other *fault) bool { return other == f })
	f.effect.end(f)
}

// heal lifts every fault and returns how many streams that frees from a blackhole.
func (r *Registry) heal() int {
	freed := 0
	for s := range r.streams {
		if s.Held() {
			freed++
		}
	}
	for _, f := range slices.Clone(r.faults) {
		f.lift()
	}
	return freed
}

func (f *fault) total() bool { return f.Cohort == "" && f.Share() == 1 }

// covers reports whether the fault applies to an arrival. Of those it has not met, it takes exactly its share.
func (f *fault) covers(arrival Arrival) bool {
	if !inCohort(f.Action, arrival) {
		return false
	}
	if f.Share() == 1 {
		return true
	}
	hit, met := f.decided[maphash.String(seed, arrival.Client)]
	if !met {
		f.newcomers++
		hit = f.Share().Of(f.newcomers) > f.Share().Of(f.newcomers-1)
		f.decide(arrival.Client, hit)
	}
	return hit
}

func (f *fault) decide(client string, hit bool) {
	if client != "" && len(f.decided) < maxDecided {
		f.decided[maphash.String(seed, client)] = hit
	}
}
