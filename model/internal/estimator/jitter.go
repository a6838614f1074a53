package estimator

import (
	"math"
	"slices"
)

const (
	// varianceError is the relative variance of a variance, times its samples, when each is compared with the next.
	varianceError = 3
	// longestBurst, in seconds, bounds how much more a count can vary over a minute than from round to round.
	// Any more is demand that moved, or a loss, and must not be learned as chance.
	longestBurst = 30
)

// jitter is the variance per second of a count.
type jitter struct {
	// perSecond allows for bursts, and calmest does not.
	perSecond, calmest float64
	// samples is how many independent ones it rests on.
	samples float64
}

// jitterOf compares each span with the next, so that a trend is no variance. The guess counts as two samples.
//
// Bursts that outlast a round, and noise that cancels in the next, both show over a minute. So the variance over
// minutes wins as far as it is clearly another.
func jitterOf(rounds []calm, of func(calm) float64, guess float64) jitter {
	counts, seconds := make([]float64, len(rounds)+1), make([]float64, len(rounds)+1)
	for i, c := range rounds {
		counts[i+1], seconds[i+1] = counts[i]+of(c), seconds[i]+c.seconds
	}
	round := seconds[len(rounds)] / float64(len(rounds))
	over := func(span int, guess float64) (perSecond, samples float64) {
		squares := make([]float64, 0, len(rounds))
		for i := span; i+span <= len(rounds); i++ {
			before, after := seconds[i]-seconds[i-span], seconds[i+span]-seconds[i]
			change := (counts[i+span]-counts[i])/after - (counts[i]-counts[i-span])/before
			squares = append(squares, square(change)/(1/before+1/after))
		}
		samples = float64(len(squares)) / max(1, float64(span)/1.5) // The spans overlap.
		return (meanWithoutOutliers(squares, 1/(round*float64(span)))*samples + 2*guess) / (samples + 2), samples + 2
	}
	short, many := over(1, guess)
	if short == 0 {
		return jitter{samples: many}
	}
	long, few := over(int(math.Ceil(min(55/round, float64(len(rounds))))), short)
	long = min(long, short*(1+square(longestBurst/round)))
	if ratio := math.Exp(shrunk(math.Log(long/short), math.Sqrt(varianceError/few))); ratio != 1 {
		return jitter{short * ratio, short * min(1, ratio), few}
	}
	return jitter{short, short, many}
}

// meanWithoutOutliers leaves out the squares that are far above the median. least is the square of one stream.
func meanWithoutOutliers(squares []float64, least float64) float64 {
	// A few rounds can be very even by chance, so some are always kept.
	const unlike, enough, medianOfSquares = 10, 4, 0.455
	if len(squares) == 0 {
		return 0
	}
	slices.Sort(squares)
	most := unlike * max(least, squares[len(squares)/2]/medianOfSquares)
	var total, kept float64
	for i, s := range squares {
		if s <= most || i < enough {
			total, kept = total+s, kept+1
		}
	}
	return total / kept
}
