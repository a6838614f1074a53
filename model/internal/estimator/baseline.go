package estimator

import (
	"cmp"
	"math"
	"slices"
)

const (
	// memory is how far back the calm rounds are kept, in seconds, unless that would leave fewer than fewestRounds.
	memory       = 600
	fewestRounds = 12
	// lately is the span, in seconds, over which a rate is measured when it has changed.
	lately = 120
	// typicalVisit, in seconds, stands in for a bare gauge's visits until a few rounds have shown their own.
	typicalVisit = 600
	// shortestVisit, in seconds, bounds the rate of leaving. Anything that ends sooner is no visitor's stream.
	shortestVisit = 60
	// varianceError is the relative variance of a variance, times its samples, when each is compared with the next.
	varianceError = 3
	// wobble is the standard deviation of the arrival rate over minutes, as a share. A short past cannot show it.
	wobble = 0.05
)

// Baseline is what a system does in calm rounds.
type Baseline struct {
	// Seconds is how much calm it rests on; 0 when nothing is known.
	Seconds float64
	// Opened, Closed, Refused and Abandoned are per second, and Closing is Closed for each open stream.
	Opened, Closed, Refused, Abandoned, Closing float64
	// Leaving is μ, the share of the visitors that leaves in a second. It is less than Closing where streams
	// are renewed before the visit ends, or where an API shares the counter.
	Leaving float64
	// Counted is set when there is a counter of opened streams, and OfVisitors when it counts little but visitors.
	Counted, OfVisitors bool

	// trend is the gain in streams per second, where that is beyond chance, and trendError its standard deviation.
	trend, trendError float64
	// jitter and openedJitter are the variance per second of the open streams, and of those opened.
	jitter, openedJitter float64
	// openedSeconds is the span that Opened was measured over.
	openedSeconds float64
	// leavingError is the standard deviation of Leaving, as a share of it.
	leavingError float64
	closingError float64
}

// calm is one calm round. An odd one gained too many streams to learn from.
type calm struct {
	seconds, open, gained, held, opened, closed, refused, abandoned float64
	odd                                                             bool
}

// remember returns the rounds with one more, less those that have become too old.
func remember(rounds []calm, c calm) []calm {
	seconds := c.seconds + sum(rounds, secondsOf)
	for len(rounds) >= fewestRounds && seconds > memory {
		seconds, rounds = seconds-rounds[0].seconds, rounds[1:]
	}
	return append(slices.Clip(rounds), c)
}

func secondsOf(c calm) float64 { return c.seconds }
func gainedIn(c calm) float64  { return c.gained }
func openedIn(c calm) float64  { return c.opened }
func closedIn(c calm) float64  { return c.closed }

func sum(rounds []calm, of func(calm) float64) (total float64) {
	for _, c := range rounds {
		total += of(c)
	}
	return total
}

// last returns the latest rounds that span some seconds, and three at least.
func last(rounds []calm, seconds float64) []calm {
	from := len(rounds)
	for from > 0 && (seconds > 0 || len(rounds)-from < 3) {
		from--
		seconds -= rounds[from].seconds
	}
	return rounds[from:]
}

// learn works out the baseline.
//
// Visitors who come and go at random make the open streams jitter, with a variance per second of λ + μN, which
// is 2μN in a steady state. Renewed streams and an API's requests add to the counters and not to that jitter.
// So the jitter gives μ where there is no counter, and overrules a counter that claims more than it allows.
func learn(rounds []calm, counted bool) Baseline {
	if rounds = ordinary(rounds); len(rounds) == 0 {
		return Baseline{}
	}
	seconds, held, recent := sum(rounds, secondsOf), sum(rounds, func(c calm) float64 { return c.held }), last(rounds, lately)
	b := Baseline{Seconds: seconds, Counted: counted}
	b.Refused = sum(recent, func(c calm) float64 { return c.refused }) / sum(recent, secondsOf)
	b.Abandoned = sum(recent, func(c calm) float64 { return c.abandoned }) / sum(recent, secondsOf)
	open, closed := max(1, held/seconds), max(0, sum(rounds, closedIn))
	guess := 2 * open / typicalVisit
	if counted {
		b.openedJitter, _ = jitterOf(rounds, openedIn, sum(rounds, openedIn)/seconds)
		b.Opened, b.openedSeconds = rateOf(rounds, openedIn, b.openedJitter)
		b.Closed, b.Closing = closed/seconds, closed/max(1, held)
		b.closingError = math.Sqrt(1+closed) / max(1, held)
		guess = min(2*b.Closed, 2*guess)
	}
	jitter, samples := jitterOf(rounds, gainedIn, guess)
	b.leavingError = math.Sqrt(varianceError / samples)
	b.Leaving = min(jitter/2/open, 1.0/shortestVisit)
	if b.OfVisitors = counted && b.Closing <= min(b.Leaving*math.Exp(deviations*b.leavingError), 1.0/shortestVisit); b.OfVisitors {
		b.Leaving, b.leavingError = b.Closing, 1/math.Sqrt(1+closed)
	} else { // Bursts and staggered readings add to the jitter too, so it cannot prove that visits are short.
		b.Leaving = min(b.Leaving, 2.0/typicalVisit)
	}
	b.jitter = jitter * max(1, rounds[len(rounds)-1].open/open)

	span := sum(recent, secondsOf)
	trend, variance := steadyGain(recent)/span, b.jitter/span
	if trend = shrunk(trend, Chance(variance)); trend != 0 && len(recent) >= 3 {
		b.trend, b.trendError = trend, math.Sqrt(variance)
	}
	return b
}

