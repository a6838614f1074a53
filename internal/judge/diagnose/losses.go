package diagnose

import (
	"fmt"
	"slices"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func stranded(_ *facts, c *view.CohortEvidence) ruling {
	for _, w := range slices.Backward(c.Waves) {
		if w.Away == 0 && w.MostRefusals == 0 {
			continue
		}
		// A fleet knows who gave up. At a tap, a stray or two may be people who closed a page.
		if c.Gone == 0 || (!w.Planned && c.Gone < notable(c.Total)) {
			break
		}
		return raise("stranded", "%s of %s did not come back after %s", model.Count(c.Gone), clients(c.Total), lastStraw(w))
	}
	return ruling{}
}

func lastStraw(w *view.Wave) string {
	switch {
	case w.LastStatus != 0:
		return fmt.Sprintf("a %d", w.LastStatus)
	case w.MostRefusals > 0:
		return model.CountOf(w.MostRefusals, "failed attempt")
	case w.Closed*2 > w.Lost:
		return "a clean close"
	}
	return "losing their streams"
}

// periodicDrop must not mistake one crash for a timeout: streams that began together also end at one age.
func periodicDrop(f *facts, c *view.CohortEvidence) ruling {
	for _, w := range slices.Backward(c.Waves) {
		lifetimes := &w.Unprompted
		period := lifetimes.Percentile(50)
		if lifetimes.N < minHint || period < 500 || f.since(w.LastLoss) > 2*period+w.LongestGap {
			continue
		}
		width := lifetimes.Percentile(90) - lifetimes.Percentile(10)
		again := w.Recurring >= minHint && w.Repeated*5 >= w.Recurring*4
		staggered := w.Unprompted.N == w.Lost && observe.ToMillis(w.LastLoss.Sub(w.FirstLoss)) >= 3*max(width, period/20, 300)
		if width*5 <= period && (again || staggered) {
			return raise("periodic-drop", "%s ended at an age of about %s, whenever they began", model.CountOf(lifetimes.N, "stream"), period)
		}
	}
	return ruling{}
}
