package diagnose

import (
	"slices"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// Below minHint first attempts, not even a hint is given.
	minHint = 20
	// Planned delays are free of queueing, so fewer of them settle the matter.
	minPlanned  = 50
	minObserved = 300
	// A busy machine spreads simultaneous attempts over this long.
	queueing observe.Millis = 1200
	// Observed delays below this may be only the time that a connection takes.
	observedFloor observe.Millis = 200
	// A stream that lasted this long was healthy, by the rule of the recommended profile and a margin.
	healthyStream observe.Millis = 5500
)

// returned reports whether a wave's first attempts are all in. Until then only the quick ones have been seen.
func returned(f *facts, w *view.Wave) bool {
	quiet := f.since(w.LastSign) > max(10_000, 3*w.FirstDelay.Percentile(100))
	return w.FirstDelay.N >= minHint && (w.FirstDelay.N*100 >= w.Lost*95 || quiet)
}

// firstDelays raises lockstep, narrow-jitter or burst from the waits before first attempts.
func firstDelays(f *facts, w *view.Wave) ruling {
	if !returned(f, w) {
		return ruling{}
	}
	r := shape(w)
	enough := w.FirstDelay.N >= minPlanned
	if !w.Planned {
		enough = w.Lost >= minObserved && w.FirstDelay.N*100 >= minObserved*95
	}
	switch {
	case r.outcome != raised && (!enough || w.Unseen):
		return ruling{}
	case r.outcome != raised:
		return r
	case w.Unseen:
		return r.unproven("the port was closed, so their first attempts went unseen", "Repeat with a drop, or an outage that answers with a status.")
	case !enough && w.Planned:
		return r.unproven("that is too few to tell policy from chance", "Repeat with 50 clients or more.")
	case !enough:
		return r.unproven("that is too few to tell policy from chance and queueing", "Repeat with 300 clients or more.")
	}
	return r
}

func shape(w *view.Wave) ruling {
	delays := &w.FirstDelay
	p1, p5, p95 := delays.Percentile(1), delays.Percentile(5), delays.Percentile(95)
	tight, floor := !w.Planned && p95-p5 <= queueing, observedFloor
	if w.Planned {
		floor = 1
	}
	switch {
	case p5*10 >= p95*8, w.Planned && p95 <= 2:
		if p5 == p95 {
			return raise("lockstep", "%s came back together, %s after losing their streams", clients(delays.N), p5)
		}
		return raise("lockstep", "90%% of %s came back between %s and %s after losing their streams", clients(delays.N), p5, p95)
	case w.Hinted*2 > delays.N && !tight:
		return allWell // the server's retry: chose the window, and it spreads them
	case p1 >= max(floor, p95/5):
		r := raise("narrow-jitter", "99%% of %s waited at least %s, and 95%% were back by %s", clients(delays.N), p1, p95)
		if tight {
			r.finding.Evidence += "; it may be lockstep, blurred by queueing"
		}
		return r
	case tight && observe.ToMillis(w.LastLoss.Sub(w.FirstLoss)) > 2*queueing:
		return ruling{} // streams that end gradually make no burst, whatever the policy
	case tight:
		return raise("burst", "90%% of %s came back within %s of each other", clients(delays.N), p95-p5)
	}
	return allWell
}

// backoffRatchet looks for three drops in a row, with healthy streams between, whose first delays grew.
func backoffRatchet(f *facts, c *view.CohortEvidence) ruling {
	var medians []observe.Millis
	var later *view.Wave
	for _, w := range slices.Backward(c.Waves) {
		if !returned(f, w) || w.FirstDelay.N < minPlanned || w.Unseen || w.Hinted*2 > w.FirstDelay.N {
			continue
		}
		if later != nil && (w.Switches != later.Switches || later.Lifetime.Percentile(50) < healthyStream) {
			break
		}
		medians, later = slices.Insert(medians, 0, w.FirstDelay.Percentile(50)), w
	}
	grew := func(from, to observe.Millis) bool {
		// Queueing moves an observed median by itself.
		return to*10 >= from*14 && to > from && (later.Planned || to-from >= queueing/2)
	}
	for i := len(medians) - 3; i >= 0; i-- {
		run := medians[i:]
		// At its ceiling a ratchet stops growing. Only a fall withdraws the finding.
		if grew(run[0], run[1]) && grew(run[1], run[2]) && slices.Min(run[2:])*10 >= run[2]*8 {
			return raise("backoff-ratchet", "the median first delay grew from %s to %s to %s over three drops, with healthy streams between", run[0], run[1], run[2])
		}
	}
	return ruling{}
}
