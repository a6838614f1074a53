package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

// fault is an action in force.
type fault struct {
	observe.Action
	// published is the time of the last publish before it began.
	began, until, published time.Duration
	// covered keeps a fault on a share with the same clients, however often they come back.
	covered []bool
	// draining lists the clients that a drain is to close.
	draining []int
}

func (f *fault) total() bool { return f.Cohort == "" && f.Share() == 1 }

func (f *fault) closesPort() bool {
	return f.Kind == observe.ActionOutage && f.Status == 0 && f.total()
}

// refusal is an outage's answer.
func (f *fault) refusal(withCursor bool) refusal {
	if f.Status == 0 {
		return connectionReset
	}
	return refusal{outcome: protocol.OutcomeOf(f.Status, withCursor), status: f.Status, retryAfter: policy.WholeSeconds(time.Duration(f.RetryAfter))}
}

// faultOn returns the newest fault of a kind that applies to a client on an instance, or nil.
func (w *World) faultOn(i int, in *Instance, kind observe.ActionKind) *fault {
	for _, f := range slices.Backward(in.faults) {
		if f.Kind == kind && (f.covered == nil || f.covered[i]) {
			return f
		}
	}
	return nil
}

// Takes reports whether a world can carry out a kind of action.
func Takes(kind observe.ActionKind) bool {
	return slices.Contains([]observe.ActionKind{
		observe.ActionDrop, observe.ActionPublish, observe.ActionOutage, observe.ActionBlackhole, observe.ActionIdleTimeout,
		observe.ActionAcceptClose, observe.ActionCap, observe.ActionDrain, observe.ActionProfile, observe.ActionHeal,
	}, kind)
}

// Act carries out a valid action, and returns how many it hit.
func (w *World) Act(a observe.Action) (affected int, err error) {
	switch {
	case !Takes(a.Kind):
		return 0, fmt.Errorf("%w in a simulation: %s", observe.ErrUnsupported, a.Kind)
	case a.Kind == observe.ActionProfile:
		return w.switchProfile(a)
	case a.Kind == observe.ActionPublish:
		w.publish()
		return w.totals.Streams, nil
	case a.Kind == observe.ActionHeal:
		return w.liftFaults(func(*fault) bool { return true }), nil
	case a.Kind == observe.ActionDrop:
		return w.drop(a), nil
	}
	return w.impose(a), nil
}

// each visits clients, of which there may be too many for one page of reports.
func (w *World) each(clients []int, visit func(int)) {
	for _, i := range clients {
		visit(i)
		w.reporter.flushIfFull()
	}
}

func (w *World) shuffle(clients []int) {
	for n := len(clients); n > 1; n-- {
		j := int(w.rng.Float64() * float64(n))
		clients[n-1], clients[j] = clients[j], clients[n-1]
	}
}

// choose picks at random exactly the action's share of those in its cohort that have a stream, or that have none.
func (w *World) choose(a observe.Action, withStream bool) (chosen []int) {
	for i := range w.clients {
		if c := &w.clients[i]; (c.phase == streaming) == withStream && (a.Cohort == "" || a.Cohort == w.cohorts[c.cohort].Name) {
			chosen = append(chosen, i)
		}
	}
	if a.Share() < 1 || a.Kind == observe.ActionDrain {
		w.shuffle(chosen)
	}
	return chosen[:a.Share().Of(len(chosen))]
}

func (w *World) everyStream() []int { return w.choose(observe.Action{}, true) }

func (w *World) publish() {
	w.version++
	w.published = w.now
	w.each(w.everyStream(), func(i int) {
		if w.faultOn(i, w.instances[w.serverOf[i]], observe.ActionBlackhole) == nil {
			w.applyDeltas(&w.clients[i], w.version-1)
			w.reporter.changed(i)
		}
	})
}

func (w *World) drop(a observe.Action) int {
	hit := w.choose(a, true)
	w.each(hit, func(i int) {
		in := w.instances[w.serverOf[i]]
		if w.cut(i, a.Mode); in.streams == 0 {
			in.admission.WarmUp(w.now)
		}
	})
	return len(hit)
}

