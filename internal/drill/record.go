package drill

import (
	"context"
	"sync"

	"stormwatch/internal/judge/verdict"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// record gathers a run's evidence for the goroutines that share it.
type record struct {
	mu       sync.Mutex
	evidence *verdict.Evidence
	guard    *verdict.Guard
	// end is set while abort_if is in force.
	end context.CancelCauseFunc
	// changed is closed when a snapshot takes the place of newest.
	newest  *view.Snapshot
	changed chan struct{}
}

func newRecord(abortIf *verdict.Condition) *record {
	return &record{evidence: verdict.NewEvidence(), guard: verdict.NewGuard(abortIf), changed: make(chan struct{})}
}

// with runs a function on the evidence as it stands.
func (r *record) with(use func(*verdict.Evidence)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(r.evidence)
}

// begin marks the first step, from which on abort_if may call end.
func (r *record) begin(end context.CancelCauseFunc) {
	r.with(func(e *verdict.Evidence) {
		e.Begin()
		r.end = end
	})
}

// latest returns the newest snapshot, or nil, and a channel that closes when there is a newer one.
func (r *record) latest() (*view.Snapshot, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.newest, r.changed
}

func (r *record) observe(o observe.Observation) { r.with(func(e *verdict.Evidence) { e.Observe(o) }) }

func (r *record) snapshot(s *view.Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.evidence.Add(s); r.end != nil {
		if row := r.guard.Check(r.evidence); row != nil {
			r.end(abort{*row})
		}
	}
	close(r.changed)
	r.newest, r.changed = s, make(chan struct{})
}
