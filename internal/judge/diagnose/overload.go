package diagnose

import (
	"slices"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// retryOverload needs more than one reading of abandoned attempts: any outage makes some.
func retryOverload(f *facts) ruling {
	if o := f.evidence.Flows.Overload; o != nil && o.For >= max(5000, o.Every*9/10) && !f.faulted(observe.ActionOutage, observe.ActionBlackhole) {
		r := raise("retry-overload", "clients give up before they get an answer: %s arrivals, %s abandoned, %s accepted", model.PerSecond(o.Attempts), model.PerSecond(o.Abandoned), model.PerSecond(o.Admitted))
		if o.Refused > 0 {
			r.finding.Evidence += ", " + model.PerSecond(o.Refused) + " shed"
		}
		if o.Pending > 0 {
			r.finding.Evidence += ", and " + model.Count(o.Pending) + " waiting for an answer"
		}
		return r
	}
	if c := f.evidence.Flows.Churn; c != nil && f.mayBeOverload(c) {
		return raise("retry-overload", "streams are accepted at %s and last only %s", model.PerSecond(c.EndedPerSecond), c.Life).
			unproven("either their clients had given up in a queue, or the streams are flapping", tellChurnApart)
	}
	return ruling{}
}

func (f *facts) faulted(kinds ...observe.ActionKind) bool {
	return slices.ContainsFunc(f.Faults, func(fault view.Fault) bool { return slices.Contains(kinds, fault.Action.Kind) })
}
