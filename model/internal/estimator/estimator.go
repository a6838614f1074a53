// Package estimator says how many clients are missing, as a range, from the rounds of a ledger.
//
// Visitors arrive at a rate λ, and each leaves at a rate μ. Both are learned in calm rounds. While streams are
// being cut, or clients refused, the streams E that would be open follow dE = (λ - μE) dt, and
//
//	missing = E - open
//
// These are kept apart:
//
//   - A [Baseline] is what calm rounds look like.
//   - A [loss] is the account of streams that are known to have been cut. Only it raises the low end.
//   - A [toll] is the share of its clients that a deploy has lost, and is taken to go on losing.
//   - A [fall] is fewer streams with no cut to explain it, and a [plunge] is a sudden one on bare gauges.
//   - What a loss or a fall has shown for long enough is [standing], and new clients do not reduce it.
//
// Whatever is not known widens the range. Counts are in streams, and times in seconds. The package is pure.
package estimator

import (
	"cmp"
	"slices"

	"stormwatch/model/internal/ledger"
)

const (
	// notable is the share of the streams under which a cut or a count of missing clients changes nothing.
	notable = 0.02
	// fewStreams is the same for a small system.
	fewStreams = 3
	// Margin is the share of the clients that may be missing, at the high end, while the state is green.
	Margin = 0.125
	// steepestRise is the most that demand is taken to rise to, as a multiple. Anything faster is a rush of returning clients.
	steepestRise = 3
	// fastestFall is the share of the streams that demand can take away in a second. A faster loss is a cut.
	fastestFall = 0.02
	// fastestRise is the share that demand can add in a second. Streams that come faster are returning.
	fastestRise = 0.0075
	// reconnectTime is how many seconds a healthy client may take to come back.
	reconnectTime = 10
	// longestDoubt is the seconds after which whatever cannot be decided is let go.
	longestDoubt = 3600
)

// Round is a round of the ledger, with what was known beside it.
type Round struct {
	ledger.Round
	// Blocked is set when clients were refused or queued, or had no server.
	Blocked bool
	// Rotating is set while a proxy has taken a server out of service, and does not say what it held.
	Rotating bool
	// Atypical is set when a probe saw its clients first connect, or lose their streams together. Nothing is learned from it.
	Atypical bool
}

// outOfSight is how many more streams are on servers that cannot be read.
func (r Round) outOfSight() float64 { return r.Unread + r.Delisted - r.Found }

// covered is the seconds that the flows are of. It is less than the round when some servers were read only once.
func (r Round) covered() float64 {
	if open := r.Open - r.Gained/2; open > 0 {
		return r.Held / open
	}
	return r.Seconds
}

// Estimator is the state that rounds build up. The zero value has seen none.
type Estimator struct {
	Baseline Baseline
	// rounds are the latest calm ones, and sinceCalm how many of those have come in a row.
	rounds    []calm
	sinceCalm int
	// open is the streams after the latest round, and before the clients before the last whole one.
	open, before float64
	// upset sums the streams that were cut or lost from sight over about the last minute.
	upset float64
	// unlearned is the seconds since the last calm round.
	unlearned float64
	loss      loss
	fall      fall
	plunge    plunge
	standing  standing
}

