package audit

import (
	"math"
	"slices"
)

// schedule is what was learned of a client's delays, in seconds. A zero field was not learned.
type schedule struct {
	// baseKnown is set apart from base, which may be 0. baseUpTo is set if each process draws its base once.
	baseKnown           bool
	base, baseUpTo      float64
	multiplier, ceiling float64
	// steps is for delays that follow no formula.
	steps []float64
	// added is the range of a wait that comes on top of each step.
	added                   [2]float64
	jitter                  string
	hardCeiling, exactFirst bool
	// expect returns the range of retry n, for a process with a first and a previous delay. It may be nil.
	expect func(n int, first, previous float64) (low, high float64)
}

// learnSchedule tries each family of schedules in turn. If none fits, it learns only the first delay.
func learnSchedule(runs []run, rows []row, blur float64) schedule {
	const enough = 5
	if len(rows) == 0 || len(rows[0].delays) < enough {
		return schedule{}
	}
	if s, ok := withoutJitter(rows, blur); ok {
		return s
	}
	if s, ok := drawnOnce(runs, rows, blur); ok {
		return s
	}
	if s, ok := decorrelated(runs, rows, blur); ok {
		return s
	}
	if s, ok := withAdded(rows, blur); ok {
		return s
	}
	if s, ok := withJitter(rows, blur); ok {
		return s
	}
	if rows[0].tight(blur) {
		return schedule{baseKnown: rows[0].spread() <= rows[0].least()/10+0.008, base: intended(rows[0].least(), blur)}
	}
	s, _ := withJitter(rows[:1], blur)
	s.expect = nil
	return s
}

// forgetShortDelays is for a busy machine, which makes even the fastest copy late by a good part of them.
func (s *schedule) forgetShortDelays(blur float64) {
	least := 5 * blur
	if s.jitter == "none" {
		least = 2 * blur
	}
	if s.base < least && s.added[1] == 0 {
		s.baseKnown, s.steps = false, nil
	}
}

func withoutJitter(rows []row, blur float64) (s schedule, ok bool) {
	var delays []float64
	var loose, compared, repeated int
	for n, r := range rows {
		delays = append(delays, r.least())
		if len(r.delays) < 2 {
			continue
		}
		repeated = n + 1
		switch compared++; {
		case r.quantile(0.5)-r.least() > 4*blur+r.least()/100, len(r.delays) < 5 && r.most()-r.least() > 1+blur:
			return s, false
		case !r.tight(blur):
			loose++
		}
	}
	if !rows[0].tight(blur) || loose > compared/4 {
		return s, false
	}
	// Jitter on a short delay hides in the blur.
	if !slices.ContainsFunc(rows, func(r row) bool { return len(r.delays) >= 5 && r.spread() <= r.least()/22+0.004 }) {
		return s, false
	}
	if s, ok = geometric(delays, blur); !ok {
		s = stepped(delays[:repeated], blur)
	}
	s.jitter = "none"
	return s, true
}

func near(a, b, blur float64) bool { return math.Abs(a-b) <= blur+0.02*max(a, b) }

// plateau returns where the last delays become level, and that level.
func plateau(delays []float64, blur float64) (from int, level float64) {
	from = len(delays) - 1
	for level = delays[from]; from > 0 && near(delays[from-1], level, min(blur, level/10+0.005)); from-- {
		level = min(level, delays[from-1])
	}
	return from, level
}

// geometric fits min(base × multiplierⁿ, ceiling) to delays that have no jitter.
func geometric(delays []float64, blur float64) (s schedule, ok bool) {
	s.baseKnown, s.base = true, intended(delays[0], blur)
	from, level := plateau(delays, blur)
	growth, ceiling := 1.0, math.Inf(1)
	switch {
	case from == 0 || slices.Max(delays)-slices.Min(delays) <= blur:
		if len(delays) >= 3 {
			s.multiplier = 1
		}
	case from == 1 || s.base == 0:
		return s, false // a single rise may be any growth, cut short
	default:
		// The delay at from may be the first that the ceiling has cut.
		top, start := from-1, 0
		for delays[start] < 10*blur && start < top-2 {
			start++
		}
		growth = math.Pow(intended(delays[top], blur)/intended(delays[start], blur), 1/float64(top-start))
		s.multiplier = roundest(growth, growth*0.993, growth*1.007)
		if next := delays[top] * growth; from < len(delays)-1 || (top > 1 && level < next*0.9-blur) {
			s.ceiling = intended(level, blur)
			ceiling = s.ceiling
		}
	}
	base := s.base
	at := func(n int) float64 { return min(base*math.Pow(growth, float64(n)), ceiling) }
	for n, delay := range delays {
		if growth < 1 || math.Abs(delay-at(n)) > 2*blur+0.05*delay {
			return s, false
		}
	}
	s.expect = func(n int, _, _ float64) (float64, float64) { return at(n), at(n) }
	return s, true
}

