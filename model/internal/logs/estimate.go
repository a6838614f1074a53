package logs

import (
	"iter"
	"maps"
	"math"
	"slices"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// lifeStep is the ratio between the mean lives that are tried.
	lifeStep = 1.3
	// The baseline does not fall while this share of the clients is missing.
	disturbedShare = 0.1
	// A loss is settled once it can explain no more than this share.
	settledShare = 0.001
	// Streams that end within this time were cut at once.
	atOnce = 3 * timeline.Second
)

// Estimate is what a log says about the clients at its latest page.
type Estimate struct {
	// Known is set once the log has a baseline.
	Known   bool
	Missing view.Range
	// Clients is roughly how many want a stream: the rate of ordinary ends, times a stream's life.
	Clients float64
	// Cut counts the streams that have just ended at once, and CutAgo is the time since the first did.
	Cut    float64
	CutAgo observe.Millis
	// Retrying clients were refused, and are due to try again. Queued is set while attempts wait long to fail.
	Retrying int64
	Queued   bool
	// Quiet is the time since a client was last cut off or refused, beyond the baseline, and Age since the first was.
	Quiet, Age observe.Millis
}

// Estimate returns the estimate at the latest page.
func (e *Estimator) Estimate() Estimate { return e.estimate }

// follows reports whether a client that came back would be recognised.
func (e *Estimator) follows() bool {
	return e.state.Ambiguous == "" && (e.state.LateAccepts || e.state.LinesUntil != 0)
}

func (e *Estimator) losses() iter.Seq2[cause, *loss] {
	return func(yield func(cause, *loss) bool) {
		for c := range e.surges {
			for i := range e.surges[c].confirmed {
				if !yield(cause(c), &e.surges[c].losses[i]) {
					return
				}
			}
		}
	}
}

// endRate is how many streams end in an ordinary second.
func (e *Estimator) endRate() float64 {
	return e.surges[ended].baseline() + e.surges[closed].baseline() + e.surges[reset].baseline()
}

// judge brings the estimate up to the latest page.
func (e *Estimator) judge() {
	maps.DeleteFunc(e.retrying, func(second observe.Millis, _ int64) bool { return second < e.now/timeline.Second })
	missing := float64(e.estimate.Missing.Estimate) / max(e.estimate.Clients, 1)
	for c := range e.surges {
		s, most := &e.surges[c], math.Inf(1)
		now := conditions{young: cause(c) == ended, growth: e.lives.growth(), missing: missing, measured: e.lives.known()}
		if cause(c) == refused { // a log may begin in a storm, and refusing many is never normal
			most, now = demandDrift*e.endRate(), conditions{growth: 1}
		}
		if !s.learned() {
			s.warm(most)
		}
		if s.learned() {
			s.judge(now)
			s.join(e.now)
		}
	}
	worst := e.weigh()
	matters := func(_, l *loss) bool {
		return e.now-max(l.to, l.lastRefusal) <= LongestBackoff || e.mostMissing(l, worst) >= max(0.5, settledShare*e.estimate.Clients)
	}
	dropped := false
	for c := range e.surges {
		dropped = e.surges[c].keep(matters) || dropped
	}
	if dropped {
		e.sweep()
	}
}

