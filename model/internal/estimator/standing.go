package estimator

import (
	"math"
	"slices"
)

// standing keeps new clients from reducing the high end. The books of a loss and of a fall take any gain of
// streams for clients who are back or replaced. But a count that has kept the state from green for a
// minute, which is longer than clients wait to retry, falls only as their visits end, or in a [rush] that brings most of them back.
//
//	count' = count / (1 + rate × dt),  rate' = rate / (1 + rate × dt)
//
// The rate begins at a quarter of μ. Renewed streams, bursts and short visits all make μ too high for the clients
// who are still missing. But streams that have come to rest at their old number show that visits end at μ, since
// rising demand would have overshot it.
type standing struct {
	// recent has the count that the books showed in the latest rounds.
	recent      []showing
	count, rate float64
	// peak is the highest that the count has been, some seconds ago, and gained the streams that have come since.
	peak, seconds, gained float64
	rush                  rush
}

type showing struct{ seconds, count float64 }

// books is what the loss and the fall show after a round.
type books struct {
	// count is the most that are missing if chance played no part, and chance what that adds.
	count, chance float64
	// inTransit is the part of count that may be back on a server which was read too early.
	inTransit float64
	margin    float64
	// base is the baseline from before they went missing, and trend the latest pace that was no return.
	base  Baseline
	trend float64
	// unseen is set while most of them may have a stream out of sight, and blocked while they are kept from one.
	unseen, blocked bool
	// returning is set when streams came faster than new clients would.
	returning bool
}

// kept is the count, less what has been let go for its age.
func (s standing) kept() float64 { return s.count * lingering(s.seconds) }

// step takes a whole round.
func (s standing) step(r Round, b books) standing {
	stay := staying(s.rate, r.Seconds)
	if s.rate *= stay; s.atRest(r, b) {
		stay = decay(min(b.base.Leaving, fastestLeaving), r.Seconds)
	}
	s.count, s.seconds, s.gained = s.count*stay, s.seconds+r.Seconds, s.gained+r.Gained
	switch s.rush = s.rush.step(r, b, s.count); {
	case s.rush.overshot():
		s = s.at(max(s.rush.owed, b.count-b.inTransit), r, b)
	case s.rush.broughtBack(s.count, b.base.fastestBurst(r.Open)):
		s.count = min(s.count, b.count)
	}
	switch {
	case b.unseen || b.blocked:
		s.recent = nil
	case !b.returning:
		s = s.raised(r, b)
	}
	if s.kept() < Notable(r.Open)/2 {
		s.count, s.peak, s.seconds = 0, 0, 0
	}
	return s
}

// atRest reports whether, long after the peak, the streams are back at about their old number.
func (s standing) atRest(r Round, b books) bool {
	return s.seconds > 2*memory && b.count < s.peak/4 && s.gained < s.peak+b.base.chance(r.Open, s.seconds)
}

// raised takes the least count of the last minute, if all along it was beyond chance and kept the state from green.
func (s standing) raised(r Round, b books) standing {
	if b.count < b.chance || b.count+b.chance <= b.margin {
		s.recent = nil
		return s
	}
	s.recent = append(slices.Clip(s.recent), showing{r.Seconds, b.count})
	least, seconds := math.Inf(1), 0.0
	for i, shown := range slices.Backward(s.recent) {
		if least, seconds = min(least, shown.count), seconds+shown.seconds; seconds >= lately/2 && len(s.recent)-i >= 3 {
			s.recent = s.recent[i:]
			return s.at(least, r, b)
		}
	}
	return s
}

// at makes a count stand, if it is higher.
func (s standing) at(count float64, r Round, b books) standing {
	if count > s.kept()+Notable(r.Open)/2 {
		s.count, s.rate = count, standingRate(min(b.base.slowestLeaving(), fastestLeaving))
	}
	if s.count > s.peak+Notable(r.Open) {
		s.peak, s.seconds, s.gained = s.count, 0, 0
	}
	return s
}

// standingRate is the rate at which a count that stands begins to fall, when visitors leave at some rate.
func standingRate(leaving float64) float64 { return leaving / 4 }
