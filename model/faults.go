package model

import (
	"slices"

	"stormwatch/model/internal/text"
)

// faultList remembers the actions that hit streams, while in force and for a short time after.
type faultList []fault

type fault struct {
	action      Action
	from, until instant
	lifted      bool
}

// A fault is remembered this long after it lifts, because reports of what it did are still coming in.
const faultMemory = 30 * second

func (f *Fold) acted(at instant, acted *Acted) {
	a := acted.Action
	a.Kind, a.Cohort, a.Mode, a.Profile = text.PlainAs(a.Kind), Plain(a.Cohort), text.PlainAs(a.Mode), Plain(a.Profile)
	if acted.Error != "" {
		f.note(at, LogWarning, "%s on %s failed: %s", a, acted.Target, acted.Error)
		return
	}
	if a.Kind == ActionPublish && acted.Affected == 0 { // the user's own command does not say whom it reached
		f.note(at, LogAction, "%s on %s", a, acted.Target)
	} else {
		f.note(at, LogAction, "%s on %s: %s affected", a, acted.Target, Count(acted.Affected))
	}
	switch a.Kind {
	case ActionHeal:
		for i := range f.faults {
			f.faults[i].until = min(f.faults[i].until, at)
		}
	case ActionPublish:
		f.roster.published = at
	case ActionProfile:
		f.conduct.switches++
	default:
		f.faults = append(f.faults, fault{action: a, from: at, until: at.add(ToMillis(a.Lifetime()))})
	}
	if !a.Cuts() || acted.Affected == 0 {
		return
	}
	if s := f.storms.latest; f.storms.open() && s.noticed >= at && s.trigger == "onset" {
		// The detector saw the effect before the action's answer came back.
		s.cause, s.trigger = a.String(), string(a.Kind)
		return
	}
	f.beginStorm(at, a.String(), string(a.Kind))
}

func (l *faultList) expire(now instant) {
	*l = slices.DeleteFunc(*l, func(f fault) bool { return now.since(f.until) > faultMemory })
	for i := range *l {
		(*l)[i].lifted = (*l)[i].until <= now
	}
}

// any reports whether a fault of one of these kinds was in force at the latest tick.
func (l *faultList) any(kinds ...ActionKind) bool {
	return slices.ContainsFunc(*l, func(f fault) bool { return !f.lifted && slices.Contains(kinds, f.action.Kind) })
}

// around reports whether a matching action was in force at a time, or had been within grace before it.
func (l *faultList) around(at instant, grace Millis, matches func(Action) bool) bool {
	return slices.ContainsFunc(*l, func(f fault) bool {
		return at >= f.from.add(-clockSlack) && at <= f.until.add(grace) && matches(f.action)
	})
}

func (l *faultList) describe(now instant) []Fault {
	described := []Fault{}
	for _, f := range *l {
		if !f.lifted {
			described = append(described, Fault{Action: f.action, Left: f.until.since(now)})
		}
	}
	return described
}
