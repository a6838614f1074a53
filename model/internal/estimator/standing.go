package estimator

import (
	"math"
	"slices"
)

// standing keeps new clients from reducing the high end. The books of a loss and of a fall take any gain of
// streams for clients who are back or replaced. But once a count has stood for longer than clients wait to retry,
// it falls only as their visits end, or when streams come in a rush that stops at about what was missing.
//
//	count' = count / (1 + rate × dt),  rate' = rate / (1 + rate × dt)
//
// The rate begins at half of μ, since renewed streams and bursts make visits look shorter than they are. It is all of
// μ once the streams have come to rest at about their old number, which rising demand would have overshot.
type standing struct {
	// recent has what the books showed in the latest rounds.
	recent []showing
	// count stands, and hidden is the part of it that rising demand has taken off the books.
	count, hidden, rate float64
	// peak is the highest that the count has been, some seconds ago, and gained the streams that have come since.
	peak, seconds, gained float64
	// room is how many more streams a rush that is under way may bring, and still be a return.
	room float64
	// last is what the books showed a round ago, and held what they showed before the rush.
	last, held float64
	rushing    bool
}

type showing struct{ seconds, count float64 }

// books is what the loss and the fall show after a round.
type books struct {
	// count is the most that are missing if chance played no part.
	count float64
	base  Baseline
	// awaited is set while they are kept from a stream, or may have one out of sight.
	awaited bool
	// rush is set when streams came faster than new clients would, and settling until it is known what came next.
	rush, settling bool
	// rising is set while demand is, and disturbed while streams are being cut.
	rising, disturbed bool
}

// over returns the count of the books, with what stands.
func (s standing) over(count float64) float64 {
	left := lingering(s.seconds)
	return max(s.count*left, s.held, count+s.hidden*left)
}

// step takes a whole round.
func (s standing) step(r Round, b books) standing {
	s.seconds, s.gained = s.seconds+r.Seconds, s.gained+r.Gained
	stay := staying(s.rate, r.Seconds)
	if s.rate *= stay; !b.rising && b.count < s.peak/4 && s.gained < s.peak+b.base.chance(r.Open, s.seconds) {
		stay = decay(b.base.Leaving, r.Seconds)
	}
	s.count, s.hidden = s.count*stay, s.hidden*stay
	switch s = s.returned(r, b); {
	case b.awaited:
		s.recent = nil
	case !b.rush:
		s = s.raised(r, b)
	}
	if b.rising && !s.rushing {
		s.hidden = max(s.hidden, s.count-b.count)
	}
	if s.count*lingering(s.seconds) < Notable(r.Open)/2 {
		s.count, s.hidden, s.peak, s.seconds = 0, 0, 0, 0
	}
	return s
}

// returned gives way to a rush, once that has stopped. One that overshoots what was missing was new clients.
func (s standing) returned(r Round, b books) standing {
	gained, chance, before := r.Gained-b.base.trend*r.Seconds, striking(b.base.jitter*r.Seconds), s.last
	if s.last = b.count; b.awaited {
		s.last = 0
	}
	// At this pace they would all be back within a minute, or four readings.
	fast := before > 0 && gained > max(chance, max(before, s.count-s.hidden)*min(r.Seconds/60, 0.25))
	if !s.rushing && !fast && !b.rush {
		return s
	}
	if !s.rushing {
		s.rushing, s.room = true, 1.5*max(s.count, b.count+gained)+MarginOf(r.Open)
	}
	if fast && !b.disturbed && before > MarginOf(r.Open) && gained < fastestRise*r.Open*r.Seconds { // Demand can rise that fast too.
		s.held = max(s.held, before)
	}
	if s.room -= gained; s.room < 0 {
		s = s.at(s.held, r, b)
	}
	// A day's curve moves the streams of a large system by more than chance does.
	still := chance + dailyFall*r.Open*r.Seconds
	if b.rush || gained > still {
		return s
	}
	if s.held = 0; gained >= -still {
		if s.rushing = b.settling; s.room >= 0 {
			s.count = min(s.count, b.count+s.hidden)
		}
	}
	return s
}

// raised takes the least that the books have shown through a silence.
func (s standing) raised(r Round, b books) standing {
	s.recent = append(slices.Clip(s.recent), showing{r.Seconds, b.count + s.hidden*lingering(s.seconds)})
	least, seconds, from := math.Inf(1), 0.0, len(s.recent)
	for ; seconds < shortestSilence || len(s.recent)-from < 3; from-- {
		if from == 0 {
			return s
		}
		least, seconds = min(least, s.recent[from-1].count), seconds+s.recent[from-1].seconds
	}
	s.recent = s.recent[from:]
	return s.at(least, r, b)
}

// at makes a count stand, if it is higher, and beyond chance.
func (s standing) at(count float64, r Round, b books) standing {
	if count > max(s.count*lingering(s.seconds)+Notable(r.Open)/2, MarginOf(r.Open)/4, Chance(b.base.jitter*lasting(b.base.Leaving, memory))) {
		s.count, s.rate = count, min(b.base.slowestLeaving(), fastestLeaving)/2
	}
	if s.count > s.peak+Notable(r.Open) {
		s.peak, s.seconds, s.gained = s.count, 0, 0
	}
	return s
}