func (w *World) impose(a observe.Action) int {
	f := &fault{Action: a, began: w.now, until: w.now + a.Lifetime(), published: w.published}
	hit := w.choose(a, true)
	if !f.total() {
		f.covered = make([]bool, len(w.clients))
		for _, i := range slices.Concat(hit, w.choose(a, false)) {
			f.covered[i] = true
		}
	}
	w.faults = append(w.faults, f)
	for _, in := range w.instances {
		in.faults = append(in.faults, f)
		w.applyCap(in)
	}
	w.rotate()
	switch a.Kind {
	case observe.ActionOutage:
		w.each(hit, func(i int) { w.cut(i, a.Mode) })
		for i, server := range w.serverOf {
			if server != noInstance && f.total() { // those not yet answered would open in the midst of it
				w.cut(i, a.Mode)
			}
		}
	case observe.ActionDrain:
		f.draining = hit
		w.drain(hit, a.Lifetime())
	case observe.ActionBlackhole, observe.ActionIdleTimeout:
		w.each(hit, w.watchStream)
	default:
		return 0
	}
	return len(hit)
}

func (w *World) drain(streams []int, window time.Duration) {
	for turn, i := range streams {
		c, at := &w.clients[i], w.now+1+time.Duration(float64(window)*float64(turn)/float64(len(streams)))
		c.closeAt = min(cmp.Or(c.closeAt, never), at)
	}
	w.each(streams, w.watchStream)
}

// applyCap puts the newest cap that is in force, or none, in place.
func (w *World) applyCap(in *Instance) {
	in.admission.RestoreCap()
	for _, f := range in.faults {
		if f.Kind == observe.ActionCap {
			in.admission.OverrideCap(f.MaxStreams)
		}
	}
}

// liftFaults ends those that are over, and returns how many streams that frees from a blackhole.
func (w *World) liftFaults(over func(*fault) bool) (freed int) {
	for n := slices.IndexFunc(w.faults, over); n >= 0; n = slices.IndexFunc(w.faults, over) {
		f := w.faults[n]
		w.faults = slices.Delete(w.faults, n, n+1)
		for _, in := range w.instances {
			if at := slices.Index(in.faults, f); at >= 0 {
				in.faults = slices.Delete(in.faults, at, at+1)
				if w.applyCap(in); f.Kind == observe.ActionOutage && f.total() {
					in.admission.WarmUp(w.now)
				}
			}
		}
		w.rotate()
		for _, i := range f.draining {
			if c := &w.clients[i]; c.closeAt > w.now {
				c.closeAt = 0
			}
		}
		if f.Kind == observe.ActionBlackhole {
			freed += w.deliverHeld(f)
		}
	}
	return freed
}

// deliverHeld sends what a blackhole that has lifted held back.
func (w *World) deliverHeld(f *fault) (freed int) {
	w.each(w.everyStream(), func(i int) {
		if (f.covered == nil || f.covered[i]) && w.faultOn(i, w.instances[w.serverOf[i]], observe.ActionBlackhole) == nil {
			w.catchUp(&w.clients[i])
			w.reporter.changed(i)
			freed++
		}
	})
	return freed
}

// switchProfile is like shipping a new SDK: open streams stay, and clients that gave up start again.
func (w *World) switchProfile(a observe.Action) (switched int, err error) {
	profile, err := policy.LookupProfile(a.Profile)
	if err != nil {
		return 0, err
	}
	for n := range w.cohorts {
		if group := &w.cohorts[n]; a.Cohort == "" || a.Cohort == group.Name {
			if group.current = profile; profile.Name() == group.Profile.Name() {
				group.current = group.Profile // back to where it began, overrides and all
			}
			switched += group.Clients
		}
	}
	w.each(w.choose(a, false), func(i int) {
		if c := &w.clients[i]; c.phase == gone {
			w.totals.Gone--
			w.follow(i, c.retry.Start(w.now+time.Duration(w.rng.Float64()*float64(time.Second))))
			w.reporter.changed(i)
		}
	})
	w.each(w.choose(a, true), w.watchStream)
	return switched, nil
}
