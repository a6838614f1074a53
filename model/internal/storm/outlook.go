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
)

// sample is the open streams at one moment of an episode.
type sample struct {
	at             timeline.Instant
	level, missing float64
	returning      bool
}

// trendSpan is how far back the trend of a recovery is measured.
func trendSpan(cadence observe.Millis) observe.Millis { return max(30*timeline.Second, 2*cadence) }

func (e *episode) record(now timeline.Instant, cadence observe.Millis) {
	if n := len(e.trace); n > 0 && now.Since(e.trace[n-1].at) < max(timeline.Second, cadence/20) {
		return
	}
	if len(e.trace) == maxTrace {
		e.trace = slices.Delete(e.trace, 0, maxTrace/2)
	}
	e.trace = append(e.trace, sample{now, e.level, e.missing, e.returning})
}

// sampleAt is the last sample up to a time, and zero before the first.
func (e *episode) sampleAt(at timeline.Instant) sample {
	for _, s := range slices.Backward(e.trace) {
		if s.at <= at {
			return s
		}
	}
	return sample{}
}

// owedAt is how many streams were missing at a time.
func (e *episode) owedAt(at timeline.Instant) float64 { return max(0, e.sampleAt(at).missing) }

// trend is the gain in streams per second since the low, over the last span at most, and the level that it
// was measured at. ok is false until there has been time for one.
func (e *episode) trend(now timeline.Instant, cadence, longest observe.Millis) (perSecond, level float64, span observe.Millis, ok bool) {
	var from *sample
	for i := range slices.Backward(e.trace) {
		s := &e.trace[i]
		if now.Since(s.at) > longest || s.level > e.level+material*e.expected {
			break
		}
		from = s
	}
	if from == nil || now.Since(from.at) < max(3*timeline.Second, 2*cadence) {
		return 0, 0, 0, false
	}
	span = now.Since(from.at)
	return (e.level - from.level) / seconds(span), (e.level + from.level) / 2, span, true
}

// outlook estimates the time to recovery, and says what limits it. Both are empty with no trend.
func (t *Tracker) outlook(s *view.Snapshot) (eta *observe.Millis, words string) {
	e := t.ledger.episode
	if e == nil || s.Streams.Active == nil || e.level >= recoveredShare*e.expected || t.run.Faults.Any(observe.ActionOutage, observe.ActionAcceptClose) {
		return nil, ""
	}
	cadence, target := t.streams.Cadence(), recoveredShare*e.expected
	gain, at, span, ok := e.trend(t.run.Now, cadence, trendSpan(cadence))
	limit, keptOut := "the clients' backoff", t.run.Now.Since(e.refusedAt) <= max(streams.Window, cadence)
	atCap := s.Streams.Cap != nil && e.level >= 0.97*float64(*s.Streams.Cap)
	switch {
	case atCap:
		limit = "the cap of " + text.Count(*s.Streams.Cap)
	case t.latest.overload != nil:
		limit = "clients who give up before they are admitted"
	case keptOut && s.Accepted.PerSecond != nil:
		limit = "the admission rate, " + text.PerSecond(*s.Accepted.PerSecond)
	case keptOut:
		limit = "the admission rate"
	case t.latest.churn != nil:
		limit = "streams that end at once"
	}
	if s.Streams.Cap != nil && float64(*s.Streams.Cap) < target { // only the cap's own rise will do
		window := max(4*timeline.Second, 5*cadence/2)
		// A rise that began late in the window would be taken for a far slower one.
		justBegun := e.sampleAt(t.run.Now.Add(-window/2)).level <= e.sampleAt(t.run.Now.Add(-window)).level
		if gain, at, _, _ = e.trend(t.run.Now, cadence, window); !atCap || justBegun || t.streams.Primary().Flows(timeline.Second, 0).Fell >= 0 {
			gain = 0
		}
	}
	if !ok {
		return nil, ""
	}
	// The more streams are open, the more end, so a steady admission gains less and less.
	left := (target - e.level) / gain
	if h := e.usual.Hazard; h > 0 && keptOut {
		ceiling := at + gain/h
		left = math.Log((ceiling-e.level)/(ceiling-target)) / h
	}
	rising := gain*seconds(span) >= max(3, e.expected/200) && (keptOut || e.gaining)
	if t.latest.churn != nil || t.latest.overload != nil { // what is gained does not last
		rising, keptOut = false, true
	}
	switch {
	case rising && left > 0 && left < longestETA:
		left = max(1, left-seconds(t.run.Now.Since(t.streams.Primary().Level().AsOf)))
		eta = new(observe.Millis(math.Ceil(left)) * timeline.Second)
		return eta, fmt.Sprintf("back in about %s, limited by %s", eta, limit)
	case keptOut && e.level > 0 && span*10 >= trendSpan(cadence)*9:
		return nil, "not at this rate, limited by " + limit
	}
	return nil, ""
}
