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
	// source and number are set for a fault that a probe reported, and announced once the log has it.
	source    string
	number    int
	announced bool
}

// A fault is remembered this long after it lifts, because reports of what it did are still coming in.
const faultMemory = 30 * Second

// Acted logs an action, and keeps it while it is in force. It returns false for one that failed.
func (r *Run) Acted(at Instant, acted *observe.Acted) (a observe.Action, done bool) {
	a = plain(acted.Action)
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

func plain(a observe.Action) observe.Action {
	a.Kind, a.Cohort, a.Mode, a.Profile = text.PlainAs(a.Kind), text.Plain(a.Cohort), text.PlainAs(a.Mode), text.Plain(a.Profile)
	return a
}

// Reported takes a fault that a probe lists, whoever sent it. It is logged unless this run did, which is
// known for sure only after a moment.
func (r *Run) Reported(source string, report observe.FaultReport, from, until Instant) {
	if until < r.Start || r.Latest.Since(until) > faultMemory/2 {
		return
	}
	i := slices.IndexFunc(r.Faults, func(f fault) bool { return f.source == source && f.number == report.Number })
	if i < 0 {
		i, r.Faults = len(r.Faults), append(r.Faults, fault{action: plain(report.Action), source: source, number: report.Number})
	}
	f := &r.Faults[i]
	f.from, f.until = from, until
	if !f.announced && r.Latest.Since(from) >= Second {
		if f.announced = true; !slices.ContainsFunc(r.Faults, func(own fault) bool { return own.source == "" && own.same(*f) }) {
			r.Note(max(from, r.Start), view.LogAction, "%s on %s, sent from elsewhere: %s affected", f.action, source, text.Count(report.Affected))
		}
	}
}

// same reports whether two faults stem from one action, which takes a moment to reach each of its targets.
func (f fault) same(other fault) bool {
	apart := f.from.Since(other.from)
	return max(apart, -apart) < 2*Second && f.action.String() == other.action.String()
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
	for i, f := range *l {
		// One action is listed once, though its sender and each of its targets may know of it.
		repeated := slices.ContainsFunc((*l)[:i], func(other fault) bool {
			return other.source != f.source && !other.lifted && other.same(f)
		})
		if !f.lifted && !repeated {
			described = append(described, view.Fault{Action: f.action, Left: f.until.Since(now)})
		}
	}
	return described
}