// Step returns the state after a round. After a partial round, keep only the Baseline, which changes
// just until there has been a whole one.
func (e Estimator) Step(r Round) Estimator {
	wanted, base := e.open+e.loss.estimate(), e.Baseline
	if base.Seconds == 0 {
		base = guessed(r)
	}
	if !r.Partial {
		e.plunge = e.plunge.step(r, base, e.rounds)
	}
	even := e.evenCut(r)
	r.Cut += even
	moved := r.Cut + r.Unread + r.Delisted + r.Found
	e.upset = e.upset*decay(1.0/60, r.Seconds) + moved
	disturbed := r.Blocked || r.Rotating || (moved > 0 && e.upset >= Notable(wanted))

	var earlier calm
	if disturbed && !e.loss.continuesIn(r) {
		e, earlier = e.rewound(r)
		last := e.loss
		e.loss = last.carried(cmp.Or(e.Baseline, base), e.open-earlier.gained).after(earlier)
		e.loss.ceiling.before = last.noSlower(e.fall.steady(e.loss.base.trend))
	}
	if e.loss.open {
		// Streams that return after a pause were first taken for a change of demand.
		paused := e.loss.since
		if e.loss = e.loss.step(r, disturbed); e.loss.active() && earlier.seconds == 0 {
			e = e.forgot(paused.rounds)
		}
	}
	// gained is in clients, so it leaves out the new visitors who take the places of missing ones.
	gained, active := r.Gained+e.loss.estimate()-(wanted-e.open), e.loss.active()
	if !r.Partial {
		e.before = wanted
	}
	e.open = r.Open
	if e.loss.over(r.Open) {
		e.loss = loss{}
	}
	if e = e.taught(r, even, gained, active); !active {
		e.fall = e.fall.step(r, gained, base, e.Baseline)
	}
	if !r.Partial {
		e.standing = e.standing.step(r, e.booksAfter(r, disturbed, base))
	}
	return e
}

// guessed stands in for the baseline before any calm round.
func guessed(r Round) Baseline {
	return Baseline{Leaving: 1.0 / typicalVisit, jitter: 2 * max(r.Open, r.Open-r.Gained) / typicalVisit, leavingError: 1}
}

// evenCut finds streams that were cut on all servers alike, where no control group can show it. They closed
// faster than demand falls, or admissions rose with them: when demand falls, admissions fall too.
func (e Estimator) evenCut(r Round) float64 {
	b, fell := e.Baseline, -r.Gained-r.outOfSight()
	ordinary, excess, counted := b.closedIn(r), fell-r.Cut, r.Counted && b.Counted
	if counted {
		excess = r.Closed - r.Cut - ordinary
	}
	seconds, before := max(r.Seconds, reconnectTime/2), max(r.Open, r.Open+fell)
	stray := b.chance(before, seconds)
	chance := stray
	if counted {
		chance = b.openedChance(seconds)
	}
	extra := r.Opened - b.Opened*r.Seconds - r.Cut
	switch {
	case r.Rotating:
		return max(0, excess, fell-r.Cut)
	case counted && !b.OfVisitors && fell < stray && e.loss.estimate() < Notable(before): // The API may be busier.
	case excess < max(chance, Notable(before), ordinary/2), r.Seconds > halvingTime/2:
	case excess >= before*min(fastestFall*seconds, 0.6), counted && r.Cut == 0 && r.Gained <= stray && extra > max(chance, b.Opened*r.Seconds/2, excess/5):
		return excess
	}
	return 0
}

// rewound takes back the latest calm rounds, which turn out to be the start of a disturbance, and returns their sum.
// With several servers, clients can be seen to return on one a round before they are seen to be cut on another.
func (e Estimator) rewound(r Round) (_ Estimator, earlier calm) {
	n, reach := len(e.rounds), r.CutFor-r.Seconds
	if n == 0 {
		return e, earlier
	}
	if round := e.rounds[n-1].seconds; r.Unread+r.Delisted > 0 && r.Seconds < 1.5*round { // A server may be missed late.
		reach = max(reach, 2*round)
	} else if r.Staggered || r.Unread > 0 || (r.Compared && e.rounds[n-1].odd) {
		reach = max(reach, 0) + round
	}
	reach = max(reach, e.fall.unsettled(min(2, e.sinceCalm)))
	for ; e.sinceCalm > 0 && n > 1 && earlier.seconds+e.rounds[n-1].seconds/2 < reach; n, e.sinceCalm = n-1, e.sinceCalm-1 {
		earlier.seconds, earlier.gained = earlier.seconds+e.rounds[n-1].seconds, earlier.gained+e.rounds[n-1].gained
	}
	return e.forgot(len(e.rounds) - n), earlier
}

