package audit

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"stormwatch/model"
)

// A new process that is refused shows the backoff as it was designed. This file looks for what becomes of it
// later: after a healthy stream, on an answer in place of a broken connection, and deep into an outage.

// laterRun is a run of refusals that is compared with those of new processes.
type laterRun struct {
	run
	// after is the length of the stream before it.
	after     time.Duration
	situation Situation
}

func (r laterRun) circumstance() string {
	if r.situation == StatusRun {
		return "refused with 503"
	}
	return "after a stream of " + atLeast(r.after.Seconds())
}

func (in *inference) laterRuns() (runs []laterRun) {
	for _, t := range in.trials {
		steps := t.Steps
		switch t.Situation {
		case LateRefusals, StatusRun:
		case Recovery:
			steps = steps[min(max(len(runOf(t).delays), 1), len(steps)):]
		default:
			continue
		}
		if len(steps) > 0 && steps[0].Kind == Stream && (t.Situation == StatusRun || steps[0].Hold > time.Second) {
			refusal := map[Situation]AnswerKind{StatusRun: Status}[t.Situation]
			runs = append(runs, laterRun{runFrom(steps, cmp.Or(refusal, HangUp)), steps[0].Hold, t.Situation})
		}
	}
	slices.SortStableFunc(runs, func(a, b laterRun) int { return cmp.Compare(a.after, b.after) })
	return runs
}

func (in *inference) laterRows(situation Situation) []row {
	var runs []run
	for _, r := range in.later {
		if r.situation == situation {
			runs = append(runs, r.run)
		}
	}
	return rowsOf(runs)
}

// lostBackoff says where a backoff that grows at first no longer holds the client back. It is empty if it always did.
func (in *inference) lostBackoff() string {
	if in.twoLoops {
		return ""
	}
	if fall, found := collapse(in.rows, in.blur); found {
		return fall.String()
	}
	for _, r := range in.later {
		if attempts, took, usual := in.hurried(r.run); attempts > 0 {
			return fmt.Sprintf("%s it made %d attempts in %s, where a new process that is cut off makes up to %d", r.circumstance(), attempts, words(took), usual)
		}
	}
	for _, later := range []struct {
		Situation
		when string
	}{{LateRefusals, "after a healthy stream"}, {StatusRun, "refused with 503"}} {
		if fall, found := collapse(in.laterRows(later.Situation), in.blur); found {
			return later.when + ", " + fall.String()
		}
	}
	return ""
}

// hurried returns the longest start of a run that has far more attempts than any new process made in the same time.
func (in *inference) hurried(r run) (attempts int, took float64, usual int) {
	factor, witnesses := 2.0, 3
	if in.schedule.jitter == "none" && in.schedule.baseUpTo == 0 && in.schedule.added[1] == 0 {
		factor, witnesses = 1.3, 1
	}
	var elapsed float64
	for n, delay := range r.delays {
		elapsed += delay
		var most, lasted int
		for _, fresh := range in.runs {
			made, stillRunning := fresh.attemptsWithin(elapsed, in.blur/2)
			if most = max(most, made); stillRunning {
				lasted++
			}
		}
		if lasted >= witnesses && float64(n+1) >= factor*float64(most)+4 {
			attempts, took, usual = n+1, elapsed, most
		}
	}
	return attempts, took, usual
}

// attemptsWithin counts the attempts of a run's first seconds, and reports whether it went on beyond them.
// The machine may have made each so late.
func (r run) attemptsWithin(seconds, late float64) (attempts int, stillRunning bool) {
	for n, delay := range r.delays {
		if seconds -= max(delay-late, 0); seconds < 0 {
			return n, true
		}
	}
	return len(r.delays), false
}

// fall is a drop of the delays in the middle of a run, as when a number overflows.
type fall struct {
	// at is the first retry, from 0, that came too soon.
	at       int
	from, to float64
}

func (f fall) String() string {
	return fmt.Sprintf("the delay falls from about %s to about %s after %s", words(about(f.from)), words(f.to), model.CountOf(f.at, "refusal"))
}

