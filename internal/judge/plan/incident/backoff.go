package incident

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

const (
	// Delays past mostRows in a backoff are taken together, and a row needs fewestInRow of them.
	mostRows    = 20
	fewestInRow = 5
)

// measureRetries gives a cohort the keys that its waits show.
func (in *Incident) measureRetries(c *Cohort, waits []*wait) {
	var unseen []string
	own := waits
	for _, asked := range []struct {
		key, header string
		wait        func(*event) float64
	}{
		{"retry_after", "Retry-After", func(e *event) float64 { return e.retryAfter }},
		{"retry_hint", "retry:", func(e *event) float64 { return e.hint }},
	} {
		switch told, follows := obeys(waits, asked.wait); {
		case !told:
			unseen = append(unseen, asked.header)
		case follows:
			c.set(asked.key, "honour")
			c.Habits = append(c.Habits, "they follow "+asked.header)
			own = slices.DeleteFunc(slices.Clone(own), func(w *wait) bool { return asked.wait(w.after) > 0 })
		default:
			c.set(asked.key, "ignore")
		}
	}
	if len(unseen) > 0 {
		c.Assumed = append(c.Assumed, "they ignore "+strings.Join(unseen, " and "))
	}
	switch rows := in.rowsOf(own); {
	case len(rows) > 0 && describeOwnBase(c, own, rows[0]):
	case len(rows) > 0:
		fitSchedule(rows).describe(c, rows)
	default:
		c.Assumed = append(c.Assumed, "their own delay is that of the profile "+c.Profile)
	}
	in.measurePatience(c, waits)
}

// describeOwnBase is for clients that each draw a base delay once, and have no jitter after that. Their waits spread
// as jitter would spread them. But they never change places, so the last to get in take much longer.
func describeOwnBase(c *Cohort, waits []*wait, first row) (drawnOnce bool) {
	const alike, outer = 1.1, 0.1 // outer is the share that lies beyond each end of the quantiles
	var growth []float64
	for _, w := range waits {
		if w.delay == 1 && w.length > 0 && w.previous != nil && w.previous.length > 0 {
			growth = append(growth, w.length/w.previous.length)
		}
	}
	slices.Sort(growth)
	low, high := first.at[0], first.at[len(quantiles)-1]
	if len(growth) < 2*fewestInRow || first.delay != 0 || high < 1.5*low || quantile(growth, 0.8) > alike*quantile(growth, 0.2) {
		return false
	}
	beyond := (high - low) * outer / (1 - 2*outer)
	base := spanOf([]float64{max(low-beyond, 0), high + beyond})
	multiplier := strconv.FormatFloat(max(Round(median(growth)), 1), 'f', -1, 64)
	ceiling := max(duration(Round(quantile(lengths(waits), 0.98))), base.Max)
	c.set("base", base.Min.String()+".."+base.Max.String())
	c.set("multiplier", multiplier)
	c.set("ceiling", ceiling.String())
	c.set("jitter", "none")
	c.Habits = slices.Insert(c.Habits, 0,
		fmt.Sprintf("each waits its own time of %s to %s, then %s times as long each time, up to %s, with no jitter", base.Min, base.Max, multiplier, ceiling))
	return true
}

// obeys reports whether enough clients were asked for a wait, and whether they kept it. One that only waits long
// would not return just as the time runs out.
func obeys(waits []*wait, asked func(*event) float64) (told, follows bool) {
	var n, early, punctual int
	for _, w := range waits {
		if wanted := asked(w.after); wanted > 0 && w.length >= 0 {
			switch n++; {
			case w.length < 0.9*wanted:
				early++
			case w.length < 1.1*wanted+0.2:
				punctual++
			}
		}
	}
	return n >= fewestInRow, 10*early < n && 5*punctual > n
}

