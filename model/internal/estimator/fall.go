package estimator

// These are the shares of the streams that a day's ordinary curve may take away in a second.
const (
	// slowestFall, 12% in ten minutes, is for streams that are seen only as one sum, which could hide a slow deploy.
	slowestFall = 0.0002
	// evenFall is for a fall on all servers alike, which no deploy of those servers could cause.
	evenFall = 3 * slowestFall
)

// fall is a drop in the clients that no cut explains. Demand fell, or a slow loss went unseen, so it is all width.
//
//	streams' = max(0, streams + fell - slowestFall × open × dt)
//
// Admissions settle it where they can. Fewer admissions explain as much of the fall as they account for, and
// then nothing is missing. More admissions mean that some clients came back, so nothing is explained.
type fall struct {
	// base is the baseline, and top the open streams, when it began.
	base         Baseline
	top, seconds float64
	// streams is how many fewer there are, deepest the most that it has been, and demand the part that admissions explain.
	streams, deepest, demand float64
	// daily is what was put down to the day's curve, and stood the seconds since it became large.
	daily, stood float64
	// closed is the streams that closed beyond the baseline, less those whose visits would have ended since.
	closed float64
	// fewer is how many fewer streams were admitted than the baseline has, over some watched seconds.
	fewer, watched float64
	returned       bool
	// large is set once it is beyond chance, and past the margin.
	large bool
}

// step adds the clients by which a calm round fell short.
func (f fall) step(fell float64, r Round, base Baseline) fall {
	if f.seconds == 0 {
		f = fall{base: base, top: r.Open + fell, demand: base.due(r.Open + fell)}
	}
	b := f.base
	f = f.aged(r.Seconds)
	if f.streams += fell; !f.large {
		daily := slowestFall * r.Open * r.Seconds
		if r.Compared && !f.returned {
			daily = evenFall * r.Open * r.Seconds
		}
		f.streams, f.daily = f.streams-daily, f.daily+daily
	}
	if f.closed += fell; r.Counted && b.Counted {
		f.closed += r.Closed - b.Closing*r.Held - fell
		f = f.admitted(r, base)
	}
	if f.deepest = max(f.deepest, f.streams); !f.large {
		f.stood = 0
	}
	unexplained := f.unexplained()
	if unexplained <= 0 || lingering(f.stood) == 0 {
		return fall{}
	}
	f.large = f.large || (!r.Partial && unexplained > max(b.chance(f.top, f.seconds)+Notable(f.top), MarginOf(f.top)))
	return f
}

// admitted holds a round's admissions against the baseline's.
func (f fall) admitted(r Round, now Baseline) fall {
	b, span := f.base, r.Seconds
	if r.Partial { // Only some servers have been read.
		span = min(span, r.Held/max(r.Open, 1))
	}
	f.fewer, f.watched = f.fewer+b.Opened*span-r.Opened, f.watched+span
	f.returned = f.returned || -f.fewer > max(b.openedChance(f.watched), f.streams/5, Notable(f.top))
	// A server that admits nobody at all is draining or out of reach, which is no fall in demand.
	if usual := b.Opened * f.watched; usual > 0 && b.Seconds >= lately/2 && !f.returned && f.fewer < 0.95*usual {
		demand := f.top * beyond(f.fewer, b.openedChance(f.watched)) / usual
		if span := now.openedSeconds; span > 0 && span < f.watched { // While demand keeps falling, the latest rate is the lowest.
			demand = max(demand, f.top*beyond((b.Opened-now.Opened)*span, b.openedChance(span))/(b.Opened*span))
		}
		if f.large { // Demand that falls now does not explain the streams that went before.
			demand = min(demand, f.demand+max(0, f.streams-f.deepest))
		}
		f.demand = max(f.demand, demand)
	}
	return f
}

// aged lets some seconds pass, in which missing clients leave.
func (f fall) aged(seconds float64) fall {
	f.seconds, f.stood, f.closed = f.seconds+seconds, f.stood+seconds, f.closed*decay(f.base.Leaving, seconds)
	return f
}

// without hands some streams over to a loss, which turns out to explain them. The fall rests while that loss goes on.
func (f fall) without(streams, seconds float64) fall {
	if f.seconds == 0 {
		return f
	}
	f = f.aged(seconds)
	if f.streams, f.closed = f.streams-streams, f.closed-streams; f.unexplained() <= 0 {
		return fall{}
	}
	return f
}

func (f fall) unexplained() float64 {
	if f.base.OfVisitors {
		return min(f.streams-f.demand, f.closed)
	}
	return f.streams - f.demand
}

// bounds returns the most that can be missing, and what to show as the estimate.
func (f fall) bounds() (high, likely float64) {
	streams := max(0, f.unexplained())
	if !f.large {
		return streams, 0
	}
	// It is measured from a peak, which is already on the high side, so half of chance is enough.
	return (streams + min(f.daily+f.base.chance(f.top, f.seconds)/deviations, streams)) * lingering(f.stood), streams * lingering(f.stood)
}