// weigh tries each mean life that the log allows, and takes the widest range. A longer life means more
// clients too, so their number is the one that gives the worst share missing. Where the log has no lives, the
// high end is also that of the worst share, or it would never fall. weigh returns the life of that share.
func (e *Estimator) weigh() (worst outlook) {
	least, most := e.lives.bounds(e.surges[ended].total + e.surges[closed].total + e.surges[reset].total)
	est := Estimate{Known: e.surges[ended].learned()}
	var latest observe.Millis
	for c, l := range e.losses() {
		latest = max(latest, l.to, l.lastRefusal)
		est.Quiet, est.Age = e.now-latest, max(est.Age, e.now-l.from)
		// An old stream is likely to last long, so those that were cut outlast the average one.
		if l.lost() >= fewestLost {
			most = min(max(most, l.ages/l.clients), longestLife)
		}
		// There were at least as many clients as were cut at once.
		if c != refused && l.span <= LongestBackoff && !e.lives.known() {
			least = min(max(least, l.lost()/max(e.surges[ended].allowed(), e.endRate())), most)
		}
		// Clients that hang up together were cut off further out only if they come back.
		if c != refused && e.now-l.from < atOnce {
			est.Cut, est.CutAgo = est.Cut+l.lost()-max(0, l.hungUp-l.back), max(est.CutAgo, e.now-l.from+l.span)
		}
	}
	low, high, highest, worstShare := math.Inf(1), 0.0, 0.0, -1.0
	steps := math.Ceil(math.Log(most/least) / math.Log(lifeStep))
	for step := 0.0; step <= steps && (step == 0 || e.lost()); step++ {
		life := least * math.Pow(most/least, step/max(steps, 1))
		o := outlook{now: e.now, horizon: e.now, stream: life, visit: life * e.lives.perVisit()}
		if !e.state.LateAccepts {
			o.horizon = max(e.now, e.state.LinesUntil)
		}
		fewest, many := e.missing(o)
		clients := max(e.endRate()*life, e.lives.open, many)
		if low, highest = min(low, fewest), max(highest, many); many/max(clients, 1) >= worstShare {
			high, worstShare, est.Clients, worst = many, many/max(clients, 1), clients, o
		}
	}
	if e.lives.known() && high > 0 {
		high, est.Clients = highest, est.Clients*highest/high
	}
	if e.surges[refused].confirmed > 0 {
		est.Retrying, est.Queued = e.stillRetrying(), e.now-e.queuedUntil < LongestBackoff/2
	}
	retrying := float64(est.Retrying)
	high = max(high, low, retrying)
	likely := retrying + e.likely(worst, least, most)*(1-retrying/max(high, 1))
	e.publish(est, max(low, retrying), likely, high)
	return worst
}

// publish lets the high end creep up only with a new loss, or the state would flicker as it fades.
func (e *Estimator) publish(est Estimate, low, likely, high float64) {
	est.Clients = max(est.Clients, high)
	share, before := high/max(est.Clients, 1), float64(e.estimate.Missing.High)/max(e.estimate.Clients, 1)
	if est.Quiet > LongestBackoff && share > before && share < before*lifeStep {
		high, est.Clients = max(low, float64(e.estimate.Missing.High)), e.estimate.Clients
	}
	est.Missing = view.Range{Low: round(low), Estimate: round(min(max(low, likely), high)), High: round(high)}
	e.estimate = est
}

// likely takes the life in the middle of its bounds, where the log has lives.
func (e *Estimator) likely(o outlook, least, most float64) (sum float64) {
	if e.lives.known() {
		o.stream = math.Sqrt(least * most)
		o.visit = o.stream * e.lives.perVisit()
	}
	for _, l := range e.losses() {
		_, likely, _ := l.missing(o)
		if !e.follows() || e.nobodyInSince(l) {
			likely = e.mostMissing(l, o) / 2
		}
		sum += likely
	}
	return sum
}

func (e *Estimator) lost() bool {
	return slices.ContainsFunc(e.surges[:], func(s surge) bool { return s.confirmed > 0 })
}

func (e *Estimator) missing(o outlook) (low, high float64) {
	for c, l := range e.losses() {
		high += e.mostMissing(l, o)
		// Streams that merely ended may be falling demand.
		if c != ended && e.follows() && e.idsLast {
			fewest, _, _ := l.missing(o)
			low += fewest
		}
	}
	return low, high
}

func (e *Estimator) nobodyInSince(l *loss) bool { return e.admitted < l.from-timeline.Second }

// mostMissing lets no client leave while nobody is known to have got in, since newcomers take their place.
func (e *Estimator) mostMissing(l *loss, o outlook) float64 {
	if e.nobodyInSince(l) {
		return max(0, l.lost()-l.retried-l.back)
	}
	_, _, high := l.missing(o)
	return high
}

func round(n float64) int64 { return int64(math.Round(n)) }
