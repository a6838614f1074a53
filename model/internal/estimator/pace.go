package estimator

import (
	"cmp"
	"math"
	"slices"
)

// pace is a gain of streams per second.
type pace struct {
	// sure is as much of it as chance does not explain, and least is the lowest that it may well be.
	sure, least float64
	// err is its standard deviation.
	err float64
}

// paceOf is the pace at the end of some rounds. It keeps to the expected one, as far as chance allows.
//
// It goes by the longest span that agrees with all shorter ones. So a large system shows a change of pace within
// seconds, and a small one is judged over minutes.
func paceOf(rounds []calm, expected, jitter float64) (p pace) {
	floor, ceiling := math.Inf(-1), math.Inf(1)
	for span := float64(lately / 8); span < 2*memory; span *= 2 {
		window := last(rounds, span)
		if len(window) == 3 && sum(window[1:], secondsOf) >= max(span, shortestSilence) { // Two long rounds are enough.
			window = window[1:]
		}
		seconds := sum(window, secondsOf)
		seen, chance := steadyGain(window)/seconds, striking(jitter/seconds)
		if seen < floor || seen > ceiling {
			break
		}
		floor, ceiling = max(floor, seen-chance), min(ceiling, seen+chance)
		p.sure, p.err = expected+shrunk(seen-expected, chance), math.Sqrt(jitter/seconds)
		p.least = min(p.sure, seen-p.err/2)
	}
	return p
}

// steadyGain is the rounds' gain, with the one round that added most to it held to the others' pace. One jump is no trend.
func steadyGain(rounds []calm) float64 {
	total := sum(rounds, gainedIn)
	jump := slices.MaxFunc(rounds, func(a, b calm) int { return cmp.Compare(a.gained*total, b.gained*total) })
	if seconds := sum(rounds, secondsOf); seconds > jump.seconds {
		return clamp((total-jump.gained)*seconds/(seconds-jump.seconds), min(0, total), max(0, total))
	}
	return total
}
