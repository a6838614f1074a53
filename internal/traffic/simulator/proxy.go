package simulator

import (
	"net/http"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

// proxyAnswer is what a request gets while no instance is up, unless the proxy leaves it hanging.
func (w *World) proxyAnswer(forSSE bool) refusal {
	switch down := w.config.WhileDown; {
	case down == policy.DownRefuses:
		return connectionRefused
	case down == policy.DownRetries && forSSE:
		return w.shedWithRetry()
	default:
		return refusal{outcome: protocol.OutcomeOf(down.Status(), false), status: down.Status()}
	}
}

// attemptWhileDown is a request for a stream that reaches no instance.
func (w *World) attemptWhileDown(i int) {
	w.totals.Unserved++
	if !w.hangs(i, attemptHangs) {
		w.refused(i, w.proxyAnswer(!w.config.WebSocket))
	}
}

// hangs reports whether the proxy leaves requests unanswered. If so, the client now waits for its own timeout.
func (w *World) hangs(i int, as phase) bool {
	if w.config.WhileDown != policy.DownHangs {
		return false
	}
	c := &w.clients[i]
	w.reporter.changed(i)
	if timeout := w.profile(c).ConnectTimeout; timeout < policy.Longest {
		w.wakeAt(i, c.since+timeout, as)
		return true
	}
	c.phase, c.timer = hungForGood, 0
	w.totals.Stranded++
	w.totals.Gone++
	return true
}

// healthWhileDown is the answer to a health check that reaches no instance.
func (w *World) healthWhileDown() *observe.Health {
	if status := w.config.WhileDown.Status(); status != 0 {
		return &observe.Health{Status: status}
	}
	return &observe.Health{Error: connectionRefused.reason}
}

func (w *World) shedWithRetry() refusal {
	wait := w.config.Server.RetryWait(0, w.rng.Float64())
	return refusal{outcome: observe.Shed, status: http.StatusOK, hint: wait, reason: "shed with retry:"}
}
