package diagnose

import (
	"stormwatch/model"
	"stormwatch/model/view"
)

const tellChurnApart = "Set --attempts and --abandoned, or watch the proxy too."

func flapping(f *facts) ruling {
	c := f.evidence.Flows.Churn
	if c == nil || f.evidence.Flows.Overload != nil || c.Queued || (c.UsualLife != 0 && c.Life*5 > c.UsualLife) {
		return ruling{}
	}
	if f.Deploy != nil && c.Life > 10_000 { // a deploy shortens lives too
		return ruling{}
	}
	r := raise("flapping", "streams last only %s on average", c.Life)
	if c.UsualLife != 0 {
		r.finding.Evidence += ", down from " + c.UsualLife.String()
	}
	r.finding.Evidence += ", and " + model.PerSecond(c.EndedPerSecond) + " end and reopen"
	if f.mayBeOverload(c) {
		return r.unproven("a retry overload looks the same: it accepts clients that have already left", tellChurnApart)
	}
	return r
}

// mayBeOverload reports whether short streams could be those of clients who had already given up. Clients
// that flap and reopen at once keep nearly every stream open, and an overload does so only by chance.
func (f *facts) mayBeOverload(c *view.Churn) bool {
	return f.Abandoned.PerSecond == nil && !c.AllOpen
}
