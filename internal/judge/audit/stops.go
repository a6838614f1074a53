package audit

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"stormwatch/model"
)

func (in *inference) reconnects() {
	const name = "reconnect"
	var returns int
	var stops, waits []Step
	for _, r := range in.runs {
		switch {
		case r.closed:
		case len(r.delays) > 0:
			returns++
		case r.end == nil:
		case r.end.Next.Exited || r.end.delay().Seconds() >= max(30, 4*longest(in.rows)):
			stops = append(stops, *r.end)
		default:
			waits = append(waits, *r.end)
		}
	}
	switch late, stopsLate := in.laterStop(0, 0); {
	case len(stops) > returns/10:
		in.Profile["stop_on_reset"] = fmt.Sprintf("%d%%", 100*len(stops)/(len(stops)+returns))
		in.fail(name, neverReturns, "stayed away after %d of %s: %s", len(stops), model.CountOf(len(stops)+returns, "reset"), howItStopped(stops[0]))
	case stopsLate && returns > 0:
		in.Profile["stop_on_reset"] = "100%" // in production, every stream is a long one
		in.fail(name, neverReturns, "comes back after a short stream, but not %s: %s", late.circumstance(), howItStopped(*late.end))
	case returns > 0:
		in.pass(name, "came back after %d of %s", returns, model.CountOf(len(stops)+returns, "reset"))
	default:
		in.undecided(name, waits)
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
	const enough = 60
	var lasted float64
	var refusals int
	var stops []run
	for _, r := range in.wholeRuns() {
		var sum float64
		for _, delay := range r.delays {
			sum += delay
		}
		if sum > lasted {
			lasted, refusals = sum, len(r.delays)-1
		}
		if len(r.delays) > 0 && r.end != nil && (r.end.Next.Exited || r.end.delay().Seconds() > max(20, 4*longest(in.rows), 4*slices.Max(r.delays))) {
			stops = append(stops, r)
		}
	}
	limit, end := in.limit()
	sameCount := !slices.ContainsFunc(stops, func(r run) bool { return len(r.delays) != limit })
	switch late, stopsLate := in.laterStop(1, mostRefusals); {
	case limit > 0 && sameCount:
		in.Profile["max_attempts"] = strconv.Itoa(limit)
		in.fail(name, givesUp, "gives up after %s: %s", model.CountOf(limit, "attempt"), howItStopped(end))
	case len(stops) >= 2:
		in.fail(name, givesUp, "gives up within %s, after no fixed number of attempts: %s", words(math.Ceil(lasted)), howItStopped(*stops[0].end))
	case stopsLate:
		in.fail(name, givesUp, "%s it gives up after %s: %s", late.circumstance(), model.CountOf(len(late.delays), "attempt"), howItStopped(*late.end))
	case len(stops) == 0 && (lasted >= enough || refusals >= mostRefusals):
		in.pass(name, "still trying after %s in %s", model.CountOf(refusals, "refusal"), atLeast(lasted))
	case refusals > 0:
		in.notLearned(name, ", over %s and %s", atLeast(lasted), model.CountOf(refusals, "refusal"))
	default:
		in.unseen(name)
	}
}

// wholeRuns also has those of a client with two loops. The attempts of both cannot be told apart, but they can be counted.
func (in *inference) wholeRuns() (runs []run) {
	if !in.twoLoops {
		return in.runs
	}
	for _, t := range in.trials {
		if t.Situation == Refusals {
			runs = append(runs, runOf(t))
		}
	}
	return runs
}
