// Package calm finds the last calm stretch in a coarse view of the past. It is pure.
//
// It only chooses where to start reading, and judges no storm. Taking calm for trouble costs a longer read, and
// the opposite could hide a loss, so every threshold here leans towards trouble.
package calm

import (
	"math"
	"slices"
)

const (
	// trendSteps is how many steps the usual slope and noise are learned from, and fewSteps too few to learn from.
	trendSteps, fewSteps = 30, 5
	// settledSteps is how many steps a value before a change is taken from.
	settledSteps = 9
	// longestLag is the slowest change, in steps, that is told from a trend.
	longestLag = 32
	// A change is beyond chance at this many standard deviations.
	deviations = 3
	// lasting is how many steps a rate must stay high. A shorter rise matters only if it moves the open streams.
	lasting = 6
)

// Kind is what a signal measures.
type Kind struct {
	// A change counts when it is at least share of the value before, and at least floor.
	share, floor float64
	rate         bool
}

// The kinds of signal. Rates are per second.
var (
	Streams  = Kind{share: 0.03, floor: 3}
	Accepted = Kind{share: 0.5, floor: 0.1, rate: true}
	Shed     = Kind{share: 1, floor: 0.05, rate: true}
)

// Signal is one value for each step, oldest first. A step without a value is NaN.
type Signal struct {
	Kind   Kind
	Values []float64
}

// Last returns the first step of the latest calm stretch of some length, among steps. Without one it returns 0.
//
// A signal is calm except from a change until it is back where it was. So the quiet that follows a loss is not calm.
func Last(signals []Signal, steps, length int) int {
	troubled := make([]bool, steps)
	for _, s := range signals {
		s.mark(troubled)
	}
	for end := steps; end >= length; end-- {
		if !slices.Contains(troubled[end-length:end], true) {
			return end - length
		}
	}
	return 0
}

func (s Signal) mark(troubled []bool) {
	first := slices.IndexFunc(s.Values, func(v float64) bool { return !math.IsNaN(v) })
	if s.Kind.rate {
		first, s.Values = 0, slices.Clone(s.Values)
		for i, v := range s.Values {
			if math.IsNaN(v) {
				s.Values[i] = 0 // a counter may be created on first use
			}
		}
	}
	// since is the step from which the signal has been calm, so that a change is measured from a calm value.
	for i, since := first+1, first; first >= 0 && i < len(s.Values); i++ {
		c, found := s.changeAt(i, since)
		if !found {
			continue
		}
		onset := i
		for i < len(s.Values) && !s.isBack(i, c) {
			i++
		}
		if since = i; s.Kind.rate && i-onset < lasting && i < len(s.Values) {
			continue
		}
		// A slow change began some time before it showed.
		for j := max(0, c.from+1-(onset-c.from)/2); j < i; j++ {
			troubled[j] = true
		}
	}
}

// change is a signal's departure from the value that it had at a step.
type change struct {
	from                 int
	value, slope, margin float64
	fell                 bool
}

// changeAt looks for a change that ends at step i, the quickest first.
func (s Signal) changeAt(i, since int) (change, bool) {
	for lag := 1; lag <= longestLag && i-lag >= since; lag *= 2 {
		c := change{from: i - lag}
		var noise float64
		// The first steps have too little before them, and take the trend of the first stretch.
		learned := min(len(s.Values), max(c.from, trendSteps/2)+1)
		c.slope, noise = trend(s.Values[max(0, learned-1-trendSteps):learned])
		c.value = settled(s.Values[max(since, c.from+1-settledSteps):c.from+1], c.slope)
		// Noise adds up over the steps, but a count of visitors strays no further than a Poisson count does.
		chance := noise * math.Sqrt(float64(lag+settledSteps/2))
		if !s.Kind.rate {
			chance = min(chance, math.Sqrt(2*max(0, c.value)))
		}
		c.margin = max(s.Kind.floor, s.Kind.share*c.value, deviations*chance)
		// A trend explains a change in its own direction, and its end is no change.
		drift, moved := c.slope*float64(lag), s.Values[i]-c.value
		c.fell = math.IsNaN(moved) || (!s.Kind.rate && moved < min(0, drift)-c.margin)
		if c.fell || moved > max(0, drift)+c.margin {
			return c, true
		}
	}
	return change{}, false
}

// isBack reports whether a change is undone at step i. If traffic was growing, the growth does not make up for a loss.
func (s Signal) isBack(i int, c change) bool {
	grown := max(0, c.slope) * float64(min(i-c.from, 2*trendSteps))
	low, high := c.value-c.margin/2, c.value+grown+c.margin/2
	if c.fell {
		low, high = c.value+grown-c.margin/2, high+c.margin/2
	}
	return s.Values[i] <= high && (s.Kind.rate || s.Values[i] >= low)
}

// settled returns the last of some values without its noise.
func settled(values []float64, slope float64) float64 {
	var room [settledSteps]float64
	levels := room[:0]
	for i, v := range values {
		levels = append(levels, v+slope*float64(len(values)-1-i))
	}
	return median(levels)
}

// trend returns the usual change in one step, and its standard deviation. Medians keep a storm out of both.
func trend(values []float64) (slope, noise float64) {
	var room [trendSteps]float64
	changes := room[:0]
	for i := 1; i < len(values); i++ {
		if d := values[i] - values[i-1]; !math.IsNaN(d) {
			changes = append(changes, d)
		}
	}
	if len(changes) < fewSteps {
		return 0, 0
	}
	slope = median(changes)
	for i, d := range changes {
		changes[i] = math.Abs(d - slope)
	}
	const deviationsPerMedian = 1.4826
	noise = deviationsPerMedian * median(changes)
	if math.Abs(slope) < noise/2 { // too small to tell from chance
		slope = 0
	}
	return slope, noise
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
