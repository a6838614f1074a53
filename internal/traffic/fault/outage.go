package fault

import (
	"slices"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

// outage cuts streams and refuses new ones. For everyone and with no status, it closes the port.
type outage struct{ noEffect }

func (outage) begin(f *fault, streams []*Stream) int {
	// The port goes first, or the quickest clients would find it open.
	f.registry.syncPort()
	if f.total() {
		// Requests that are not answered yet would otherwise open in the middle of the outage.
		for s := range f.registry.streams {
			s.cut(f.Mode)
		}
	}
	cutAll(streams, f.Mode)
	return len(streams)
}

func (outage) end(f *fault) {
	if f.total() {
		f.registry.admission.WarmUp(f.registry.now())
	}
	f.registry.syncPort()
}

// outageFor returns the refusal of the newest outage that covers the arrival, if any does.
func (r *Registry) outageFor(arrival Arrival) *Refusal {
	for _, f := range slices.Backward(r.faults) {
		if f.Kind == observe.ActionOutage && f.covers(arrival) {
			return &Refusal{Reason: policy.ReasonOutage, Status: f.Status, RetryAfter: time.Duration(f.RetryAfter)}
		}
	}
	return nil
}

// Down reports whether an outage has closed the port.
func (r *Registry) Down() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.socketOutage()
}

func (r *Registry) socketOutage() bool {
	return slices.ContainsFunc(r.faults, func(f *fault) bool {
		return f.Kind == observe.ActionOutage && f.Status == 0 && f.total()
	})
}
