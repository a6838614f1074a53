package streams

import (
	"math"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
)

// gauges is the sum of a layer's open streams over the instances that answer.
type gauges struct {
	active, below, above, limit, pending int64
	// unseen counts the streams that the other instances held when they were last read.
	unseen                         int64
	read, missing, capped, queuing int
	// twice is how many of the active streams may be counted on two instances.
	twice int64
	// unreachable counts the instances that went out of sight with streams. Of all out of sight, silent counts
	// those that nobody says are down, and failed the scrapes that the others have missed.
	unreachable, silent, failed int
	// refused is set when nothing listens on the port of one.
	refused bool
	// oldest and newest are the times of the readings in the sum.
	oldest, newest timeline.Instant
}

// open is the streams that are surely there.
func (g *gauges) open() int64 { return g.active - g.twice }

func (g *gauges) add(in *instance) {
	switch {
	case in.up && in.active != nil:
		g.read, g.oldest, g.newest = g.read+1, min(g.oldest, in.read), max(g.newest, in.read)
		g.active, g.below, g.above = g.active+*in.active, max(g.below, *in.active-min(in.low, *in.active)), max(g.above, in.high-*in.active)
		if in.limit != nil {
			g.capped, g.limit = g.capped+1, g.limit+*in.limit
		}
		if in.pending != nil {
			g.queuing, g.pending = g.queuing+1, g.pending+*in.pending
		}
	case in.retired:
	case in.hasActive || !in.up:
		g.missing, g.unseen = g.missing+1, g.unseen+in.level
		if !in.up && in.level > 0 {
			g.unreachable++
		}
		switch {
		case in.source.Refused && in.key == "":
			g.failed, g.refused = g.failed+in.source.Failed, true
		case in.failed > 0 && in.source.Up:
			g.failed += in.failed
		default:
			g.silent++
		}
	}
}

// extremes returns the fewest and the most open streams since the last tick. Those of several instances may
// be from different moments, so each sum takes only the instance that strayed furthest.
func (g *gauges) extremes() (low, high int64) {
	if g.twice > 0 {
		return g.open(), g.open()
	}
	return g.active - g.below, g.active + g.above
}

// Level is a layer's gauges at the latest tick.
type Level struct {
	// Known is set when some instance gave its open streams. Low is the fewest since the last tick.
	Known                bool
	Active, Low, Pending float64
	// Unseen counts the streams that were on instances which cannot be read now.
	Unseen float64
	// AsOf is the time of the oldest reading in the sums.
	AsOf timeline.Instant
}

// Level returns the layer's gauges.
func (l *Layer) Level() Level {
	g := l.gauges
	low, _ := g.extremes()
	return Level{g.read > 0, float64(g.open()), float64(low), float64(g.pending), float64(g.unseen), g.oldest}
}

// rates is the sum of one meter over the instances that answer.
type rates struct {
	now, highest  float64
	read, missing int
}

func (l *Layer) rates(s signal) rates {
	var r rates
	if l == nil {
		return r
	}
	for _, in := range l.instances {
		m := in.meter(s)
		if rate, ok := m.rate(); ok && in.up {
			r.read++
			r.now, r.highest = r.now+rate, r.highest+max(rate, m.highest)
		} else if (m.exported || !in.up) && !in.retired {
			r.missing++
		}
	}
	return r
}

// orGap returns the highest rate since the last tick, or NaN when none was measured.
func (r rates) orGap() float64 {
	if r.read == 0 {
		return math.NaN()
	}
	return r.highest
}

// ShedRate is the rate of refusals over the last second or reading.
func (l *Layer) ShedRate() float64 { return l.rates(signalShed).now }

// Arrivals returns the rate of attempts, now and at its highest since the last tick; nil when unknown.
func (l *Layer) Arrivals() (now, highest *float64) {
	if r := l.rates(signalAttempts); r.read > 0 {
		return text.RoundRate(r.now), text.RoundRate(r.highest)
	}
	return nil, nil
}

// resetExtremes starts the next tick's extremes afresh.
func (l *Layer) resetExtremes() {
	for _, in := range l.instances {
		in.low, in.high = math.MaxInt64, 0
		for s := signalAccepted; s < signalCount; s++ {
			in.meter(s).highest = 0
		}
	}
}