func stepped(delays []float64, blur float64) schedule {
	s := schedule{baseKnown: true, base: intended(delays[0], blur)}
	from, level := plateau(delays, blur)
	for _, delay := range append(delays[:from:from], level) {
		s.steps = append(s.steps, intended(delay, blur))
	}
	if from < len(delays)-1 && level >= slices.Max(s.steps)-blur {
		s.ceiling = s.steps[from]
	}
	if len(delays) < 3 {
		return schedule{baseKnown: true, base: s.base}
	}
	steps := s.steps
	s.expect = func(n int, _, _ float64) (float64, float64) { return steps[min(n, from)], steps[min(n, from)] }
	return s
}

// drawnOnce is for processes that differ in their first delay, and then follow it with no more chance.
func drawnOnce(runs []run, rows []row, blur float64) (schedule, bool) {
	first := rows[0]
	long := slices.DeleteFunc(slices.Clone(runs), func(r run) bool { return len(r.delays) < 3 })
	if len(long) < 3 || first.spread() < 3*blur {
		return schedule{}, false
	}
	// The lowest start climbs for longest, so it shows the most. One hiccup spoils a run, so try several.
	slices.SortFunc(long, func(a, b run) int { return int(1000 * (a.delays[0] - b.delays[0])) })
	for _, model := range long {
		s, ok := geometric(model.delays, blur)
		if !ok || s.multiplier == 0 {
			continue
		}
		growth, ceiling := s.multiplier, math.Inf(1)
		if s.ceiling = pileAtTop(rows, blur); s.ceiling > 0 && growth > 1 {
			ceiling = intended(s.ceiling, blur)
		}
		s.expect = func(n int, first, _ float64) (float64, float64) {
			return min((first-blur)*math.Pow(growth*0.995, float64(n)), ceiling), min(first*math.Pow(growth*1.005, float64(n)), ceiling)
		}
		if !followedBy(long, s, blur) {
			continue
		}
		if s.ceiling = ceiling; math.IsInf(ceiling, 1) {
			s.ceiling = 0
		}
		// The ends of the range lie about one gap beyond the draws.
		gap := (first.most() - first.least()) / float64(len(first.delays)-1)
		s.base = roundest(first.least()-gap, first.least()-4*gap-blur/2, first.least())
		s.baseUpTo = roundest(first.most()+gap, first.most()-blur, first.most()+4*gap)
		s.baseKnown, s.jitter = len(first.delays) >= 20 && s.base > 0, "none"
		return s, true
	}
	return schedule{}, false
}

func followedBy(runs []run, s schedule, blur float64) bool {
	var all, strays int
	for _, r := range runs {
		for n := 1; n < min(len(r.delays), 5); n++ {
			low, high := s.expect(n, r.delays[0], 0)
			if all++; r.delays[n] < low*0.99-0.005 || r.delays[n] > high*1.01+blur {
				strays++
			}
		}
	}
	return strays <= all/7
}

// decorrelated is for delays that lie evenly from the base to three times the one before.
func decorrelated(runs []run, rows []row, blur float64) (schedule, bool) {
	first := rows[0]
	base, ceiling := first.least(), math.Inf(1)
	s := schedule{baseKnown: true, base: roundest(base, base*0.9, base), jitter: "decorrelated"}
	if ratio := first.quantile(0.95) / base; ratio < 2.3 || ratio > 3.3 || base < 2*blur {
		return s, false
	}
	if pile := pileAtTop(rows, blur); pile > 0 {
		s.ceiling = intended(pile, blur)
		ceiling = s.ceiling
	}
	var positions []float64
	for _, r := range runs {
		for n := 1; n < len(r.delays); n++ {
			high := 3 * r.delays[n-1]
			if r.delays[n] > high*1.02+4*blur {
				return s, false
			}
			// What lies below the ceiling is even too. A schedule that only grows has nothing there.
			if r.delays[n] < ceiling-blur {
				positions = append(positions, (r.delays[n]-base)/(min(high, ceiling)-base))
			}
		}
	}
	s.expect = func(n int, _, previous float64) (float64, float64) {
		if n == 0 {
			previous = base
		}
		return base, min(3*previous, ceiling)
	}
	fallsBack := slices.ContainsFunc(rows[min(3, len(rows)):], func(r row) bool { return r.least() < 2*base })
	return s, len(positions) >= 30 && fallsBack && longest(rows) > 5*base && looksUniform(positions)
}

