package diagnose

import (
	"cmp"
	"math"
	"slices"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func periodicDrop(f *facts, c *view.CohortEvidence) ruling {
	return cmp.Or(heartbeatRace(f, c), sameAge(f, c))
}

// sameAge must not mistake one crash for a timeout: streams that began together also end at one age.
func sameAge(f *facts, c *view.CohortEvidence) ruling {
	for _, w := range slices.Backward(c.Waves) {
		lifetimes := &w.Unprompted
		period := lifetimes.Percentile(50)
		if lifetimes.N < minHint || period < 500 || f.since(w.LastLoss) > 2*period+w.LongestGap {
			continue
		}
		width := lifetimes.Percentile(90) - lifetimes.Percentile(10)
		again := w.Recurring >= minHint && w.Repeated*5 >= w.Recurring*4
		// The middle of the ends, or a few strays around one crash would make it look spread out.
		middle := w.EndedAfter.Percentile(75) - w.EndedAfter.Percentile(25)
		staggered := w.Unprompted.N == w.Lost && 2*middle >= 3*max(width, period/20, 300)
		if width*5 <= period && (again || staggered) {
			r := raise("periodic-drop", "%s ended at an age of about %s, whenever they began", model.CountOf(lifetimes.N, "stream"), period)
			if n := len(c.Endings); n > 0 && c.Endings[n-1].Idle*2 < period && c.Endings[n/2].Idle*2 < period {
				r.finding.Evidence += ", and though they carried bytes"
				r.finding.Fix = "Raise the limit on a stream's age in the server or a proxy, or draw it at random for each stream."
			}
			return r
		}
	}
	return ruling{}
}

// heartbeatRace finds an idle limit that a heartbeat sometimes misses. Ages then differ, by whole heartbeats,
// but every stream ends after the same silence.
func heartbeatRace(f *facts, c *view.CohortEvidence) ruling {
	const minEndings = 10
	if len(c.Endings) < minEndings {
		return ruling{}
	}
	idles := make([]observe.Millis, len(c.Endings))
	for i, e := range c.Endings {
		idles[i] = e.Idle
	}
	slices.Sort(idles)
	limit := idles[len(idles)/2]
	alike := slices.DeleteFunc(slices.Clone(c.Endings), func(e view.Ending) bool { return max(e.Idle-limit, limit-e.Idle) > 100+limit/25 })
	if len(alike) < minEndings || len(alike)*4 < len(c.Endings)*3 || limit < 500 {
		return ruling{}
	}
	byAge := func(a, b view.Ending) int { return cmp.Compare(a.Lifetime, b.Lifetime) }
	youngest, oldest := slices.MinFunc(alike, byAge).Lifetime, slices.MaxFunc(alike, byAge).Lifetime
	// Any heartbeat can lose the race, so some streams end young.
	if youngest > limit*7/2 || !outlastsHeartbeat(alike) {
		return ruling{}
	}
	first, last := alike[0].At, alike[len(alike)-1].At
	// Streams that fell quiet together and were cut together show one silence too.
	if observe.ToMillis(last.Sub(first)) < limit*3/4 || f.since(last) > 3*oldest {
		return ruling{}
	}
	return raise("periodic-drop", "%s of the latest %s ended after a silence of about %s, at ages up to %s: the heartbeat races an idle limit, or is slower",
		model.Count(len(alike)), model.CountOf(len(c.Endings), "stream"), limit, oldest)
}

// outlastsHeartbeat reports whether the last silences differ from the pauses before them. They are the same
// when a server looks at a stream's age just before each heartbeat, which is sound.
func outlastsHeartbeat(endings []view.Ending) bool {
	var survivors, lead, unrelated int
	for _, e := range endings {
		before := e.Lifetime - e.Idle
		beats := (before + e.Idle/2) / e.Idle
		if beats == 0 {
			continue
		}
		survivors++
		excess := e.Idle - before/beats
		if max(excess, -excess) >= 3 {
			lead += cmp.Compare(excess, 0)
		}
		if max(excess, -excess)*beats > e.Idle/10 {
			unrelated++ // the bytes before keep no time with the stream's start
		}
	}
	// A busy machine blurs both ways, so the longer ones must lead by more than chance.
	return survivors >= 5 && (float64(lead) >= 2.4*math.Sqrt(float64(survivors)) || unrelated*2 > survivors)
}
