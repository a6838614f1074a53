package diagnose

import (
	"stormwatch/model"
	"stormwatch/model/view"
)

const orAccept = " If this level is normal, accept it with the key A or --accept-level."

// doubts say what else could explain missing streams, and what would settle it.
var doubts = map[view.Doubt]struct{ because, next string }{
	view.MayBeReload: {
		"the proxy has a new process. After a graceful reload, the old one keeps its streams out of sight",
		"Watch the servers behind the proxy too.",
	},
	view.MayBeDemand: {
		"demand may have fallen",
		"Add --access-log or --tap. They tell clients who left from clients who were cut off." + orAccept,
	},
	view.MayBeBack: {
		"the count has recovered. The clients who came may be these, or new ones",
		"Add --access-log or --tap. They tell returning clients from new ones." + orAccept,
	},
	view.MayBeChurn: {
		"a bare gauge cannot tell. It fell at once with no server drained, and may now be counting attempts that fail",
		"Add a counter of accepted streams with --accepted, or the proxy's metrics." + orAccept,
	},
	view.MayBeUnlogged: {
		"a log shows a stream only when it ends. They may be connected, or may have left",
		"Add the proxy's or the servers' metrics, which count open streams. Or wait for more streams to end." + orAccept,
	},
	view.MayBeWaiting: {"they may still be waiting to retry", "Wait: a long backoff ends within three minutes."},
	view.MayBeUnread: {
		"a server that cannot be read may still hold them",
		"Bring every server up, or stop listing those that are gone." + orAccept,
	},
	view.MayBeChance: {
		"visitors came and went meanwhile, so the count is not exact",
		"Wait a few minutes for the range to narrow, or add --access-log or --tap.",
	},
}

// strandedByMetrics says what can be known when no probe follows the clients.
func strandedByMetrics(f *facts) ruling {
	a := f.evidence.Flows.Absence
	if a == nil || len(f.Faults) > 0 {
		return ruling{}
	}
	m, who := a.Missing, "clients"
	if a.Group != "" {
		who += " of " + a.Group
	}
	if doubt, open := doubts[a.Doubt]; open {
		count := model.Count(m.High)
		if m.Low != m.High {
			count = model.Count(m.Low) + " to " + count
		}
		return raise("stranded", "%s %s seem not to have reconnected", count, who).unproven(doubt.because, doubt.next)
	}
	r := raise("stranded", "%s of %s %s have not reconnected for %s", model.Count(m.Estimate), model.Count(a.Expected), who, a.Quiet)
	if m.Low != m.High {
		r.finding.Evidence += " (between " + model.Count(m.Low) + " and " + model.Count(m.High) + ")"
	}
	var last Stranding
	if f.Logged != nil && len(f.Logged.LastAnswers) > 0 {
		last.Status = f.Logged.LastAnswers[0].Status
		last.Sender = f.senderOf(last.Status)
	}
	r.finding.Fix, r.finding.Group = StrandedAdvice(last), a.Group
	return r
}

// crashLoop leaves out the restarts that a drill makes on purpose.
func crashLoop(f *facts) ruling {
	c := f.evidence.CrashLoop
	if c == nil || f.Drill != nil {
		return ruling{}
	}
	return raise("crash-loop", "%s restarted %d times in %s, and cut its streams each time", c.Instance, c.Restarts, c.Over)
}