// collapse finds the retry from which the delays are too short for any jitter of a window that they have reached.
// If k delays are drawn evenly from 0 to a window, their sum is under x windows with a chance of at most xᵏ/k!.
func collapse(rows []row, blur float64) (fall, bool) {
	const unheardOf, enough = 1e-9, 40
	var peak float64
	for at := 1; at < len(rows) && len(rows[at].delays) >= 2; at++ {
		if peak = max(peak, rows[at-1].quantile(0.5)-blur); peak <= blur || rows[at].quantile(0.5) > peak/2 {
			continue
		}
		var sum, k float64
		for _, r := range rows[at:] {
			if len(r.delays) < 2 || k >= enough {
				break
			}
			for _, delay := range r.delays {
				sum, k = sum+delay, k+1
			}
			logFactorial, _ := math.Lgamma(k + 1)
			if k*math.Log(max(sum, 0.001)/peak)-logFactorial < math.Log(unheardOf) {
				return fallAmong(rows, at, peak+blur, blur), true
			}
		}
	}
	return fall{}, false
}

// fallAmong places a fall that the rows show from one on. With jitter, those just before it can be low by chance.
func fallAmong(rows []row, from int, peak, blur float64) fall {
	const lookAhead = 10
	last := min(from+lookAhead, len(rows)-1)
	level := rows[last].most()
	for last > from && rows[last-1].quantile(0.5) <= 2*level+blur {
		last--
	}
	return fall{last, peak, rows[last].quantile(0.5)}
}

// lostCeiling says how a ceiling that holds for new processes fails after a healthy stream, and why that matters.
func (in *inference) lostCeiling() (measured string, why advice) {
	s, rows := in.schedule, in.laterRows(LateRefusals)
	var over int
	for _, r := range rows {
		over += count(r.delays, func(delay float64) bool { return delay > 1.5*max(longest(in.rows), s.ceiling)+1+in.blur })
	}
	switch pile := pileAtTop(rows, in.blur); {
	case in.twoLoops:
	case over >= 2:
		return fmt.Sprintf("%s at first, but after a healthy stream it waited up to %s", words(s.ceiling), words(longest(rows))), ceilingLost
	case pile > 2*in.rows[0].most() && s.jitter != "none" && s.jitter != "":
		return fmt.Sprintf("%s, at which the jitter is lost after a healthy stream", words(intended(pile, in.blur))), jitterLost
	}
	return "", advice{}
}

// lostJitter says whether clients that spread out when they are new come back together after a long stream.
func (in *inference) lostJitter() string {
	const enough = 5
	var old row
	var seen string
	for _, r := range slices.Backward(in.later) {
		if len(r.delays) == 0 || r.situation == StatusRun {
			continue
		}
		old.delays = append(old.delays, r.delays[0])
		slices.Sort(old.delays)
		k, width := float64(len(old.delays)), old.most()-old.least()
		// A backoff that was not reset may stand at a ceiling with no jitter, which is another check's to report.
		if k >= enough && width <= 2*in.blur && old.least() <= in.rows[0].most() && k*math.Pow((width+in.blur/5)/in.rows[0].spread(), k-1) < 1e-5 {
			seen = fmt.Sprintf("none after a stream of %s or more: %.0f first delays, all within %s of %s",
				atLeast(r.after.Seconds()), k, words(max(width, 0.001)), words(old.least()))
		}
	}
	return seen
}

// laterStop returns a run that the client ended for good after at least so many retries, and at most so many.
func (in *inference) laterStop(least, most int) (laterRun, bool) {
	for _, r := range in.later {
		// A client that stops at a 503 or two is for the check of statuses.
		retries := len(r.delays)
		if r.situation == Recovery || r.end == nil || retries < least || retries > most || (r.situation == StatusRun && retries < 3) {
			continue
		}
		if r.end.Next.Exited || r.end.delay().Seconds() > max(20, 5*longest(in.rows), 5*slices.Max(append([]float64{0}, r.delays...))) {
			return r, true
		}
	}
	return laterRun{}, false
}

// trend compares the mean delay in the second half of runs with that at their start. It needs no schedule to fit.
func trend(runs []run, blur float64) (early, late float64, refusals int) {
	const shortest = 6
	var starts, ends []float64
	for _, r := range runs {
		if len(r.delays) < shortest {
			continue
		}
		// A first retry at once, or a duplicate attempt from a second timer, is no step of the backoff.
		floor := min(immediate+blur/5, row{delays: slices.Sorted(slices.Values(r.delays))}.quantile(0.75)/4)
		delays := slices.DeleteFunc(slices.Clone(r.delays), func(delay float64) bool { return delay < floor })
		starts, ends, refusals = append(starts, delays[:2]...), append(ends, delays[len(delays)/2:]...), max(refusals, len(r.delays)-1)
	}
	if len(ends) < 2*shortest {
		return 0, 0, 0
	}
	return mean(starts), mean(ends), refusals
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}
