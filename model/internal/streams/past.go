package streams

import (
	"math"
	"slices"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/view"
)

// stretch is a span of the run.
type stretch struct{ from, to timeline.Instant }

// skewed reports whether the sum of the layer's streams may leave some out or count them twice: an instance cannot
// be read, or streams have moved and not every instance has been read since.
func (l *Layer) skewed() bool { return l.gauges.unseen > 0 || l.lastMove > l.oldestRead }

// remember adds the stretch since the previous tick to the history.
func (t *Tiers) remember(previous timeline.Instant, p view.Point) {
	now, l := t.run.Now, t.Primary()
	if l != nil && l.lastJoin > max(t.joined, l.first) && l.lastJoin.Since(l.first) < l.cadence {
		t.history = withoutStreams(t.history) // the first round of readings was not in yet
		t.joined = l.lastJoin
	}
	t.history = t.history.With(p)
	for len(t.skews) > 0 && now.Since(t.skews[0].to) > incidentMemory {
		t.skews = t.skews[1:]
	}
	switch last := len(t.skews) - 1; {
	case l == nil || !l.skewed():
	case last >= 0 && t.skews[last].to == previous:
		t.skews[last].to = now
	default:
		t.skews = append(t.skews, stretch{now, now})
	}
}

func withoutStreams(h view.History) view.History {
	h = slices.Clone(h) // snapshots share it
	for i := range h {
		h[i].ActiveLow, h[i].ActiveHigh, h[i].Expected = math.NaN(), math.NaN(), math.NaN()
	}
	return h
}

// Before returns the open streams as last measured before a time, or failing that as first measured. Where that
// sum was skewed, it returns the median of the three readings up to then.
func (t *Tiers) Before(at timeline.Instant) *int64 {
	past := t.upTo(at)
	if past == nil {
		return nil
	}
	last := past[len(past)-1]
	levels := []float64{last.ActiveHigh}
	if t.skewOf(last) != nil {
		for _, p := range slices.Backward(past[:len(past)-1]) {
			if last.To.Sub(p.To) > 3*t.Cadence().Duration() {
				break
			}
			if !math.IsNaN(p.ActiveHigh) {
				levels = append(levels, p.ActiveHigh)
			}
		}
		slices.Sort(levels)
	}
	return new(int64(levels[len(levels)/2]))
}

// Overcount is how many of the streams Before a time may have been counted twice.
func (t *Tiers) Overcount(at timeline.Instant) float64 {
	if past := t.upTo(at); past != nil {
		if skew := t.skewOf(past[len(past)-1]); skew != nil {
			return float64(max(0, *t.Before(at)-*t.Before(skew.from.Add(-1))))
		}
	}
	return 0
}

// upTo cuts the history after the last point before a time that has the streams, or failing that the first.
func (t *Tiers) upTo(at timeline.Instant) (past view.History) {
	for i, p := range slices.Backward(t.history) {
		if !math.IsNaN(p.ActiveHigh) {
			if past = t.history[:i+1]; timeline.InstantOf(p.To) <= at {
				break
			}
		}
	}
	return past
}

func (t *Tiers) skewOf(p view.Point) *stretch {
	at := timeline.InstantOf(p.To)
	if i := slices.IndexFunc(t.skews, func(s stretch) bool { return s.from <= at && at <= s.to }); i >= 0 {
		return &t.skews[i]
	}
	return nil
}
