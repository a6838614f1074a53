package fault

import (
	"slices"
	"time"

	"stormwatch/model/observe"
)

// A fault is listed for this long after it lifts, so that a slow reader still learns of it.
const liftedMemory = 30 * time.Second

// Record is an action that hit the streams.
type Record struct {
	Number   int
	Action   observe.Action
	Affected int
	// Until is when it lifts, or did.
	From, Until time.Time
}

// record must be called before the action takes effect, so that it is dated before every loss that it causes.
func (r *Registry) record(action observe.Action) *Record {
	now := time.Now()
	// Of those that have lifted, only the latest are kept.
	excess := len(r.history) - 2*maxFaults
	r.history = slices.DeleteFunc(r.history, func(old *Record) bool {
		excess--
		return now.Sub(old.Until) > liftedMemory || (excess >= 0 && !old.Until.After(now))
	})
	r.actions++
	record := &Record{Number: r.actions, Action: action, From: now, Until: now.Add(action.Lifetime())}
	r.history = append(r.history, record)
	return record
}

// History lists the faults in force and those that lifted of late, oldest first.
func (r *Registry) History() (records []Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range r.history {
		if time.Since(record.Until) <= liftedMemory {
			records = append(records, *record)
		}
	}
	return records
}

// InForce reports whether a fault of this kind is.
func (r *Registry) InForce(kind observe.ActionKind) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.faults, func(f *fault) bool { return f.Kind == kind })
}
