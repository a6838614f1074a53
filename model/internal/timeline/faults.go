package timeline

import (
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Faults remembers the actions that hit streams, while in force and for a short time after.
type Faults []fault

type fault struct {
	action      observe.Action
	from, until Instant
	lifted      bool
}

// A fault is remembered this long after it lifts, because reports of what it did are still coming in.
const faultMemory = 30 * Second

// Acted logs an action, and keeps it while it is in force. It returns false for one that failed.
func (r *Run) Acted(at Instant, acted *observe.Acted) (a observe.Action, done bool) {
	a = acted.Action
	a.Kind, a.Cohort, a.Mode, a.Profile = text.PlainAs(a.Kind), text.Plain(a.Cohort), text.PlainAs(a.Mode), text.Plain(a.Profile)
	switch {
	case acted.Error != "":
		r.Note(at, view.LogWarning, "%s on %s failed: %s", a, acted.Target, acted.Error)
		return a, false
	case a.Kind == observe.ActionPublish && acted.Affected == 0: // the user's own command does not say whom it reached
		r.Note(at, view.LogAction, "%s on %s", a, acted.Target)
	default:
		r.Note(at, view.LogAction, "%s on %s: %s affected", a, acted.Target, text.Count(acted.Affected))
	}
	switch a.Kind {
	case observe.ActionHeal:
		for i := range r.Faults {
			r.Faults[i].until = min(r.Faults[i].until, at)
		}
	case observe.ActionPublish, observe.ActionProfile:
	default:
		r.Faults = append(r.Faults, fault{action: a, from: at, until: at.Add(observe.ToMillis(a.Lifetime()))})
	}
	return a, true
}

// Expire lifts the faults whose time is up.
func (l *Faults) Expire(now Instant) {
	*l = slices.DeleteFunc(*l, func(f fault) bool { return now.Since(f.until) > faultMemory })
	for i := range *l {
		(*l)[i].lifted = (*l)[i].until <= now
	}
}

// Any reports whether a fault of one of these kinds was in force at the latest tick.
func (l *Faults) Any(kinds ...observe.ActionKind) bool {
	return slices.ContainsFunc(*l, func(f fault) bool { return !f.lifted && slices.Contains(kinds, f.action.Kind) })
}

// Around reports whether a matching action was in force at a time, or had been within grace before it.
func (l *Faults) Around(at Instant, grace observe.Millis, matches func(observe.Action) bool) bool {
	return slices.ContainsFunc(*l, func(f fault) bool {
		return at >= f.from.Add(-ClockSlack) && at <= f.until.Add(grace) && matches(f.action)
	})
}

// Describe lists those in force.
func (l *Faults) Describe(now Instant) []view.Fault {
	described := []view.Fault{}
	for _, f := range *l {
		if !f.lifted {
			described = append(described, view.Fault{Action: f.action, Left: f.until.Since(now)})
		}
	}
	return described
}
