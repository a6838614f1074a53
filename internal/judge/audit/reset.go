package audit

import (
	"math"
	"slices"
	"time"
)

// backoffReset finds the length of stream from which the backoff starts again.
func (in *inference) backoffReset() {
	const name = "backoff-reset"
	if in.flat {
		return // there is nothing to reset
	}
	kept, reset, busy := in.recoveries()
	if reset >= 0 && kept >= reset {
		in.notLearned(name, ": a short stream reset it and a longer one did not")
		return
	}
	rung := func(i int) float64 { return float64(healthyFor[i]) }
	if reset >= 0 && kept == reset-1 {
		in.Profile["reset_after"] = setting(rung(reset))
	}
	if reset > 0 && busy != unknown {
		in.Profile["reset_from"] = map[finding]string{yes: "open", no: "event"}[busy]
	}
	switch {
	case reset == 0:
		in.resetsAtOnce = yes
		in.fail(name, resetsOnConnect, "resets on connect: a stream of %s was enough", words(moment.Seconds()))
	case reset > 0 && busy == no:
		in.fail(name, ratchet, "resets after %s with no event, and not on a stream that has events", words(rung(reset)))
	case reset > 0 && kept >= 0:
		in.pass(name, "resets after a stream of %s, and not after one of %s", words(rung(reset)), words(max(rung(kept), moment.Seconds())))
	case reset > 0:
		in.notLearned(name, ": a stream of %s resets it, and a shorter one may", words(rung(reset)))
	case kept >= 0 && rung(kept) >= 60:
		in.fail(name, ratchet, "not reset by a healthy stream of %s", words(rung(kept)))
	case in.twoLoops:
		in.notLearned(name, ": its two streams retry side by side, and their delays cannot be told apart")
	case kept >= 0:
		in.notLearned(name, ", over %s", atLeast(rung(kept)))
	default:
		in.notLearned(name, ": the backoff did not grow enough to tell")
	}
	if kept >= 0 {
		in.resetsAtOnce = no
	}
}

// recoveries returns the places in healthyFor of the longest stream that kept the backoff and the
// shortest that reset it, or -1, and whether a long stream with events reset it.
func (in *inference) recoveries() (kept, reset int, busy finding) {
	byRung, onBusy := make([]float64, len(healthyFor)), 0.0
	for _, t := range in.trials {
		grown := runOf(t)
		at := len(grown.delays)
		if t.Situation != Recovery || !t.Fresh || at < 2 || at >= len(t.Steps) || t.Steps[at].Kind != Stream || in.schedule.expect == nil {
			continue
		}
		stream := t.Steps[at]
		evidence := in.startedAgain(grown.delays, t.Steps[at:])
		if stream.WasBusy {
			onBusy += evidence
		} else {
			byRung[slices.Index(healthyFor, int((stream.Hold-moment)/time.Second))] += evidence
		}
	}
	kept, reset = -1, -1
	for rung, evidence := range byRung {
		switch found := decide(evidence); {
		case found == no:
			kept = rung
		case found == yes && reset < 0:
			reset = rung
		}
	}
	return kept, reset, decide(onBusy)
}

// decide takes the logarithm of the odds for yes.
func decide(evidence float64) finding {
	const odds = 200
	switch {
	case evidence > math.Log(odds):
		return yes
	case evidence < -math.Log(odds):
		return no
	}
	return unknown
}

// startedAgain returns the log of the odds that the delays after a stream start the schedule again, and do not carry on.
func (in *inference) startedAgain(before []float64, after []Step) float64 {
	limit, _ := in.limit()
	evidence, previous := 0.0, before[len(before)-1]
	const enough = 7 // later delays are at the ceiling either way
	for n, s := range after[:min(len(after), enough)] {
		if s.Partial || s.Doubled {
			break
		}
		chance := func(retry int) float64 {
			if limit > 0 && retry >= limit {
				return map[bool]float64{true: unlikely, false: 1}[s.Next.Came]
			}
			low, high := in.schedule.expect(retry, before[0], previous)
			return in.chanceOf(s, low, high)
		}
		evidence += math.Log(chance(n) / chance(len(before)+n))
		previous = s.delay().Seconds()
	}
	return evidence
}

// unlikely is the chance that is left for what a schedule rules out.
const unlikely = 1e-4

// chanceOf returns the density of a step's delay in a range, which is widened for the error of the fit.
func (in *inference) chanceOf(s Step, low, high float64) float64 {
	low, high = low*0.92, high*1.1+2*in.blur
	switch delay := s.delay().Seconds(); {
	case s.Next.Exited:
		return unlikely
	case !s.Next.Came:
		return min(max((high-delay)/(high-low), unlikely), 1)
	case delay < low-0.005:
		return unlikely
	case delay > high:
		// A hiccup of the machine explains a little too much, and nothing explains far too much.
		return max(0.01*math.Exp(2*(high-delay)), unlikely)
	}
	return max(1/(high-low), unlikely)
}