// measurePatience finds how long the clients wait for an answer, and whether they poll meanwhile.
func (in *Incident) measurePatience(c *Cohort, waits []*wait) {
	var timeouts []float64
	cohorts := map[*string]bool{}
	for _, w := range waits {
		if cohorts[w.after.cohort] = true; w.after.abandoned && w.after.took > 0 {
			timeouts = append(timeouts, w.after.took)
		}
	}
	if len(timeouts) >= fewestInRow {
		timeout := duration(Round(median(timeouts)))
		c.set("connect_timeout", timeout.String())
		c.Habits = append(c.Habits, "they wait "+timeout.String()+" for an answer")
	}
	if slices.ContainsFunc(in.events, func(e event) bool { return isPoll(&e) && cohorts[e.cohort] }) {
		c.set("poll", "true")
		c.Habits = append(c.Habits, "they poll while they have no stream")
	}
}

// A schedule is compared with the waits at these quantiles. The extremes are left out, as a busy machine makes those.
var quantiles = [...]float64{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9}

// row is the waits at one place in a backoff.
type row struct {
	delay        int
	at           [len(quantiles)]float64
	mean, weight float64
}

// rowsOf corrects for two ways in which a long wait is less likely to be seen than a short one. Its client may leave
// first. And it may end in a stream that a log lacks, unless it began well before the servers admitted many.
func (in *Incident) rowsOf(waits []*wait) (rows []row) {
	const plenty = 30
	earlyEnough := in.accepted.reaches(float64(in.Lost)/10, 0) - quantile(lengths(waits), 0.99)
	var byDelay [mostRows][]*wait
	for _, w := range waits {
		n := min(w.delay, mostRows-1)
		byDelay[n] = append(byDelay[n], w)
	}
	for n, waits := range byDelay {
		const shortest = 0.02 // below this, a wait is mostly the network's
		sorted := lengths(waits)
		if early := lengths(slices.DeleteFunc(waits, func(w *wait) bool { return w.from > earlyEnough })); len(early) >= plenty {
			sorted = early
		}
		if len(sorted) < fewestInRow {
			continue
		}
		r := row{delay: n, mean: max(mean(sorted), shortest), weight: math.Sqrt(float64(len(sorted)))}
		upTo, total := make([]float64, len(sorted)), 0.0
		for i, length := range sorted {
			total += math.Exp(min(in.leaving(length), 1))
			upTo[i] = total
		}
		for i, q := range quantiles {
			at, _ := slices.BinarySearch(upTo, q*total)
			r.at[i] = sorted[at]
		}
		rows = append(rows, r)
	}
	return rows
}

// schedule is a backoff, and how far its delays are from the waits, as a share of them.
type schedule struct {
	policy.Backoff
	off float64
}

func scheduleOf(b policy.Backoff, rows []row) schedule {
	var off, weights float64
	for _, r := range rows {
		for i, q := range quantiles {
			off += r.weight * math.Abs(b.Delay(r.delay, 0, q).Seconds()-r.at[i]) / r.mean
			weights += r.weight
		}
	}
	return schedule{b, off / weights}
}

// jitters lists the kinds that are tried, the most common first.
func jitters() []policy.Backoff {
	all := []policy.Backoff{{Jitter: policy.JitterNone}, {Jitter: policy.JitterFull}, {Jitter: policy.JitterEqual}}
	for _, hard := range []bool{false, true} {
		for _, spread := range []float64{0.5, 0.2, 0.1, 0.25, 0.05, 0.02, 0.67} {
			all = append(all, policy.Backoff{Jitter: policy.JitterProportional, Spread: spread, HardCeiling: hard})
		}
	}
	return all
}

// fitSchedule returns the backoff that is nearest to the waits. A list of steps can follow anything, chance included,
// so it is taken only where no formula comes near.
func fitSchedule(rows []row) schedule {
	const clearlyBetter, near = 0.95, 0.1
	formula, steps := schedule{off: math.Inf(1)}, schedule{off: math.Inf(1)}
	for _, jitter := range jitters() {
		if s := fitFormula(jitter, rows); s.off < clearlyBetter*formula.off {
			formula = s
		}
		if s := fitSteps(jitter, rows); s.off < clearlyBetter*steps.off {
			steps = s
		}
	}
	if formula.off > near && steps.off < formula.off/2 {
		return steps
	}
	return formula
}

