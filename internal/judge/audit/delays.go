package audit

import (
	"math"
	"slices"
	"time"
)

// row holds the delays, in seconds, that different processes took before the same retry.
type row struct {
	// delays is sorted. over holds the waits that were cut short: the delay was longer.
	delays, over []float64
}

func (r row) least() float64 { return r.delays[0] }
func (r row) most() float64  { return r.delays[len(r.delays)-1] }

func (r row) quantile(q float64) float64 { return r.delays[int(q*float64(len(r.delays)-1))] }

// spread leaves out the slowest, which a busy machine may have held up.
func (r row) spread() float64 { return r.quantile(0.75) - r.least() }

// tight reports whether the machine alone could have spread the row so.
func (r row) tight(blur float64) bool { return r.spread() <= blur+r.least()/200 }

// run is the delays of one process from its first lost stream through a run of refusals.
type run struct {
	delays []float64
	// end is the step after which it did not come back, if there is one.
	end *Step
	// closed is set if the stream was closed cleanly, because the client stays away after a reset.
	closed bool
}

// runOf returns the run that a trial begins with, which may be empty.
func runOf(t Trial) run {
	if t.Situation == CleanClose || t.Situation == LateRefusals {
		return run{} // a client may have another delay for these
	}
	return runFrom(t.Steps, HangUp)
}

// runFrom returns the delays after a lost stream, and after each refusal of one kind that follows it.
func runFrom(steps []Step, refusal AnswerKind) (r run) {
	r.closed = steps[0].End == Close
	for n, s := range steps {
		plainLoss := s.Kind == Stream && s.End != Silence && s.Hint == 0 && s.PortClosed == 0
		if s.Partial || s.Doubled || (n == 0 && !plainLoss) || (n > 0 && s.Kind != refusal) {
			break
		}
		if !s.Next.Came {
			r.end = &s
			break
		}
		r.delays = append(r.delays, s.delay().Seconds())
	}
	return r
}

// upTo cuts each run after so many delays.
func upTo(runs []run, delays int) (cut []run) {
	for _, r := range runs {
		cut = append(cut, run{delays: r.delays[:min(len(r.delays), delays)]})
	}
	return cut
}

func rowsOf(runs []run) (rows []row) {
	for _, r := range runs {
		for n, delay := range r.delays {
			if n == len(rows) {
				rows = append(rows, row{})
			}
			rows[n].delays = append(rows[n].delays, delay)
		}
	}
	for _, r := range runs {
		if n := len(r.delays); r.end != nil && !r.end.Next.Exited && n < len(rows) {
			rows[n].over = append(rows[n].over, r.end.delay().Seconds())
		}
	}
	for _, r := range rows {
		slices.Sort(r.delays)
	}
	return rows
}

func longest(rows []row) (most float64) {
	for _, r := range rows {
		most = max(most, r.most())
	}
	return most
}

// pileAtTop returns the delay at which the longest ones pile up, as under a ceiling with no jitter, or 0.
func pileAtTop(rows []row, blur float64) float64 {
	var all []float64
	for _, r := range rows {
		all = append(all, r.delays...)
	}
	slices.Sort(all)
	var from, piled int
	for i, delay := range all {
		if to, _ := slices.BinarySearch(all, delay+blur); to-i > piled && delay > all[len(all)-1]*0.97-1 {
			from, piled = i, to-i
		}
	}
	const least = 8
	if piled < least || all[from] < 8*blur {
		return 0
	}
	upperHalf, _ := slices.BinarySearch(all, all[from]/2)
	justBelow, _ := slices.BinarySearch(all, all[from]-3*blur)
	if above := len(all) - from - piled; above > piled/4 || from-justBelow > piled/3 || from-upperHalf > 3*piled {
		return 0
	}
	return all[from+piled/4]
}

// looksUniform tests positions from 0 to 1, by Kolmogorov and Smirnov. It rejects a true fit about once in 10,000.
func looksUniform(positions []float64) bool {
	slices.Sort(positions)
	n := float64(len(positions))
	for i, at := range positions {
		if math.Abs(min(max(at, 0), 1)-(float64(i)+0.5)/n) > 2.2/math.Sqrt(n)+0.02 {
			return false
		}
	}
	return true
}

// roundest returns the number with the fewest digits from low to high, and of those the nearest to value.
func roundest(value, low, high float64) float64 {
	for power := 4; power > -4; power-- {
		for _, step := range []float64{math.Pow10(power), math.Pow10(power) / 2} {
			if round := math.Round(value/step) * step; round >= low && round <= high {
				return math.Round(round*1e4) / 1e4
			}
		}
	}
	return value
}

// intended returns the time that a client most likely meant, by a measurement that can only be late.
func intended(seconds, blur float64) float64 {
	if seconds < 0.008 {
		return 0
	}
	return roundest(seconds, seconds-min(blur/2+seconds/100, seconds*0.15+0.003), seconds*1.005+0.001)
}

func about(value float64) float64 { return roundest(value, value*0.955, value*1.045) }

func duration(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds*1000)) * time.Millisecond
}