// ordinary leaves out the rounds in which far more streams came than in most, as when the clients first connect.
func ordinary(rounds []calm) []calm {
	busy := func(c calm) float64 { return max(c.opened, c.gained, c.closed) }
	if rounds = slices.DeleteFunc(slices.Clone(rounds), func(c calm) bool { return c.odd }); len(rounds) == 0 {
		return nil
	}
	rates := make([]float64, len(rounds))
	for i, c := range rounds {
		rates[i] = busy(c) / c.seconds
	}
	slices.Sort(rates)
	return slices.DeleteFunc(rounds, func(c calm) bool {
		usual := max(0, rates[(len(rates)-1)/2]) * c.seconds
		return busy(c) > steepestRise*usual+max(c.open*notable, 2*Chance(usual+1))
	})
}

// steadyGain is the rounds' gain, with the one round that added most to it held to the others' pace. One jump is no trend.
func steadyGain(rounds []calm) float64 {
	total := sum(rounds, gainedIn)
	jump := slices.MaxFunc(rounds, func(a, b calm) int { return cmp.Compare(a.gained*total, b.gained*total) })
	if seconds := sum(rounds, secondsOf); seconds > jump.seconds {
		return (total - jump.gained) * seconds / (seconds - jump.seconds)
	}
	return total
}

// rateOf is a rate over all the rounds, or over the latest where that differs beyond chance. It also returns the span.
func rateOf(rounds []calm, of func(calm) float64, jitter float64) (perSecond, seconds float64) {
	recent := last(rounds, lately)
	seconds, span := sum(rounds, secondsOf), sum(recent, secondsOf)
	whole, now := sum(rounds, of)/seconds, sum(recent, of)/span
	if math.Abs(now-whole) > Chance(jitter/span) {
		return now, span
	}
	return whole, seconds
}

// jitterOf is the variance per second of a count, and how many samples that rests on. The guess counts as two.
//
// It compares each span with the next, so that a trend is no variance. Bursts that outlast a round, and noise
// that cancels in the next, both show over minutes, so the variance over minutes wins where it is clearly another.
func jitterOf(rounds []calm, of func(calm) float64, guess float64) (perSecond, samples float64) {
	over := func(span, guess float64) (perSecond, samples float64) {
		var count, seconds, lastCount, lastSeconds float64
		var squares []float64
		for _, c := range rounds {
			if count, seconds = count+of(c), seconds+c.seconds; seconds < span {
				continue
			}
			if lastSeconds > 0 {
				squares = append(squares, square(count/seconds-lastCount/lastSeconds)/(1/seconds+1/lastSeconds))
			}
			count, seconds, lastCount, lastSeconds = 0, 0, count, seconds
		}
		// The guess is never an outlier: a few rounds can be very even by chance.
		n := float64(len(squares))
		return (meanWithoutOutlier(squares)*n + 2*guess) / (n + 2), n + 2
	}
	short, n := over(0, guess)
	long, m := over(55, short)
	if spread := math.Exp(Chance(varianceError / m)); long > short*spread || short > long*spread {
		return long, m
	}
	return short, n
}

// meanWithoutOutlier leaves out one round that is unlike all others, which shows in two differences.
func meanWithoutOutlier(squares []float64) float64 {
	const unlike, enough = 10, 4
	slices.Sort(squares)
	kept := max(enough, len(squares)-2)
	var total float64
	for i, s := range squares {
		if i >= kept && s > unlike*total/float64(i) && total > 0 {
			return total / float64(i)
		}
		total += s
	}
	return total / float64(max(1, len(squares)))
}

// MostClosing is the largest share of the streams that ordinarily closes in a second, given how few may have been seen to.
func (b Baseline) MostClosing() float64 {
	if b.Seconds == 0 {
		return 1.0 / shortestVisit
	}
	return max(b.Leaving, b.Closing+b.closingError)
}

// slowestLeaving is μ at the low end of its error.
func (b Baseline) slowestLeaving() float64 { return b.Leaving * math.Exp(-b.leavingError) }

// arrivals is λ, the visitors who come in a second, for so many open streams.
func (b Baseline) arrivals(open float64) float64 { return max(0, b.Leaving*open+b.trend) }

// due is how far so many open streams have yet to fall, when admissions no longer sustain them.
func (b Baseline) due(open float64) float64 {
	if b.Seconds < lately || b.Closing == 0 {
		return 0
	}
	return beyond(b.Closing*open-b.Opened, b.openedChance(b.openedSeconds)/b.openedSeconds) / b.Closing
}

// drift is the gain that the trend brings over some seconds. It dies away as the visits find their new level.
func (b Baseline) drift(seconds float64) float64 {
	return b.trend * lasting(b.Leaving, min(seconds, memory))
}

// chance is how far so many open streams can stray from their forecast in some seconds, with nobody missing.
func (b Baseline) chance(open, seconds float64) float64 {
	span := lasting(b.Leaving, seconds)
	return Chance(b.jitter*span + square(wobble*b.arrivals(open)*span) + square(b.trendError*min(span, memory)))
}

// openedChance is how far the count of streams opened in some seconds can stray from the baseline's.
func (b Baseline) openedChance(seconds float64) float64 {
	return Chance(max(b.openedJitter, b.Opened)*seconds*(1+seconds/max(1, b.openedSeconds)) + square(wobble*b.Opened*seconds))
}
