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

// immediate is the delay, in seconds, under which a first retry is no step of a backoff: many clients try once at once.
const immediate = 0.1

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
	switch late := in.lostJitter(); {
	case late != "" && !first.tight(in.blur):
		delete(in.Profile, "jitter")
		in.fail(name, lockstep, "%s", late)
	case s.jitter == "full", least < narrowFrom*top && first.spread() > 3*in.blur && s.jitter == "":
		in.pass(name, "full: %s", seen)
	case in.isBusy() && least < in.blur && first.spread() > BusyFrom.Seconds() && (least >= narrowFrom*top || first.tight(in.blur)):
		in.notLearned(name, ": %s, which this busy machine may have spread out or held up", seen)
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
	} else if len(s.steps) > 1 {
		in.Profile["steps"] = listed(s.steps, setting, ",")
	}
	grows, measured := in.growth()
	in.flat = grows == no
	switch lost := in.lostBackoff(); {
	case grows == no:
		in.fail(name, noBackoff, "%s", measured)
	case lost != "":
		// The delays of a new process would flatter the client in a plan.
		for _, key := range []string{"base", "multiplier", "steps"} {
			delete(in.Profile, key)
		}
		in.fail(name, backoffLost, "%s", lost)
	case grows == unknown:
		in.notLearned(name, ": %s", measured)
	case len(in.laterRows(LateRefusals)) < 2:
		in.notLearned(name, " after a healthy stream. In a new process: %s", measured)
	default:
		in.pass(name, "%s", measured)
	}
}

// growth says whether the delays of a new process grow, and how.
func (in *inference) growth() (finding, string) {
	switch s := in.schedule; {
	case s.multiplier == 1:
		return no, "no growth over " + model.CountOf(len(in.rows)-1, "refusal")
	case s.multiplier > 1:
		return yes, fmt.Sprintf("the delay grows × %v", s.multiplier)
	case s.jitter == "decorrelated":
		return yes, "each delay is up to 3 × the last"
	case len(s.steps) > 1:
		measured, start := "steps of "+listed(s.steps, words, ", "), s.steps[0]
		if s.added[1] > 0 {
			measured += fmt.Sprintf(", each with %s to %s more", words(s.added[0]), words(s.added[1]))
		} else if start < immediate {
			start = s.steps[1]
		}
		if s.steps[len(s.steps)-1] > start*1.2 {
			return yes, measured
		}
		return no, "no growth: " + measured
	}
	// Growth, or the lack of it, can be plain to see in delays that follow no schedule that a profile can hold.
	early, late, refusals := trend(in.wholeRuns(), in.blur)
	switch {
	case refusals > 0 && late <= 1.25*early+LeastBlur.Seconds():
		return no, fmt.Sprintf("no growth over %s: it retries about every %s", model.CountOf(refusals, "refusal"), words(about(late)))
	case refusals > 0 && late >= 2*early+in.blur:
		return yes, fmt.Sprintf("grows from about %s to about %s, at a rate that was not learned", words(about(early)), words(about(late)))
	case len(in.rows) < 3:
		return unknown, "too few retries in a row"
	}
	start := in.rows[0]
	if start.quantile(0.5) < immediate {
		start = in.rows[1]
	}
	for n, r := range slices.Backward(in.rows) {
		if len(r.delays) >= 3 && r.quantile(0.5) > 2*start.most()+in.blur {
			return yes, fmt.Sprintf("grows to about %s by retry %d, at a rate that was not learned", words(about(r.quantile(0.5))), n+1)
		}
	}
	return unknown, "the delays neither grow clearly nor stay level"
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
	case in.flat: // there is nothing to bound
	case s.ceiling > 0:
		if lost, why := in.lostCeiling(); lost != "" {
			delete(in.Profile, "ceiling")
			in.fail(name, why, "%s", lost)
			return
		}
		in.pass(name, "%s", words(s.ceiling))
	case limit > 0:
	case in.twoLoops:
		in.notLearned(name, ": its two streams retry side by side, and their delays cannot be told apart")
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
