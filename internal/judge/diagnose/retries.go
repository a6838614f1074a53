package diagnose

import (
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// minRefused is how many refused clients it takes to tell a policy from chance.
const minRefused = 30

func noBackoff(_ *facts, w *view.Wave) ruling {
	if n := w.Collapsed; n >= 3 && n*5 >= w.Refused {
		r := raise("no-backoff", "%s backed off to %s, and then retried about every %s while still refused",
			clients(n), w.CollapsedFrom.Percentile(50), w.CollapsedTo.Percentile(50))
		r.finding.Fix = "Look for a delay that overflows, or an attempt counter that resets. Limit the exponent before computing the delay."
		return r
	}
	// Clients still in their third wait count against the finding: the short waits end first.
	switch grew := w.ThirdGap.N - w.NoGrowth; {
	case w.NoGrowth > 0 && w.NoGrowth*2 >= w.Refused:
		r := raise("no-backoff", "%s of %s did not slow down: they waited %s after the third refusal, and %s after the first",
			model.Count(w.NoGrowth), clients(w.Refused), w.ThirdGap.Percentile(50), w.FirstGap.Percentile(50))
		if w.Refused >= minRefused {
			return r
		}
		if w.NoGrowth >= 10 {
			return r.unproven("with so few clients it may be chance", "Repeat with a longer outage, or 30 clients or more.")
		}
	case w.Refused >= minRefused && grew*2 > w.Refused:
		return allWell
	}
	return ruling{}
}

func retryAfterIgnored(_ *facts, w *view.Wave) ruling {
	switch {
	case w.Early >= notable(w.Told):
		return raise("retry-after-ignored", "%s of %s retried too early: after about %s, when told to wait %s",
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
		return raise("retry-after-echo", "%s were all told to wait %s, and %s came just as that time ran out",
			clients(w.Told), high, model.CountOf(w.Punctual, "attempt"))
	}
	return ruling{}
}

func generatorLimited(_ *facts, w *view.Wave) ruling {
	const tooLate observe.Millis = 500
	switch late := w.Late.Percentile(95); {
	case w.Local > 0:
		return raise("generator-limited", "%s failed because the fleet ran out of files or ports", model.CountOf(w.Local, "attempt"))
	case w.Late.N < minHint:
		return ruling{}
	case late > tooLate:
		return raise("generator-limited", "5%% of %s were made more than %s late, because the fleet is overloaded", model.CountOf(w.Late.N, "attempt"), late)
	}
	return allWell
}
