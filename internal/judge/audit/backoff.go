package audit

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"stormwatch/model"
)

// narrowFrom is the share of the longest first delay below which full jitter puts some. The finding narrow-jitter uses the same.
const narrowFrom = 0.2

func (in *inference) reconnects() {
	const name = "reconnect"
	var returns int
	var stops, waits []Step
	for _, r := range in.runs {
		switch {
		case len(r.delays) > 0:
			returns++
		case r.end == nil:
		case r.end.Next.Exited || r.end.delay().Seconds() >= max(30, 4*longest(in.rows)):
			stops = append(stops, *r.end)
		default:
			waits = append(waits, *r.end)
		}
	}
	switch {
	case len(stops) > returns/10:
		in.Profile["stop_on_reset"] = fmt.Sprintf("%d%%", 100*len(stops)/(len(stops)+returns))
		in.fail(name, neverReturns, "stayed away after %d of %s: %s", len(stops), model.CountOf(len(stops)+returns, "reset"), howItStopped(stops[0]))
	case returns > 0:
		in.pass(name, "came back after %d of %s", returns, model.CountOf(len(stops)+returns, "reset"))
	default:
		in.undecided(name, waits)
	}
}

func (in *inference) jitter() {
	const name = "jitter"
	s := in.schedule
	if s.jitter != "" {
		in.Profile["jitter"] = s.jitter
	}
	if s.exactFirst && s.jitter != "" {
		in.Profile["exact_first"] = "true"
	}
	drawn := "drawn each time"
	switch {
	case s.baseUpTo > 0:
		drawn = "drawn once for each process"
		if s.baseKnown {
			in.Profile["base"] = setting(s.base) + ".." + setting(s.baseUpTo)
		}
	case s.added[1] > 0:
		in.Profile["added_delay"] = setting(s.added[0]) + ".." + setting(s.added[1])
	case s.baseKnown:
		in.Profile["base"] = setting(s.base)
	}
	if len(in.rows) == 0 || len(in.rows[0].delays) < 5 {
		in.notLearned(name, ": too few first delays")
		return
	}
	first := in.rows[0]
	k, least, top := len(first.delays), first.least(), first.quantile(0.95)
	seen := fmt.Sprintf("%d first delays from %s to %s", k, words(least), words(first.most()))
	if s.expect != nil && s.jitter != "" {
		seen += ", " + drawn
	}
	switch {
	case s.jitter == "full", least < narrowFrom*top && first.spread() > 3*in.blur && s.jitter == "":
		in.pass(name, "full: %s", seen)
	case first.tight(in.blur):
		meant := intended(least, in.blur)
		within, share := first.most()-meant, "all"
		if within > 2*in.blur {
			within, share = first.quantile(0.75)-meant, "three in four"
		}
		in.fail(name, lockstep, "none: %d first delays, %s within %s of %s", k, share, words(math.Ceil(within*1000)/1000), words(meant))
	case least < narrowFrom*top && first.spread() > 3*in.blur:
		in.pass(name, "wide: %s", seen)
	case least >= narrowFrom*top && math.Pow(1-least/first.most(), float64(k-1)) < 0.002: // full jitter would rarely miss the bottom so
		kind := "narrow"
		if s.jitter == "" {
			kind = "narrow or none"
		}
		in.fail(name, narrowJitter, "%s: %s", kind, seen)
	default:
		in.notLearned(name, ": %s", seen)
	}
}