// window is the one in which a kind of jitter would give a row's middle wait.
func window(jitter policy.Backoff, r row) float64 {
	jitter.Base, jitter.Multiplier = duration(1), 1
	return r.at[len(quantiles)/2] / jitter.Delay(0, 0, 0.5).Seconds()
}

func fitSteps(b policy.Backoff, rows []row) schedule {
	jitter := b
	for _, r := range rows {
		for len(b.Steps) <= r.delay {
			b.Steps = append(b.Steps, duration(Round(window(jitter, r))))
		}
	}
	return scheduleOf(b, rows)
}

// fitFormula walks downhill from a few starts, in steps that shrink, on the base, the multiplier and the ceiling.
func fitFormula(b policy.Backoff, rows []row) schedule {
	const shortest = 0.001
	first, last := max(window(b, rows[0]), shortest), max(window(b, rows[len(rows)-1]), shortest)
	with := func(p [3]float64) schedule {
		b.Base, b.Multiplier, b.Ceiling = duration(Round(p[0])), max(Round(p[1]), 1), duration(Round(max(p[2], p[0])))
		return scheduleOf(b, rows)
	}
	best := schedule{off: math.Inf(1)}
	for _, multiplier := range []float64{1, 2, 1.4} {
		p := [3]float64{first, multiplier, last}
		s := with(p)
		for _, step := range []float64{1.3, 1.1, 1.04, 1.015} {
			for moved := true; moved; {
				moved = false
				for _, move := range [][3]float64{{step, 1, 1}, {1, step, 1}, {1, 1, step}, {step, 1 / step, 1}, {step * step, 1 / step, 1}} {
					for _, power := range []float64{1, -1} {
						next := [3]float64{p[0] * math.Pow(move[0], power), p[1] * math.Pow(move[1], power), p[2] * math.Pow(move[2], power)}
						if tried := with(next); tried.off < s.off {
							p, s, moved = next, tried, true
						}
					}
				}
			}
		}
		if s.off < best.off {
			best = s
		}
	}
	return best
}

// describe gives a cohort the schedule, which was fitted to the rows.
func (s schedule) describe(c *Cohort, rows []row) {
	jitter := map[policy.Jitter]string{policy.JitterNone: "none", policy.JitterFull: "full", policy.JitterEqual: "equal"}[s.Jitter]
	jitter = cmp.Or(jitter, observe.Share(s.Spread).String())
	var words string
	switch {
	case len(s.Steps) > 0:
		var steps []string
		for _, step := range s.Steps {
			steps = append(steps, step.String())
		}
		c.set("steps", strings.Join(steps, ","))
		words = "they wait " + strings.Join(steps, ", ")
	case s.Multiplier == 1 || s.Ceiling <= s.Base || len(rows) == 1:
		c.set("base", s.Base.String())
		if words = "they wait " + s.Base.String(); len(rows) == 1 {
			c.Assumed = append(c.Assumed, "their delay does not grow")
		}
	default:
		multiplier := strconv.FormatFloat(s.Multiplier, 'f', -1, 64)
		c.set("base", s.Base.String())
		c.set("multiplier", multiplier)
		if c.set("ceiling", s.Ceiling.String()); s.HardCeiling {
			c.set("hard_ceiling", "true")
		}
		words = fmt.Sprintf("they wait %s, then %s times as long each time, up to %s", s.Base, multiplier, s.Ceiling)
		if beforeLast := float64(rows[len(rows)-1].delay - 1); s.Base.Seconds()*math.Pow(s.Multiplier, beforeLast) < s.Ceiling.Seconds() {
			c.Assumed = append(c.Assumed, "their delay grows no further than "+s.Ceiling.String())
		}
	}
	c.set("jitter", jitter)
	c.Habits = slices.Insert(c.Habits, 0, words+", with "+strings.Replace(jitter, "none", "no", 1)+" jitter")
}
