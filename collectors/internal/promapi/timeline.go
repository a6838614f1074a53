package promapi

import (
	"context"
	"slices"
	"time"

	"stormwatch/model/observe"
)

// timeline puts the observations of a window's chunks in order, among the contacts that a live run would
// have made. Without those the source would look stale all through the past.
type timeline struct {
	*Reader
	yield func(observe.Observation) bool
	held  []observe.Observation
	// first is the time of the first observation, and contacted that of the latest contact.
	first, contacted time.Time
}

func (l *timeline) begun() bool { return !l.first.IsZero() }

func (l *timeline) add(observations []observe.Observation, b batch, warnings []string) {
	if !l.begun() {
		// Before any target is known, a census has nobody in it.
		observations = slices.DeleteFunc(observations, func(o observe.Observation) bool { return o.Census != nil && len(o.Census.Clients) == 0 })
		if len(observations) == 0 {
			return
		}
		l.first = observations[0].At
		l.held = append(l.held, l.Contact(l.name, l.first, observe.Contact{State: observe.ContactPending}))
	}
	for _, o := range observations {
		o.Source = l.name
		l.held = append(l.held, o)
	}
	step, outcome := max(l.Every, time.Second), l.Outcome(warnings, nil)
	for {
		at := l.first
		if !l.contacted.IsZero() {
			at = l.contacted.Truncate(step).Add(step)
		}
		if !at.Before(b.local(b.now)) {
			return
		}
		l.held, l.contacted = append(l.held, l.Contact(l.name, at, outcome)), at
	}
}

// addBeside reads the queries beside the storm up to until.
func (l *timeline) addBeside(ctx context.Context, w window, until time.Time) {
	step := max(l.besideStep(), (w.to.Sub(w.from) / maxBesideValues).Round(l.besideStep()))
	if l.besideUntil.IsZero() {
		l.besideUntil = l.first.Add(w.skew)
	}
	r := &round{store: &l.store, now: w.now}
	l.held = append(l.held, l.readBeside(ctx, r, until, step, w.skew)...)
}

// flush passes on what is older than a time, and reports whether more is wanted.
func (l *timeline) flush(before time.Time) bool {
	slices.SortStableFunc(l.held, func(a, b observe.Observation) int { return a.At.Compare(b.At) })
	n := 0
	for ; n < len(l.held) && l.held[n].At.Before(before); n++ {
		if !l.yield(l.held[n]) {
			return false
		}
	}
	l.held = slices.Delete(l.held, 0, n)
	return true
}

func (l *timeline) finish(at time.Time, warnings []string) {
	l.held = append(l.held, l.Contact(l.name, at, l.Outcome(warnings, nil)))
	l.flush(at.Add(time.Nanosecond))
}
