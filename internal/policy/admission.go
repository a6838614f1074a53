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
	// AcceptRate is the streams admitted a second, from a bucket. 0 is no limit.
	AcceptRate float64
	// AcceptBurst is what the bucket holds. With 0 that is a tenth of the rate, and at least 1.
	AcceptBurst int
	// HandshakeTime is what each admission takes of one worker, in order of arrival, even if the client has left.
	HandshakeTime time.Duration
	// RefusalTime is what each refusal takes of the same worker. With 0, a refusal is free and waits for nobody.
	RefusalTime time.Duration
}

// Validate says which limit is out of range.
func (l Limits) Validate() error {
	switch {
	case l.MaxStreams < 0 || l.MaxStreams >= NoLimit:
		return errors.New("max-streams must be a count of streams, or 0 for no cap")
	case !(l.AcceptRate >= 0 && l.AcceptRate < NoLimit):
		return errors.New("accept-rate must be a number of streams a second, or 0 for no limit")
	case l.AcceptBurst < 0 || l.AcceptBurst >= NoLimit || (l.AcceptBurst > 0 && l.AcceptRate == 0):
		return errors.New("accept-burst must be a count of streams, and needs accept-rate")
	case l.HandshakeTime < 0 || l.HandshakeTime > time.Minute:
		return errors.New("handshake-time must be 0s to 1m")
	case l.RefusalTime < 0 || l.RefusalTime > time.Minute:
		return errors.New("refusal-time must be 0s to 1m")
	}
	return l.Warmup.validate(l.MaxStreams)
}

func (l Limits) bucket() float64 { return cmp.Or(float64(l.AcceptBurst), max(l.AcceptRate/10, 1)) }

// Reason is why an arrival was refused.
type Reason string

// The reasons. Admission gives those that follow from its limits, and its owner the others.
const (
	ReasonCap      Reason = "cap"
	ReasonRate     Reason = "rate"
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
	// tokens is what the bucket held at countedAt.
	tokens    float64
	countedAt time.Duration
	// workerFreeAt is when the worker has done all that has arrived so far.
	workerFreeAt time.Duration
}

// NewAdmission returns that of an instance that starts now.
func NewAdmission(limits Limits, now time.Duration) Admission {
	a := Admission{limits: limits, tokens: limits.bucket(), countedAt: now}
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
	if a.limits.AcceptRate > 0 {
		if free = min(free, int(a.tokensAt(now))); free == 0 {
			return 0, ReasonRate
		}
	}
	return free, ""
}

func (a *Admission) tokensAt(now time.Duration) float64 {
	const rounding = 1e-9 // or an arrival exactly on time could find 0.999… of a token
	return min(a.tokens+(now-a.countedAt).Seconds()*a.limits.AcceptRate+rounding, a.limits.bucket())
}

// Admit decides on one arrival, which is answered at ready. Unless it is refused, it holds a slot from now.
func (a *Admission) Admit(held int, now time.Duration) (ready time.Duration, refused Reason) {
	if _, refused = a.Slots(held, now); refused != "" {
		if a.limits.RefusalTime == 0 {
			return now, refused
		}
		return a.work(a.limits.RefusalTime, now), refused
	}
	if a.limits.AcceptRate > 0 {
		a.tokens, a.countedAt = a.tokensAt(now)-1, now
	}
	return a.work(a.limits.HandshakeTime, now), ""
}

// work queues a job for the worker, and returns when it will be done.
func (a *Admission) work(takes, now time.Duration) time.Duration {
	a.workerFreeAt = max(a.workerFreeAt, now) + takes
	return a.workerFreeAt
}