// withAdded is for delays whose jitter stays as wide as it began, however they grow.
func withAdded(rows []row, blur float64) (s schedule, ok bool) {
	first := rows[0]
	gap := (first.most() - first.least()) / float64(len(first.delays)-1)
	low, high := first.least()-gap, first.most()+gap
	width, chance := high-low, 1.0
	for n, r := range rows {
		k, spread := float64(len(r.delays)), r.most()-r.least()
		if spread > width*1.1+blur || (k >= 8 && spread < width/3) {
			return s, false
		}
		if k < 3 {
			break
		}
		// This is how often jitter that grew with the delay would leave a row as narrow.
		if share := spread / (width * r.quantile(0.5) / first.quantile(0.5)); share < 1 {
			chance *= k*math.Pow(share, k-1) - (k-1)*math.Pow(share, k)
		}
		step, doubt := max((r.least()+r.most()-low-high)/2, 0), width/k
		if n == 0 {
			step = 0
		}
		s.steps = append(s.steps, roundest(step, step-doubt, step+doubt))
	}
	s.jitter, s.added = "none", [2]float64{max(roundest(low, low-3*gap-blur/2, first.least()), 0), roundest(high, first.most()-blur, high+3*gap)}
	steps := s.steps
	s.expect = func(n int, _, _ float64) (float64, float64) {
		step := steps[min(n, len(steps)-1)]
		return step + low - width/5, step + high + width/5
	}
	return s, chance < 1e-7 && first.spread() > 3*blur && len(steps) >= 3 && steps[len(steps)-1] > high
}

func withJitter(rows []row, blur float64) (s schedule, ok bool) {
	s.exactFirst = len(rows) > 1 && rows[0].least() > blur && rows[0].tight(blur) && rows[0].spread() <= rows[0].least()/22
	pile := pileAtTop(rows, blur)
	if s.hardCeiling = pile > 0; s.hardCeiling {
		rows = below(rows, pile-blur)
	}
	if len(rows) == 0 || len(rows[0].delays) == 0 {
		return schedule{}, false
	}
	found := fit(rows, blur, s.exactFirst)
	if found == nil {
		return schedule{}, false
	}
	best := found[0]
	// Shapes are compared by their means, in which equal jitter and ±30% agree.
	mean := func(c candidate) float64 { return (c.low + c.high) / (best.low + best.high) }
	if !slices.ContainsFunc(found, func(c candidate) bool { return math.Abs(c.low/c.high-best.low/best.high) > 0.125 }) {
		s.jitter = best.name
	}
	if base, firm := agreed(found, func(c candidate) float64 { return c.base * mean(c) }); firm && s.jitter != "" {
		s.baseKnown, s.base = true, about(base)
	}
	last := len(rows) - 1
	rise, flat := agreed(found, func(c candidate) float64 { return c.window(last) / c.base })
	growth, firmGrowth := agreed(found, func(c candidate) float64 { return c.multiplier })
	ceiling, firmCeiling := agreed(found, func(c candidate) float64 { return c.ceiling * mean(c) })
	switch {
	case flat && rise < 1.1 && last >= 3 && !s.hardCeiling:
		s.multiplier, firmCeiling = 1, false
	case firmGrowth && rise >= 1.1:
		s.multiplier = about(growth)
	}
	limit := math.Inf(1)
	switch {
	case s.hardCeiling:
		s.ceiling, limit = intended(pile, blur), pile
	case firmCeiling && s.jitter != "":
		s.ceiling = about(ceiling)
	}
	s.expect = func(n int, _, _ float64) (float64, float64) {
		return min(best.low*best.window(n), limit), min(best.high*best.window(n), limit)
	}
	return s, true
}

// below keeps the delays under a ceiling. Of the others it is only known that they would have been longer.
func below(rows []row, ceiling float64) (kept []row) {
	for _, r := range rows {
		under, _ := slices.BinarySearch(r.delays, ceiling)
		kept = append(kept, row{r.delays[:under], slices.Concat(r.over, slices.Repeat([]float64{ceiling}, len(r.delays)-under))})
		if under == 0 {
			break
		}
	}
	return kept
}
