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
	// An overloaded one takes this long, so one drop proves narrow jitter only if it is wider.
	heavyQueueing observe.Millis = 3000
	// Observed delays below this may be only the time that a connection takes.
	observedFloor observe.Millis = 200
	// A stream that lasted this long was healthy, by the rule of the recommended profile and a margin.
	healthyStream observe.Millis = 5500
)

// returned reports whether a wave's first attempts are all in. Until then only the quick ones have been seen.
func returned(f *facts, w *view.Wave) bool {
	quiet := f.since(w.LastSign) > max(10_000, 3*w.FirstDelay.Percentile(100))
	return w.FirstDelay.N >= minHint && (w.FirstDelay.N*100 >= w.Lost*95 || (quiet && !w.Partial))
}

// jitter raises lockstep, narrow-jitter or burst from the waits before first attempts.
func jitter(f *facts, c *view.CohortEvidence) ruling {
	return newest(func(f *facts, w *view.Wave) ruling { return firstDelays(f, w, c.Waves) })(f, c)
}

func firstDelays(f *facts, w *view.Wave, waves []*view.Wave) ruling {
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
	case w.FirstDelay.Percentile(95) < 10*w.Resolution:
		return r.unproven("the log's times are no finer than "+w.Resolution.String(), "Log the start of each request in milliseconds.")
	case w.Unseen:
		return r.unproven("the port was closed, so their first attempts went unseen", "Repeat with a drop, or an outage that answers with a status.")
	case !enough && w.Planned:
		return r.unproven("with so few clients it may be chance", "Repeat with 50 clients or more.")
	case !enough:
		return r.unproven("with so few clients it may be chance, or a busy machine", "Repeat with 300 clients or more.")
	case r.finding.ID == "narrow-jitter" && !w.Planned && width(w) <= heavyQueueing:
		return overDrops(f, r, w, waves)
	}
	return r
}

func width(w *view.Wave) observe.Millis {
	return w.FirstDelay.Percentile(95) - w.FirstDelay.Percentile(5)
}

// overDrops tells narrow jitter from a fixed delay that queueing has blurred. A queue only adds to a delay, by
// an amount that differs from drop to drop, and serves clients in turn. Jitter has one shape, in any order.
func overDrops(f *facts, narrow ruling, w *view.Wave, waves []*view.Wave) ruling {
	shortest := &w.ShortestDelay
	if low, high := shortest.Percentile(5), shortest.Percentile(95); shortest.N*10 >= minObserved*9 && low*10 >= high*8 {
		return raise("lockstep", "over repeated drops, 90%% of %s retried at least once between %s and %s after losing their streams",
			clients(shortest.N), low, high)
	}
	alike := 0
	for _, other := range waves {
		if other.FirstDelay.N*100 >= minObserved*95 && returned(f, other) && sameShape(w, other) && !queued(other) {
			alike++
		}
	}
	if alike < 3 || queued(w) {
		return narrow.unproven("it may be lockstep, spread out by a busy machine", "Drop the same clients three times, with their machine and the tap's as idle as can be.")
	}
	narrow.finding.Evidence += ", in each of three drops"
	return narrow
}

// queued reports whether clients came back in the order that they were cut, or in their order of the last time.
func queued(w *view.Wave) bool {
	return w.InTurn*10 > w.FirstDelay.N*6 || w.SameDelay*2 > w.FirstDelay.N
}

func sameShape(a, b *view.Wave) bool {
	for _, p := range []int{5, 25, 50, 75, 95} {
		// A percentile is known to two figures, and among 300 draws to a tenth of their range.
		at := a.FirstDelay.Percentile(p)
		if difference := at - b.FirstDelay.Percentile(p); max(difference, -difference) > max(width(a)/8, step(at)) {
			return false
		}
	}
	return true
}

// step is the distance between a percentile and the next that could have been given.
func step(percentile observe.Millis) (unit observe.Millis) {
	for unit = 1; percentile >= 100*unit; {
		unit *= 10
	}
	return unit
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
			return raise("lockstep", "%s retried together, %s after losing their streams", clients(w.Returned), p5)
		}
		return raise("lockstep", "90%% of %s retried between %s and %s after losing their streams", clients(w.Returned), p5, p95)
	case w.Hinted*2 > delays.N && !tight:
		return allWell // the server's retry: chose the window, and it spreads them
	case p1 >= max(floor, p95/5), !w.Planned && p1 >= 2*floor && p95-p5 <= heavyQueueing:
		return raise("narrow-jitter", "99%% of %s waited at least %s, and 95%% had retried by %s", clients(w.Returned), p1, p95)
	case tight && observe.ToMillis(w.LastLoss.Sub(w.FirstLoss)) > 2*queueing:
		return ruling{} // streams that end gradually make no burst, whatever the policy
	case tight:
		return raise("burst", "90%% of %s retried within %s of each other", clients(w.Returned), p95-p5)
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
	if n := len(medians); n >= 2 && medians[n-1]*10 < medians[n-2]*8 {
		return allWell
	}
	return ruling{}
}
