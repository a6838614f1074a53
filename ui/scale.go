package ui

import (
	"math"
)

// gutter is the width of a chart's scale, with the space after it.
const gutter = 6

// scale places values on the rows of a plot. From the floor up, every few rows lies a tick, and the ticks
// are a round number apart.
type scale struct {
	floor, tick float64
	rows, every int
}

// newScale is for counts and rates: it reaches from 0 to at least the highest value, in whole ticks.
func newScale(highest float64, rows int) scale { return scaleBetween(0, max(1, highest), 1, rows) }

// scaleBetween returns the scale that holds low and high with the least room to spare.
func scaleBetween(low, high, leastTick float64, rows int) scale {
	steps := max(1, rows-1)
	best, leastCost := scale{}, math.Inf(1)
	for every := steps; every >= (steps+4)/5; every-- {
		s := scale{rows: rows, every: every, tick: roundUp(max(leastTick, (high-low)*float64(every)/float64(steps)))}
		// A floor below 0 is a whole number of ticks too, and takes some of the room.
		for s.floor = math.Floor(low/s.tick) * s.tick; s.top() < high*(1-1e-9) && s.tick < high-low; s.floor = math.Floor(low/s.tick) * s.tick {
			s.tick = roundUp(s.tick * 1.1)
		}
		cost := s.top() - s.floor
		if 2*every > steps { // only two ticks
			cost *= 1.3
		}
		if s.top() < high*(1-1e-9) { // too few rows to reach both sides of 0
			cost *= 1e3
		}
		if cost < leastCost || best.every == 0 {
			best, leastCost = s, cost
		}
	}
	return best
}

// roundUp returns the next of 1, 2, 5, 10, 20, 25, 50, 100 and so on, or of their tenths and hundredths.
func roundUp(x float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(x)))
	for _, round := range []float64{1, 2, 2.5, 5} {
		if round*unit >= x*(1-1e-9) && (round != 2.5 || unit >= 10) {
			return round * unit
		}
	}
	return 10 * unit
}

// step is the value of one row.
func (s scale) step() float64 { return s.tick / float64(s.every) }

func (s scale) top() float64 { return s.floor + s.step()*float64(max(1, s.rows-1)) }

// level is a value's height in rows.
func (s scale) level(value float64) float64 {
	if !measured(value) {
		return math.NaN()
	}
	return math.Round(max(0, min((value-s.floor)/s.step(), float64(s.rows-1))))
}

func (s scale) y(value float64) int { return s.rows - 1 - int(s.level(value)) }

// label writes the ticks into a gutter.
func (s scale) label(c canvas) {
	for i := 0; i*s.every < s.rows; i++ {
		c.writeRight(s.rows-1-i*s.every, text(muted, brief((math.Round(s.floor/s.tick)+float64(i))*s.tick)+" "))
	}
}

// roundTop is the top of a bar chart, which has no other tick: the next number of one figure, or 15 or 25.
func roundTop(highest float64) float64 {
	step := math.Pow(10, math.Floor(math.Log10(max(1, highest))))
	if step >= 10 && highest < 2.5*step {
		step /= 2
	}
	return math.Ceil(max(1, highest)/step) * step
}
