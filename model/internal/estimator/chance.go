package estimator

import "math"

// deviations is the one meaning of "beyond chance": this many standard deviations, by the variance of calm
// rounds. The ends of a range lie as far from its middle.
const deviations = 2

// Chance is how far a count with some variance can stray by chance alone.
func Chance(variance float64) float64 { return deviations * math.Sqrt(max(0, variance)) }

// striking is the same for the most striking of many spans, which chance has more tries at.
func striking(variance float64) float64 { return 1.25 * Chance(variance) }

// abrupt is the same for a single round, of which chance has the most tries.
func abrupt(variance float64) float64 { return 1.5 * striking(variance) }

// beyond returns the part of an excess that chance does not explain, or 0.
func beyond(excess, chance float64) float64 { return max(0, excess-chance) }

// shrunk pulls a figure towards 0, all the way when it is within its error.
func shrunk(value, err float64) float64 {
	if math.Abs(value) <= err {
		return 0
	}
	return value - err*err/value
}

// lasting is how much of a span still counts at its end, when visits end at a rate: ∫ exp(-rate·t) dt, in seconds.
func lasting(rate, seconds float64) float64 {
	if rate == 0 {
		return seconds
	}
	return -math.Expm1(-rate*seconds) / rate
}

func clamp(value, low, high float64) float64 { return max(low, min(value, high)) }

func square(x float64) float64 { return x * x }

func decay(rate, seconds float64) float64 { return math.Exp(-rate * seconds) }

// staying is the most of some visitors that are still there after some seconds. It falls more slowly than decay,
// because short visits end first and leave the long ones.
func staying(rate, seconds float64) float64 { return 1 / (1 + rate*seconds) }

// lingering is the share of a doubt that is left after some seconds. It is let go over the ten minutes after longestDoubt.
func lingering(seconds float64) float64 { return clamp(1-(seconds-longestDoubt)/memory, 0, 1) }
