package diagnose

import (
	"stormwatch/model"
	"stormwatch/model/observe"
)

// strandedByMetrics says what can be known when no probe follows the clients.
func strandedByMetrics(f *facts) ruling {
	const stalledFor observe.Millis = 30_000
	storm, streams := f.Storm, f.Streams
	if storm == nil || storm.Baseline == nil || streams.Active == nil || f.evidence.Stalled < stalledFor ||
		f.Clients.Gone+f.Clients.Waiting+f.Clients.Polling > 0 || len(f.Faults) > 0 {
		return ruling{}
	}
	missing := *storm.Baseline - *streams.Active
	if missing < max(10, *storm.Baseline/50) || (f.Shed.PerSecond != nil && *f.Shed.PerSecond > 0) {
		return ruling{}
	}
	r := raise("stranded", "%s below the baseline of %s, with no gain for %s", model.CountOf(missing, "stream"), model.Count(*storm.Baseline), f.evidence.Stalled)
	switch arriving := f.Accepted.PerSecond; {
	case streams.Partial:
		return r.unproven("an instance that does not answer may hold them", "Bring every source up, or stop listing the one that is gone.")
	case arriving == nil:
		return r.unproven("arrivals are not exported", "Set --accepted, or put a tap in front of the clients.")
	case *arriving > 2*f.evidence.UsualArrivals+1:
		return ruling{}
	case *arriving == 0:
		r.finding.Evidence += ", and nobody is arriving"
	default:
		r.finding.Evidence += ", and no more arrivals than usual"
	}
	return r
}
