package audit

import (
	"cmp"
	"math"
	"slices"
)

// shape is a kind of jitter: a delay lies evenly from low to high times its window.
type shape struct {
	name      string
	low, high float64
	// rarity is the evidence that it needs over a common shape. Equal jitter and ±33% cannot be told apart at all.
	rarity float64
}

var shapes = []shape{
	{"full", 0, 1, 0}, {"equal", 0.5, 1, 0}, {"50%", 0.5, 1.5, 0}, {"20%", 0.8, 1.2, 0}, {"10%", 0.9, 1.1, 0}, {"25%", 0.75, 1.25, 1},
	{"5%", 0.95, 1.05, 2}, {"15%", 0.85, 1.15, 2}, {"30%", 0.7, 1.3, plausible}, {"40%", 0.6, 1.4, 2}, {"60%", 0.4, 1.6, 3}, {"75%", 0.25, 1.75, 3},
}

const (
	// plausible is how far, in log-likelihood, a schedule may fall behind the best and still be believed.
	plausible = 7
	// tolerance is how far a value may lie from that of a likely schedule and still count as learned.
	tolerance = 1.19

	mostGrowth = 5
	fineStep   = 1.012
	coarseStep = 1.025
	// Ceilings are tried at lowestCeiling × coarseStepⁱ, up to a day.
	lowestCeiling, ceilings = 0.001, 750
)

// candidate is a schedule with jitter. Its cost is the negative log-likelihood of the delays, less a constant.
type candidate struct {
	shape
	// ceiling is infinite for none.
	base, multiplier, ceiling, cost float64
}

func (c candidate) window(n int) float64 {
	return min(c.base*math.Pow(c.multiplier, float64(n)), c.ceiling)
}

// search tries every schedule on a grid, and keeps those that could have given the delays.
type search struct {
	rows       []row
	blur       float64
	exactFirst bool
	// floors holds about the least that each row can cost, so that a sum of costs only rises.
	floors []float64
	// capped remembers the cost of each row and all after it, under each shape and ceiling.
	capped map[string][][]float64
	best   float64
	found  []candidate
}

// fit returns the plausible schedules, the best first, or none if even that does not look like the delays.
func fit(rows []row, blur float64, exactFirst bool) []candidate {
	s := &search{rows: rows, blur: blur, exactFirst: exactFirst, capped: map[string][][]float64{}}
	samples, longest := 0, 0.0
	for _, r := range rows {
		floor := 0.0
		if k := len(r.delays); k > 0 {
			floor = float64(k) * math.Log(r.delays[max(k-2, 0)]-r.least()+s.lateness())
			samples, longest = samples+k, max(longest, r.most())
		}
		s.floors = append(s.floors, floor)
	}
	s.best = 8 * float64(samples)
	for _, start := range s.starts() {
		s.grow(start)
		rise := math.Log(max(longest/start.base, 2))
		for start.multiplier = 1.05; start.multiplier < mostGrowth && len(rows) > 1; {
			s.grow(start)
			// A step counts once for every retry that the schedule grows for.
			start.multiplier *= 1 + (coarseStep-1)/min(max(rise/math.Log(start.multiplier), 1), float64(len(rows)))
		}
	}
	found := slices.DeleteFunc(s.found, func(c candidate) bool { return c.cost > s.best+plausible })
	slices.SortFunc(found, byCost)
	if len(found) == 0 || !s.resembles(found[0]) {
		return nil
	}
	return found
}

func byCost(a, b candidate) int { return cmp.Compare(a.cost, b.cost) }

// lateness is what the machine adds to a usual delay.
func (s *search) lateness() float64 { return s.blur / 5 }

// starts returns the shapes and bases that suit the first delays, the best first.
func (s *search) starts() (starts []candidate) {
	for _, sh := range shapes {
		c := candidate{shape: sh, multiplier: 1, ceiling: math.Inf(1)}
		if s.exactFirst {
			c.base, c.cost = s.rows[0].least(), sh.rarity
			starts = append(starts, c)
			continue
		}
		top := max(s.rows[0].quantile(0.9), 0.001) / sh.high
		for c.base = top * 0.7; c.base < top*2.5; c.base *= fineStep {
			c.cost = sh.rarity + s.cost(0, sh, c.base)
			starts = append(starts, c)
		}
	}
	slices.SortFunc(starts, byCost)
	limit := starts[0].cost + 3*plausible
	return slices.DeleteFunc(starts, func(c candidate) bool { return c.cost > limit || math.IsInf(c.cost, 1) })
}

