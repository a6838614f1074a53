package streams

import (
	"math"
	"slices"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/view"
)

// remember adds the stretch since the previous tick to the history.
func (t *Tiers) remember(p view.Point) {
	if l := t.Primary(); l != nil && l.lastJoin > max(t.joined, l.first) && l.lastJoin.Since(l.first) < l.cadence {
		t.history = withoutStreams(t.history) // The first round of readings was not in yet.
		t.joined = l.lastJoin
	}
	t.history = t.history.With(p)
}

func withoutStreams(h view.History) view.History {
	h = slices.Clone(h) // Snapshots share it.
	for i, p := range h {
		empty := view.EmptyPoint(p.From, p.To)
		empty.Cap, empty.Shed, empty.Arrivals, empty.Converged = p.Cap, p.Shed, p.Arrivals, p.Converged
		h[i] = empty
	}
	return h
}

// Before returns the open streams as last measured before a time, or failing that as first measured.
func (t *Tiers) Before(at timeline.Instant) (streams *int64) {
	for _, p := range slices.Backward(t.history) {
		if !math.IsNaN(p.ActiveHigh) {
			if streams = new(int64(p.ActiveHigh)); timeline.InstantOf(p.To) <= at {
				break
			}
		}
	}
	return streams
}
