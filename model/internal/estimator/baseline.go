package estimator

import (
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
	// fastestLeaving bounds μ where no counter of visitors proves it.
	fastestLeaving = 2.0 / typicalVisit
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
	// leastTrend is the lowest that it may well be.
	trend, trendError, leastTrend float64
	// quiet is the minute with the fewest admissions for each stream.
	quiet minute
	// openedLast is the admissions per second in the last few rounds.
	openedLast float64
	// jitter and openedJitter are the variance per second of the open streams, and of those opened.
	jitter, openedJitter float64
	// openedSeconds is the span that Opened was measured over.
	openedSeconds float64
	// leavingError is the standard deviation of Leaving, as a share of it.
	leavingError float64
	closingError float64
}

// minute is the admissions per second, and the open streams, over a minute or more.
type minute struct{ opened, open float64 }

// calm is one calm round. It gained so many clients, while the streams moved by so many. An odd one gained too many
// to learn from.
type calm struct {
	seconds, open, gained, moved, held, opened, closed, refused, abandoned float64
	odd                                                                    bool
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
func movedIn(c calm) float64   { return c.moved }
func heldIn(c calm) float64    { return c.held }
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
	all := slices.DeleteFunc(slices.Clone(rounds), func(c calm) bool { return c.odd })
	if len(all) == 0 {
		return Baseline{}
	}
	rounds = ordinary(all)
	seconds, held, recent := sum(rounds, secondsOf), sum(rounds, heldIn), last(rounds, lately)
	b := Baseline{Seconds: seconds, Counted: counted}
	b.Refused = sum(recent, func(c calm) float64 { return c.refused }) / sum(recent, secondsOf)
	b.Abandoned = sum(recent, func(c calm) float64 { return c.abandoned }) / sum(recent, secondsOf)
	open, closed := max(1, held/seconds), max(0, sum(rounds, closedIn))
	guess := 2 * open / typicalVisit
	if counted {
		b.openedJitter = jitterOf(rounds, openedIn, sum(rounds, openedIn)/seconds).perSecond
		b.Opened, b.openedSeconds = rateOf(rounds, openedIn, b.openedJitter)
		b.quiet = quietest(rounds, max(b.openedJitter, b.Opened))
		b.openedLast = sum(last(rounds, 0), openedIn) / sum(last(rounds, 0), secondsOf)
		b.Closed, b.Closing = closed/seconds, closed/max(1, held)
		b.closingError = math.Sqrt(1+closed) / max(1, held)
		guess = min(2*b.Closed, 2*guess)
	}
	j := jitterOf(rounds, movedIn, guess)
	b.leavingError = math.Sqrt(varianceError / j.samples)
	b.Leaving = min(j.calmest/2/open, 1.0/shortestVisit)
	if b.OfVisitors = counted && b.Closing <= min(b.Leaving*math.Exp(deviations*b.leavingError), 1.0/shortestVisit); b.OfVisitors {
		b.Leaving, b.leavingError = b.Closing, 1/math.Sqrt(1+closed)
	} else { // Bursts and staggered readings add to the jitter too, so it cannot prove that visits are short.
		b.Leaving = min(b.Leaving, fastestLeaving)
	}
	b.jitter = j.perSecond * max(1, rounds[len(rounds)-1].open/open)

	if b.leastTrend = -evenFall * open; len(all) >= 3 {
		p := paceOf(all, 0, b.jitter)
		if b.trend, b.leastTrend = p.sure, p.least; p.sure != 0 {
			b.trendError = p.err
		}
	}
	return b
}

// quietest finds the minute that surely had the fewest admissions for each stream. A deploy that nobody saw adds to the others.
func quietest(rounds []calm, jitter float64) (quiet minute) {
	over := func(rounds []calm) (m minute, seconds float64) {
		seconds = sum(rounds, secondsOf)
		return minute{sum(rounds, openedIn) / seconds, sum(rounds, heldIn) / seconds}, seconds
	}
	quiet, left := over(rounds)
	if left < lately/2 {
		return minute{}
	}
	for left >= lately/2 && len(rounds) > 0 {
		window := last(rounds, lately/2)
		m, seconds := over(window)
		if m.opened += striking(jitter / seconds); m.opened*quiet.open < quiet.opened*m.open {
			quiet = m
		}
		rounds, left = rounds[:len(rounds)-len(window)], left-seconds
	}
	return quiet
}

// ordinary leaves out the rounds in which far more streams came than in most, as when the clients first connect.
func ordinary(rounds []calm) []calm {
	busy := func(c calm) float64 { return max(c.opened, c.gained, c.closed) }
	rates := make([]float64, len(rounds))
	for i, c := range rounds {
		rates[i] = busy(c) / c.seconds
	}
	slices.Sort(rates)
	return slices.DeleteFunc(slices.Clone(rounds), func(c calm) bool {
		usual := max(0, rates[(len(rates)-1)/2]) * c.seconds
		return busy(c) > steepestRise*usual+max(c.open*notable, 2*Chance(usual+1))
	})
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

// MostClosing is the largest share of the streams that ordinarily closes in a second, given how few may have been seen to.
func (b Baseline) MostClosing() float64 {
	if b.Seconds == 0 {
		return 1.0 / shortestVisit
	}
	return max(b.Leaving, b.Closing+b.closingError)
}

// closedIn is how many would ordinarily close in a round. An API's requests go on when the streams are gone.
func (b Baseline) closedIn(r Round) float64 {
	if r.Counted && b.Counted && !b.OfVisitors {
		return max(b.Closing*r.Held, b.Closed*r.Seconds)
	}
	return b.Closing * r.Held
}

// slowestLeaving is μ at the low end of its error.
func (b Baseline) slowestLeaving() float64 { return b.Leaving * math.Exp(-b.leavingError) }

// arrivals is λ, the visitors who come in a second, for so many open streams.
func (b Baseline) arrivals(open float64) float64 { return max(0, b.Leaving*open+b.trend) }

// fastestNewcomers is the most streams that a rise of demand can add to so many in a second.
func (b Baseline) fastestNewcomers(open float64) float64 {
	return (steepestRise - 1) * b.arrivals(open)
}

// fastestBurst is the same with μ at the high end of its error.
func (b Baseline) fastestBurst(open float64) float64 {
	return min(b.fastestNewcomers(open)*math.Exp(deviations*b.leavingError), max(b.fastestNewcomers(open), fastestRise*open))
}

// quietOpened is the admissions per second that keep up so many streams when nobody is reconnecting, or 0 if unknown.
func (b Baseline) quietOpened(open float64) float64 {
	return min(b.Opened, b.quiet.opened*min(1, open/max(1, b.quiet.open)))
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
