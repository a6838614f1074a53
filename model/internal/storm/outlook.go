package storm

import (
	"fmt"
	"math"
	"slices"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// The estimate is of the time until this share of the expected streams is back.
	recoveredShare = 0.97
	longestETA     = 24 * 3600
	maxTrace       = 400
	// A client that is still trying is taken to do so at least once in this many seconds.
	longestBackoff = 60
)

// trace is the open streams through a storm.
type trace []sample

type sample struct {
	at    timeline.Instant
	level float64
}

// trendSpan is how far back the trend of a recovery is measured.
func trendSpan(cadence observe.Millis) observe.Millis { return max(30*timeline.Second, 2*cadence) }

func (t *trace) record(now timeline.Instant, level float64, cadence observe.Millis) {
	if n := len(*t); n > 0 && now.Since((*t)[n-1].at) < max(timeline.Second, cadence/20) {
		return
	}
	if len(*t) == maxTrace {
		*t = slices.Delete(*t, 0, maxTrace/2)
	}
	*t = append(*t, sample{now, level})
}

// levelAt is that of the last sample up to a time, and zero before the first.
func (t trace) levelAt(at timeline.Instant) float64 {
	for _, s := range slices.Backward(t) {
		if s.at <= at {
			return s.level
		}
	}
	return 0
}

// trend is the gain in streams per second since the low, over the last span at most, and the level that it
// was measured at. span is 0 until there has been time for one.
func (t *Tracker) trend(level float64, longest observe.Millis) (perSecond, at float64, span observe.Millis) {
	from := sample{at: t.run.Now}
	for _, s := range slices.Backward(t.latest.trace) {
		if t.run.Now.Since(s.at) > longest || s.level > level+t.wanted()/8 {
			break
		}
		from = s
	}
	if span = t.run.Now.Since(from.at); span < max(3*timeline.Second, 2*t.streams.Cadence()) {
		return 0, 0, 0
	}
	return (level - from.level) / span.Seconds(), (level + from.level) / 2, span
}

// outlook estimates the time to recovery, and says what limits it. Both are empty with no trend.
func (t *Tracker) outlook(s *view.Snapshot) (eta *observe.Millis, words string) {
	storm, level := t.latest, float64(orZero(s.Streams.Active))
	target := recoveredShare * float64(orZero(s.Streams.Expected))
	if !storm.raging || s.Streams.Active == nil || level >= target || t.run.Faults.Any(observe.ActionOutage, observe.ActionAcceptClose) {
		return nil, ""
	}
	cadence := t.streams.Cadence()
	gain, at, span := t.trend(level, trendSpan(cadence))
	if span == 0 {
		return nil, ""
	}
	turnedAway := t.run.Now.Since(storm.refusedAt) <= max(streams.Window, cadence)
	atCap := s.Streams.Cap != nil && level >= 0.97*float64(*s.Streams.Cap)
	if s.Streams.Cap != nil && float64(*s.Streams.Cap) < target { // Only the cap's own rise will do.
		window := max(4*timeline.Second, 5*cadence/2)
		// A rise that began late in the window would be taken for a far slower one.
		justBegun := storm.trace.levelAt(t.run.Now.Add(-window/2)) <= storm.trace.levelAt(t.run.Now.Add(-window))
		if gain, at, _ = t.trend(level, window); !atCap || justBegun || t.streams.Primary().Flows(timeline.Second, 0).Fell >= 0 {
			gain = 0
		}
	}
	// The more streams are open, the more end, so a steady admission gains less and less.
	left := (target - level) / gain
	if closing := t.closing(); closing > 0 && turnedAway {
		ceiling := at + gain/closing
		left = math.Log((ceiling-level)/(ceiling-target)) / closing
	}
	rising := gain*span.Seconds() >= max(3, t.wanted()/200) && (turnedAway || t.returning(level, span))
	limit := storm.limit(s, atCap, turnedAway)
	if storm.churn != nil || storm.overload != nil { // What is gained does not last.
		rising, turnedAway = false, true
	}
	switch {
	case t.notReturning(s, turnedAway) > (1-recoveredShare)*t.wanted():
	case rising && left > 0 && left < longestETA:
		left = max(1, left-t.run.Now.Since(t.streams.Primary().Level().AsOf).Seconds())
		eta = new(observe.Millis(math.Ceil(left)) * timeline.Second)
		return eta, fmt.Sprintf("back in about %s, limited by %s", eta, limit)
	case turnedAway && level > 0 && span*10 >= trendSpan(cadence)*9:
		return nil, "no recovery at this rate, limited by " + limit
	}
	return nil, ""
}

// returning reports whether a trend is one of clients who come back. Without probes, the streams must still come
// faster than new visitors could bring them. The trend's first rounds are left out, as they may be a rush that is over.
func (t *Tracker) returning(level float64, span observe.Millis) bool {
	if t.streams.Covered() {
		return -t.streams.Primary().Flows(streams.Window, 0).Fell >= max(1, t.wanted()/500)
	}
	lately := span * 3 / 4
	return t.missing.Returning && level-t.latest.trace.levelAt(t.run.Now.Add(-lately)) > t.missing.Newcomers*lately.Seconds()
}

// closing is the share of the open streams that ends in a second. A counter that has them last under two
// minutes may be counting an API's requests.
func (t *Tracker) closing() float64 {
	b := t.streams.Primary().Baseline()
	if b.OfVisitors || (b.Counted && b.Closing < 1.0/120) {
		return b.Closing
	}
	return b.Leaving
}

// notReturning counts the missing clients that show no sign of coming back: those that a probe saw give up, a
// group that is silent, and any more than the attempts could be coming from.
func (t *Tracker) notReturning(s *view.Snapshot, turnedAway bool) float64 {
	silent := float64(s.Clients.Gone)
	if g := t.lostGroup(); g != nil && g.Missing.Quiet > 0 && !g.Missing.Returning {
		silent = max(silent, g.Missing.Low)
	}
	if turnedAway && !t.streams.Covered() && s.Attempts.PerSecond != nil && s.Shed.PerSecond != nil {
		silent = max(silent, t.missing.Low-longestBackoff*max(*s.Attempts.PerSecond, *s.Shed.PerSecond))
	}
	return silent
}

func (s *storm) limit(snapshot *view.Snapshot, atCap, turnedAway bool) string {
	switch {
	case atCap:
		return "the cap of " + text.Count(*snapshot.Streams.Cap)
	case s.overload != nil:
		return "clients who give up before they are accepted"
	case turnedAway && snapshot.Accepted.PerSecond != nil:
		return "the accept rate, " + text.PerSecond(*snapshot.Accepted.PerSecond)
	case turnedAway:
		return "the accept rate"
	case s.churn != nil:
		return "streams that end at once"
	}
	return "the clients' backoff"
}
