package diagnose

import (
	"stormwatch/model"
	"stormwatch/model/view"
)

// strandedByMetrics says what can be known when no probe follows the clients.
func strandedByMetrics(f *facts) ruling {
	s := f.evidence.Flows.Shortfall
	if s == nil || len(f.Faults) > 0 {
		return ruling{}
	}
	r := raise("stranded", "%s of the %s expected have not come back", model.Count(s.Missing), model.CountOf(s.Expected, "stream"))
	const accept = " If this level is normal, accept it on the dashboard."
	switch s.Doubt {
	case view.MayBeReload:
		return r.unproven("the proxy has a new process: after a graceful reload the old one keeps its streams unseen, and after a crash they are lost",
			"Watch the servers behind the proxy too.")
	case view.MayBeEbb:
		return r.unproven("demand may have ebbed by as much", "An access log or a tap tells clients who left from those who were cut off."+accept)
	case view.MayBeBack:
		return r.unproven("as many have arrived since, who may be they or newcomers", "An access log or a tap tells which."+accept)
	case view.MayBeWaiting:
		return r.unproven("it has been only "+s.Quiet.String()+", and they may be waiting to retry", "Wait: a long backoff ends, and stranding does not.")
	case view.MayBeUnread:
		return r.unproven("an instance that does not answer may hold them", "Bring every source up, or stop listing the one that is gone.")
	case view.ArrivalsUncounted:
		return r.unproven("arrivals of streams are not counted, so it may be an ebb", "Set --accepted, or put a tap in front of the clients."+accept)
	}
	if r.finding.Evidence += " in " + s.Quiet.String(); f.Accepted.PerSecond != nil && *f.Accepted.PerSecond == 0 && f.evidence.UsualArrivals == 0 {
		r.finding.Evidence += ", and nobody is arriving"
	} else {
		r.finding.Evidence += ", and no more arrive than usual"
	}
	return r
}