func (in *inference) backoff() {
	const name = "backoff"
	s := in.schedule
	if s.multiplier > 0 {
		in.Profile["multiplier"] = strconv.FormatFloat(s.multiplier, 'f', -1, 64)
	}
	switch {
	case s.multiplier == 1:
		in.fail(name, noBackoff, "no growth over %s", model.CountOf(len(in.rows)-1, "refusal"))
	case s.multiplier > 1:
		in.pass(name, "the delay grows × %v", s.multiplier)
	case s.jitter == "decorrelated":
		in.pass(name, "each delay is up to 3 × the last")
	case len(s.steps) > 1:
		in.Profile["steps"] = listed(s.steps, setting, ",")
		added := ""
		if s.added[1] > 0 {
			added = fmt.Sprintf(", each with %s to %s more", words(s.added[0]), words(s.added[1]))
		}
		if s.steps[len(s.steps)-1] > s.steps[0]*1.2 {
			in.pass(name, "steps of %s%s", listed(s.steps, words, ", "), added)
		} else {
			in.fail(name, noBackoff, "steps of %s", listed(s.steps, words, ", "))
		}
	case len(in.rows) < 3:
		in.notLearned(name, ": too few retries in a row")
	default:
		// Growth can be plain to see in delays that follow no schedule that a profile can hold.
		for n, r := range slices.Backward(in.rows) {
			if len(r.delays) >= 3 && r.quantile(0.5) > 2*in.rows[0].most()+in.blur {
				in.pass(name, "grows to about %s by retry %d, at a rate that was not learned", words(about(r.quantile(0.5))), n+1)
				return
			}
		}
		in.notLearned(name, ": the delays fit no known schedule")
	}
}

func (in *inference) ceiling() {
	const name = "ceiling"
	s := in.schedule
	if s.ceiling > 0 {
		in.Profile["ceiling"] = setting(s.ceiling)
	}
	limit, _ := in.limit()
	switch {
	case s.hardCeiling:
		in.Profile["hard_ceiling"] = "true"
		in.fail(name, jitterLost, "%s, at which the jitter is lost", words(s.ceiling))
	case s.ceiling > 0:
		in.pass(name, "%s", words(s.ceiling))
	case s.multiplier == 1, limit > 0: // there is nothing to bound
	case len(in.rows) == 0:
		in.unseen(name)
	case s.expect == nil, s.added[1] > 0:
		in.notLearned(name, ": the longest delay was %s", words(longest(in.rows)))
	default:
		_, high := s.expect(0, in.rows[0].least(), 0)
		bound := max(longest(in.rows)-in.blur, 0)
		if s.jitter != "none" && s.baseKnown && s.base > 0 {
			bound /= max(high/s.base, 1) // a delay can lie above its window
		}
		in.notLearned(name, ", over %s", atLeast(bound))
	}
}

// limit returns the retries after which every run ended for good, and one such end. It is 0 if there is none.
func (in *inference) limit() (int, Step) {
	var ends []Step
	for _, r := range in.runs {
		if len(r.delays) == len(in.rows) && r.end != nil && (r.end.Next.Exited || r.end.delay().Seconds() > max(20, 4*longest(in.rows))) {
			ends = append(ends, *r.end)
		}
	}
	if len(ends) == 0 || len(in.rows) == 0 || len(ends) < min(3, len(in.rows[len(in.rows)-1].delays)) {
		return 0, Step{}
	}
	return len(in.rows), ends[0]
}

func (in *inference) attemptLimit() {
	const name = "attempt-limit"
	// A client passes if it outlasts an outage of this many seconds, or of mostRefusals.
	const outage = 60
	var lasted float64
	var refusals int
	var stops []run
	for _, r := range in.runs {
		var sum float64
		for _, delay := range r.delays {
			sum += delay
		}
		if sum > lasted {
			lasted, refusals = sum, len(r.delays)-1
		}
		if len(r.delays) > 0 && r.end != nil && (r.end.Next.Exited || r.end.delay().Seconds() > max(20, 4*longest(in.rows))) {
			stops = append(stops, r)
		}
	}
	limit, end := in.limit()
	sameCount := !slices.ContainsFunc(stops, func(r run) bool { return len(r.delays) != limit })
	switch {
	case limit > 0 && sameCount:
		in.Profile["max_attempts"] = strconv.Itoa(limit)
		in.fail(name, givesUp, "gives up after %s: %s", model.CountOf(limit, "attempt"), howItStopped(end))
	case len(stops) >= 2:
		in.fail(name, givesUp, "gives up within %s, after no fixed number of attempts: %s", words(math.Ceil(lasted)), howItStopped(*stops[0].end))
	case len(stops) == 0 && (lasted >= outage || refusals >= mostRefusals):
		in.pass(name, "still trying after %s in %s", model.CountOf(refusals, "refusal"), atLeast(lasted))
	case refusals > 0:
		in.notLearned(name, ", over %s and %s", atLeast(lasted), model.CountOf(refusals, "refusal"))
	default:
		in.unseen(name)
	}
}