// grow follows a schedule from retry to retry, and at each tries the ceilings that would first bite there.
func (s *search) grow(c candidate) {
	const costOfGrowth, costOfCeiling = 3, 3 // so that chance alone does not call for them
	if c.multiplier > 1 {
		c.cost += costOfGrowth
	}
	if s.capped[c.name] == nil {
		s.capped[c.name] = make([][]float64, ceilings)
	}
	window, capped, known := c.base, c, s.capped[c.name]
	i := max(int(math.Ceil(math.Log(window/lowestCeiling)/math.Log(coarseStep))), 0)
	capped.ceiling = lowestCeiling * math.Pow(coarseStep, float64(i))
	for n := 1; n < len(s.rows) && c.cost <= s.best+plausible; n++ {
		for window *= c.multiplier; capped.ceiling < window && i < ceilings; i++ {
			if known[i] == nil {
				known[i] = s.costsFromEachRow(c.shape, capped.ceiling)
			}
			if capped.cost = c.cost + costOfCeiling + known[i][n]; capped.cost <= s.best+plausible {
				s.keep(capped)
			}
			capped.ceiling *= coarseStep
		}
		c.cost += s.cost(n, c.shape, window)
	}
	s.keep(c)
}

func (s *search) costsFromEachRow(sh shape, window float64) []float64 {
	costs := make([]float64, len(s.rows)+1)
	for n := len(s.rows) - 1; n > 0; n-- {
		costs[n] = costs[n+1] + s.cost(n, sh, window)
	}
	return costs
}

func (s *search) keep(c candidate) {
	if c.cost < s.best-plausible {
		s.found = s.found[:0]
	}
	if c.cost <= s.best+plausible {
		s.best, s.found = min(s.best, c.cost), append(s.found, c)
	}
}

// cost is that of row n under a window. A delay may be late, and now and then very late, but never early.
func (s *search) cost(n int, sh shape, window float64) float64 {
	const veryLate, costOfVeryLate = 1.0, 9
	r, low, high := s.rows[n], sh.low*window, sh.high*window
	if len(r.delays) > 0 && (r.least() < low*0.985-0.003 || r.most() > high+s.blur+veryLate) {
		return math.Inf(1)
	}
	width := high - low + s.lateness()
	cost := float64(len(r.delays))*math.Log(width) - s.floors[n]
	for i := len(r.delays) - 1; i >= 0 && r.delays[i] > high; i-- {
		cost += min((r.delays[i]-high)/s.lateness(), costOfVeryLate+max(-math.Log(width), 0))
	}
	for _, waited := range r.over {
		if waited > low {
			cost -= math.Log(max((high+s.lateness()-waited)/width, 1e-5))
		}
	}
	return cost
}

// resembles reports whether the delays fill the schedule's ranges evenly, in each row and in all.
func (s *search) resembles(c candidate) bool {
	var all []float64
	for n, r := range s.rows {
		low, high := c.low*c.window(n), c.high*c.window(n)
		if (n == 0 && s.exactFirst) || len(r.over) > len(r.delays)/10 || high-low < 2*s.blur {
			continue
		}
		positions := make([]float64, len(r.delays))
		for i, delay := range r.delays {
			positions[i] = (delay - s.lateness() - low) / (high - low)
		}
		if all = append(all, positions...); len(positions) >= 8 && !looksUniform(positions) {
			return false
		}
	}
	const enough = 12
	return len(all) >= enough && looksUniform(all)
}

// agreed returns a value of the schedules, weighted by their likelihood, and whether nearly all the weight is near it.
func agreed(found []candidate, of func(candidate) float64) (value float64, firm bool) {
	var sum, weights float64
	for _, c := range found {
		weight := math.Exp(found[0].cost - c.cost)
		sum, weights = sum+weight*math.Log(of(c)), weights+weight
	}
	value = math.Exp(sum / weights)
	var far float64
	for _, c := range found {
		if of(c) > value*tolerance || of(c) < value/tolerance {
			far += math.Exp(found[0].cost - c.cost)
		}
	}
	firm = !math.IsInf(value, 0) && far < weights/500
	return value, firm
}