// forgot takes back some calm rounds.
func (e Estimator) forgot(rounds int) Estimator {
	if rounds > 0 && len(e.rounds) > 0 {
		e.fall, e.rounds = e.fall.without(rounds), e.rounds[:max(1, len(e.rounds)-rounds)]
		e.Baseline = cmp.Or(learn(e.rounds, e.Baseline.Counted), e.Baseline)
	}
	return e
}

// taught learns from a calm round. Even or small cuts that outlast the baseline are the new way of working, unless
// clients are being turned away or streams end at once.
func (e Estimator) taught(r Round, even, gained float64, active bool) Estimator {
	const shortestWorkableLife, enough = 15, 20
	usable := !r.Blocked && !r.Atypical && min(r.Seconds, r.covered()) > 0 && r.Seconds < 2*memory
	// Clients who connect for the first time are no trend.
	odd := r.Gained > max(enough, r.Open*min(fastestFall*max(r.Seconds, reconnectTime/2), 0.25))
	odd = odd || (r.Gained > max(enough/2, 2*Notable(r.Open)) && !slices.ContainsFunc(e.rounds, func(c calm) bool { return !c.odd }) && len(e.rounds) < 3)
	c := calm{r.covered(), r.Open, gained, r.Gained, r.Held, r.Opened, r.Closed - r.Cut + even, r.Refused, r.Abandoned, odd}
	switch {
	case r.Partial:
		if len(e.rounds) == 0 && usable && !active && r.Held > 0 {
			e.Baseline = cmp.Or(learn([]calm{c}, r.Counted), e.Baseline)
		}
		return e
	case usable && !active:
		e.sinceCalm, e.unlearned = e.sinceCalm+1, 0
	default:
		e.sinceCalm, e.unlearned = 0, e.unlearned+r.Seconds
		routine := r.Cut > 0 && r.Cut-even+r.Unread+r.Delisted+r.Found < Notable(r.Open) && r.Closed*shortestWorkableLife <= r.Held
		if !usable || !routine || e.unlearned < max(e.Baseline.Seconds, shortestSilence) {
			return e
		}
		c.gained = r.Gained
	}
	e.rounds = remember(e.rounds, c)
	e.Baseline = cmp.Or(learn(e.rounds, r.Counted), e.Baseline)
	return e
}

// Settled returns the state with nobody missing, for when the clients have been counted some other way.
func (e Estimator) Settled() Estimator {
	e.loss, e.fall, e.plunge, e.standing, e.upset = loss{}, fall{}, plunge{}, standing{}, 0
	return e
}

// Most returns how many clients there are likely to be, and how many more there could be by chance. It passes over
// the latest round, in which a stream that moved may have been counted twice.
func (e *Estimator) Most() (clients, chance float64) {
	if l := e.loss; l.open && l.since.seconds <= 2*l.round {
		age := l.spell.seconds + l.since.seconds
		return l.wanted + l.base.drift(age), l.base.chance(l.wanted, age)
	}
	clients = e.open + e.loss.estimate()
	return min(clients, cmp.Or(e.before, clients)), e.Baseline.chance(clients, 2*sum(e.rounds, secondsOf)/max(1, float64(len(e.rounds))))
}

// Unexplained returns a gain of clients over some seconds if demand does not explain it, and else 0.
func (e *Estimator) Unexplained(gain, seconds float64) float64 {
	if gain -= e.Baseline.drift(seconds); gain > max(fewStreams, e.Baseline.chance(e.open, seconds)) {
		return gain
	}
	return 0
}

// Notable is the fewest streams, of so many, that matter.
func Notable(streams float64) float64 { return max(fewStreams, notable*streams) }

// MarginOf is the most clients, of so many, that may be missing while the state is green.
func MarginOf(clients float64) float64 { return max(2*fewStreams-1, Margin*clients) }
