package estimator

import "math"

// standing holds up the high end once a large loss or fall has stopped growing. New clients do not reduce it.
//
// It falls only as the missing clients are seen to be replaced, since μ may be too high: streams may be renewed
// during a visit. Replacement cannot speed up, so a later, faster gain is a rise of demand and is not counted.
//
//	high' = max(high × exp(-rate × dt), min(high, estimate at the start - gained + chance))
//	rate  = the lowest, so far, of the rate of replacement that was seen, with chance; and at most μ / (1 + μt / 2)
type standing struct {
	base   Baseline
	wanted float64
	// start is the high end when it began, and gap the estimate.
	high, start, gap float64
	// gained is the streams that have come since it began, over seconds.
	gained, seconds, rate float64
}

// stand begins from an estimate.
func stand(m Estimate, base Baseline) standing {
	return standing{base: base, wanted: m.Open + m.Likely, high: m.High, start: m.High, gap: max(m.Likely, m.High/2), rate: base.Leaving}
}

func (s standing) step(r Round) standing {
	if s.high == 0 {
		return s
	}
	s.gained, s.seconds = s.gained+r.Gained, s.seconds+r.Seconds
	chance := s.base.chance(s.wanted, s.seconds)
	s.rate = min(s.rate, slowed(s.base.Leaving, s.seconds))
	if replaced := max(0, s.gained+chance) / s.gap; s.seconds >= shortestSilence && replaced < 2.0/3 && !r.Partial {
		s.rate = min(s.rate, -math.Log1p(-replaced)/s.seconds)
	}
	width := (s.start - s.gap) * decay(s.base.Leaving, s.seconds)
	s.high = max(s.high*decay(s.rate, r.Seconds), min(s.high, s.gap-s.gained+max(width, chance/deviations)))
	if s.bound() < Notable(s.wanted) {
		return standing{}
	}
	return s
}

func (s standing) bound() float64 { return s.high * lingering(s.seconds) }

// likely is how many of them have not been replaced.
func (s standing) likely() float64 { return clamp(s.gap-s.gained, 0, s.bound()) }
