package diagnose

import (
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// minRefused is how many refused clients it takes to tell a policy from chance.
const minRefused = 30

func noBackoff(_ *facts, w *view.Wave) ruling {
	// Clients still in their third wait count against the finding: the short waits end first.
	switch grew := w.ThirdGap.N - w.NoGrowth; {
	case w.NoGrowth > 0 && w.NoGrowth*2 >= w.Refused:
		r := raise("no-backoff", "%s of %s refused three times waited no longer the third time (median %s) than the first (%s)",
			model.Count(w.NoGrowth), clients(w.Refused), w.ThirdGap.Percentile(50), w.FirstGap.Percentile(50))
		if w.Refused >= minRefused {
			return r
		}
		if w.NoGrowth >= 10 {
			return r.unproven("that is too few to tell policy from chance", "Repeat with a longer outage, or 30 clients or more.")
		}
	case w.Refused >= minRefused && grew*2 > w.Refused:
		return allWell
	}
	return ruling{}
}

func retryAfterIgnored(_ *facts, w *view.Wave) ruling {
	switch {
	case w.Early >= notable(w.Told):
		return raise("retry-after-ignored", "%s of %s came back early: after %s at the median, when told to wait %s",
			model.Count(w.Early), clients(w.Told), w.EarlyGap.Percentile(50), w.RetryAfter.Percentile(50))
	case w.Told >= minRefused && w.Away == 0:
		return allWell
	}
	return ruling{}
}

func retryAfterEcho(_ *facts, w *view.Wave) ruling {
	if w.Told < minRefused {
		return ruling{}
	}
	low, high := w.RetryAfter.Percentile(5), w.RetryAfter.Percentile(95)
	switch {
	case low*10 < high*9:
		return allWell
	case w.Punctual >= minRefused && w.Punctual*2 >= w.Told && w.Early*2 < w.Told:
		return raise("retry-after-echo", "%s were all told to wait %s, and %s came just as it ran out",
			clients(w.Told), high, model.CountOf(w.Punctual, "attempt"))
	}
	return ruling{}
}

func generatorLimited(_ *facts, w *view.Wave) ruling {
	const tooLate observe.Millis = 500
	switch late := w.Late.Percentile(95); {
	case w.Local > 0:
		return raise("generator-limited", "%s failed for want of files or ports", model.CountOf(w.Local, "attempt"))
	case w.Late.N < minHint:
		return ruling{}
	case late > tooLate:
		return raise("generator-limited", "5%% of %s were made more than %s after their plan", model.CountOf(w.Late.N, "attempt"), late)
	}
	return allWell
}
