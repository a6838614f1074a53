package clients

import (
	"math"
	"slices"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

const (
	// Churn is remembered in periods, for longer than a tap waits before it calls a client gone.
	churnPeriod, churnPeriods = 10 * timeline.Second, 20
	// A usual gap is remembered for one to two times this.
	gapMemory = 10 * timeline.Minute
	// Visitors must have left in this many different seconds before more are expected to.
	minDepartures = 3
	// The chance that more visitors leave while they wait than are allowed for.
	departureRisk = 0.003
)

// churn is how a cohort's clients come and go when nothing is wrong.
type churn struct {
	// losses counts those in the second that began at second, and lossRate is the usual count.
	second   timeline.Instant
	losses   int
	lossRate float64
	// massLoss is the latest time that far more streams were lost than usual.
	massLoss timeline.Instant

	// closeGap and resetGap are the longest times between two streams after an ordinary end of each kind.
	closeGap, resetGap recentMax
	periods            []period
	lastDeparture      timeline.Instant
}

type period struct {
	began timeline.Instant
	// streamed and waited sum the times that clients spent with a stream, and between two.
	streamed, waited, longestWait observe.Millis
	// departures were seen, in so many different seconds, and presumed counts those taken to have left unseen.
	departures, departureSeconds, presumed int
}

// recentMax is the greatest span of late.
type recentMax struct {
	since           timeline.Instant
	current, before observe.Millis
}

func (m *recentMax) add(at timeline.Instant, span observe.Millis) {
	if at.Since(m.since) > gapMemory {
		m.since, m.current, m.before = at, 0, m.current
	}
	m.current = max(m.current, span, 1)
}

// lose counts a loss in a cohort of some size, and reports whether it is one of a mass.
func (c *churn) lose(at timeline.Instant, size int) bool {
	mass := max(float64(size)/20, c.lossRate+4*math.Sqrt(c.lossRate)+2)
	if passed := at.Since(c.second); passed >= timeline.Second {
		c.lossRate = (0.9*c.lossRate + 0.1*min(float64(c.losses), mass)) * math.Pow(0.9, float64(passed/timeline.Second-1))
		c.second, c.losses = at, 0
	}
	if c.losses++; float64(c.losses) > mass || (c.losses >= size && size > 1) {
		c.massLoss = max(c.massLoss, at)
	}
	return c.inMass(at)
}

// inMass reports whether a loss at this time was part of the latest mass, or came before it.
func (c *churn) inMass(at timeline.Instant) bool { return at <= c.massLoss }

func (c *churn) gapAfter(end flags) *recentMax {
	if end.has(afterClose) {
		return &c.closeGap
	}
	return &c.resetGap
}

// usualGap is how long a client may be between streams after this kind of end; 0 until one has been.
func (c *churn) usualGap(end flags) observe.Millis {
	gap := c.gapAfter(end)
	if longest := max(gap.current, gap.before); longest > 0 {
		return withMargin(longest)
	}
	return 0
}

// withMargin allows for the longest wait so far being short of the longest possible, and for a late report.
func withMargin(wait observe.Millis) observe.Millis { return wait*3/2 + timeline.Second }

// periodAt returns the period that a time falls in, or the oldest that is kept.
func (c *churn) periodAt(at timeline.Instant) *period {
	if n := len(c.periods); n == 0 || at.Since(c.periods[n-1].began) >= churnPeriod {
		c.periods = slices.DeleteFunc(c.periods, func(p period) bool { return at.Since(p.began) >= churnPeriods*churnPeriod })
		c.periods = append(c.periods, period{began: at})
	}
	i := len(c.periods) - 1
	for i > 0 && c.periods[i].began > at {
		i--
	}
	return &c.periods[i]
}

func (c *churn) returned(at timeline.Instant, waited observe.Millis) {
	p := c.periodAt(at)
	p.waited, p.longestWait = p.waited+waited, max(p.longestWait, waited)
}

func (c *churn) departed(at timeline.Instant) {
	p := c.periodAt(at)
	if p.departures++; at.Since(c.lastDeparture) >= timeline.Second {
		p.departureSeconds, c.lastDeparture = p.departureSeconds+1, at
	}
}

// unseenDepartures is the most visitors that can be expected to have closed their page between two streams,
// where a tap cannot see it, and the longest wait of those that did return.
func (c *churn) unseenDepartures() (most int, longestWait observe.Millis) {
	var all period
	for _, p := range c.periods {
		all.streamed, all.waited, longestWait = all.streamed+p.streamed, all.waited+p.waited, max(longestWait, p.longestWait)
		all.departures, all.departureSeconds, all.presumed = all.departures+p.departures, all.departureSeconds+p.departureSeconds, all.presumed+p.presumed
	}
	if all.departureSeconds < minDepartures || all.streamed == 0 {
		return 0, 0
	}
	departures := float64(all.departures)
	return poissonBound((departures+math.Sqrt(departures))*float64(all.waited)/float64(all.streamed)) - all.presumed, longestWait
}

// poissonBound is the count that one with this mean exceeds with no more than departureRisk.
func poissonBound(mean float64) (n int) {
	if mean > 100 {
		return int(mean + 3*math.Sqrt(mean))
	}
	chance := math.Exp(-mean)
	for above := 1 - chance; above > departureRisk; above -= chance {
		n++
		chance *= mean / float64(n)
	}
	return n
}
