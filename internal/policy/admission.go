package policy

import (
	"cmp"
	"errors"
	"math"
	"time"
)

// NoLimit is the cap when there is none.
const NoLimit = math.MaxInt32

// Limits are what one instance admits. The zero Limits admits everyone at once.
type Limits struct {
	// MaxStreams is the cap; 0 is none.
	MaxStreams int
	Warmup     Warmup
}

// Validate says which limit is out of range.
func (l Limits) Validate() error {
	switch {
	case l.MaxStreams < 0 || l.MaxStreams >= NoLimit:
		return errors.New("max-streams must be a count of streams, or 0 for no cap")
	}
	return l.Warmup.validate(l.MaxStreams)
}

// Reason is why an arrival was refused.
type Reason string

// The reasons. Admission gives those that follow from its limits, and its owner the others.
const (
	ReasonCap      Reason = "cap"
	ReasonOutage   Reason = "outage"
	ReasonDraining Reason = "draining"
)

// Admission is the state of one instance's limits. Its times must not run backwards.
type Admission struct {
	limits Limits
	// override replaces the cap while overridden is set.
	override            int
	overridden, warming bool
	warmingSince        time.Duration
}

// NewAdmission returns that of an instance that starts now.
func NewAdmission(limits Limits, now time.Duration) Admission {
	a := Admission{limits: limits}
	if limits.Warmup.AtStart {
		a.WarmUp(now)
	}
	return a
}

// WarmUp begins the warm-up, if there is one. Call it after a drop of every stream, and when an outage for everyone ends.
func (a *Admission) WarmUp(now time.Duration) {
	a.warming, a.warmingSince = a.limits.Warmup.Streams > 0, now
}

// OverrideCap replaces the cap and any warm-up until RestoreCap.
func (a *Admission) OverrideCap(streams int) { a.override, a.overridden = min(streams, NoLimit), true }

// RestoreCap undoes OverrideCap.
func (a *Admission) RestoreCap() { a.overridden = false }

// Cap returns the cap in force.
func (a *Admission) Cap(now time.Duration) int {
	switch {
	case a.overridden:
		return a.override
	case a.warming:
		return a.limits.Warmup.limit(now-a.warmingSince, a.limits.MaxStreams)
	}
	return cmp.Or(a.limits.MaxStreams, NoLimit)
}

// Slots returns how many arrivals would be admitted now, with held slots taken, and if none then why.
func (a *Admission) Slots(held int, now time.Duration) (int, Reason) {
	free := a.Cap(now) - held
	if free <= 0 {
		return 0, ReasonCap
	}
	return free, ""
}

// Admit decides on one arrival. Unless it is refused, it holds a slot from now, and is answered at ready.
func (a *Admission) Admit(held int, now time.Duration) (ready time.Duration, refused Reason) {
	_, refused = a.Slots(held, now)
	return now, refused
}
