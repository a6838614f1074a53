package storm

import (
	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/logs"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
)

const (
	// A log's low end includes clients who are only between two streams, so it must stay large for this many seconds.
	logReadings = 30
	// A pause this short between two waves of retries is no recovery.
	logLull = 15 * timeline.Second
)

// logTrend follows the low end through a storm. That dips between waves of retries, so it goes by recent highs.
type logTrend struct {
	since                 timeline.Instant
	current, before, peak int64
	// eased is set once a third fewer are out than at the peak, until there is a new one.
	eased bool
}

func (r *logTrend) add(now timeline.Instant, low int64) {
	if now.Since(r.since) >= logLull/2 {
		r.since, r.current, r.before = now, 0, r.current
	}
	r.current = max(r.current, low)
	r.eased, r.peak = low <= r.peak && (r.eased || 3*r.out() <= 2*r.peak), max(r.peak, low)
}

func (r *logTrend) out() int64 { return max(r.current, r.before) }

// Logged takes what an access log's latest page says about the missing clients.
func (t *Tracker) Logged(at timeline.Instant, e logs.Estimate) {
	t.log = e
	// Several pages may come between two ticks, so a cut is kept for the next.
	if e.Cut >= logFloor(e) && at > t.judgeAfter && (t.logCut == nil || e.Cut > t.logCut.lost) {
		t.logCut = &alarm{at.Add(-e.CutAgo), text.CountOf(int64(e.Cut), "stream") + " ended at once", e.Cut}
	}
}

func logFloor(e logs.Estimate) float64 { return max(20, e.Clients/10) }

// logAlone reports whether an access log is all that says how many clients are missing.
func (t *Tracker) logAlone() bool { return t.streams.Primary() == nil && t.streams.Log() != nil }

// estimate returns the range from the sources that count streams, or else from a log. Beside those, a log can only
// raise it, as it may not have every proxy's lines.
func (t *Tracker) estimate() estimator.Estimate {
	m, e := t.streams.Missing(), t.log
	low, likely, high := float64(e.Missing.Low), float64(e.Missing.Estimate), float64(e.Missing.High)
	switch l := t.streams.Log(); {
	case t.logAlone():
		m = estimator.Estimate{Low: low, Overdue: low, Likely: likely, High: high, Open: e.Clients - likely, Doubt: estimator.Unlogged}
		m.Returning = float64(e.Retrying) >= stillOut*e.Clients && e.Retrying > 0
	case l != nil && l.Reporting() && low > m.Low:
		m.Low, m.Likely, m.High = low, max(m.Likely, low), max(m.High, low)
	default:
		return m
	}
	m.Quiet, m.Silence = e.Quiet.Seconds(), logs.LongestBackoff.Seconds()
	return m
}

// lossInLog finds streams that ended together, or else a low end that stays large.
func (t *Tracker) lossInLog(cut *alarm) *alarm {
	overdue := t.overdue.step(t.missing.Low >= logFloor(t.log), t.run.Now, timeline.Second, logReadings)
	if t.open() && t.run.Now.Since(t.latest.refusedAt) < 2*logLull {
		return nil // The streams of clients who gave up in a queue end when the proxy notices.
	}
	if cut != nil || !overdue {
		return cut
	}
	onset := max(t.run.Now.Add(-t.log.Age), t.judgeAfter)
	return &alarm{onset: onset, cause: "at least " + text.CountOf(t.log.Missing.Low, "client") + " did not reconnect"}
}
