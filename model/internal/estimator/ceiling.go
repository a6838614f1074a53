package estimator

import (
	"math"
	"slices"
)

// ceiling is what the high end of a loss rests on. Streams count as returns only as far as they came faster than
// they did before the spell and after it. Those that came early in the spell make up for no later loss.
//
//	count = max(owed + max(pace before, pace after) × spell, crest + pace before × spell) - gained, up to those cut
//	width = chance in the spell × exp(-μ × since)
type ceiling struct {
	// owed and width are what earlier spells left, and fading the rate at which that width was fading.
	owed, width, fading float64
	// before is the pace before the spell, and gained all the streams that the spell gained.
	before, gained float64
	// ahead is how far those are beyond that pace, and crest the most that this has been in two rounds running.
	ahead, crest float64
	// deepest is the widest that the gap has been. A cut that readings missed is in that too.
	deepest float64
	// undisturbed are the rounds since the last disturbance, and rise is how far their pace is above the trend.
	undisturbed []calm
	rise        float64
	// strayed sums how far the streams were from their pace, in stream-seconds. Until level seconds into the
	// spell, they were so near to it that all who were cut had come back.
	strayed, level float64

	toll toll
}

// extended takes the seconds that have just been added to the spell.
func (l loss) extended(r Round, seconds float64) ceiling {
	// A rise of demand is unlikely to match a loss this closely, through this share of the streams.
	const near, enough = 0.05, 0.25
	c, s := l.ceiling, l.spell
	if !r.Partial {
		c.toll = c.toll.step(l, r, seconds)
	}
	// Once clients were kept waiting, extra streams may be a backlog of attempts that they have given up.
	if !r.Partial && s.blocked == 0 {
		ahead := c.gained - c.before*s.seconds
		// While servers are being emptied, a stream that has moved may be counted on two of them.
		c.crest, c.ahead = max(c.crest, min(c.ahead, ahead-l.inTransit-r.Unread-r.Delisted)), ahead
	}
	c.deepest = max(c.deepest, s.gap)
	short, cut := c.before*s.seconds-c.gained, s.cut-s.inherited
	if c.strayed += math.Abs(short-l.outOfSight()) * seconds; s.blocked > 0 || r.Partial {
		return c
	}
	if cut >= enough*l.wanted && max(math.Abs(short), c.strayed/s.seconds) <= near*min(cut, l.wanted/2) {
		c.level = s.seconds
	}
	return c
}

// settling reports whether the rounds still say something about the pace of demand in the spell.
func (l loss) settling() bool { return l.open && l.since.seconds <= max(lately/2, 3*l.round) }

// paced takes an undisturbed round. While streams still come, their latest pace may all be demand. From the
// second round after the spell, it is the pace nearest to the spell that counts.
func (l loss) paced(r Round) ceiling {
	c, b := l.ceiling, l.base
	if r.Partial || r.Seconds == 0 || !l.settling() {
		return c
	}
	c.undisturbed = remember(c.undisturbed, calm{seconds: r.Seconds, gained: r.Gained})
	rounds := c.undisturbed
	if l.since.rounds >= 2 {
		rounds = slices.Clone(rounds[max(0, len(rounds)-l.since.rounds):])
		slices.Reverse(rounds)
	}
	if len(rounds) < 2 {
		return c
	}
	nearest := rounds[len(rounds)-1]
	most := min((nearest.gained+Chance(b.jitter*nearest.seconds))/nearest.seconds, fastestRise*l.wanted)
	c.rise = max(0, min(paceOf(rounds, b.trend, b.jitter).sure, most)-b.Leaving*max(0, l.spell.gap)-b.trend)
	// If the streams are back, and demand is too slow to have filled most of the places, the clients were only late.
	if l.since.rounds >= 2 && l.spell.gap-l.since.gained < Notable(l.wanted) &&
		max(c.rise, l.since.gained/l.since.seconds)*l.spell.seconds <= l.tolled()/2 {
		c.toll = toll{}
	}
	return c
}

// noSlower returns a pace of demand, or the pace that the last spell has just shown if that is higher.
func (l loss) noSlower(pace float64) float64 {
	if l.settling() && l.since.rounds >= 2 {
		return max(pace, l.base.trend+l.ceiling.rise)
	}
	return pace
}

// rose is the streams that a rise of demand may have brought during the spell.
func (l loss) rose() float64 { return l.ceiling.rise * (l.spell.seconds - l.ceiling.level) }

// grew is the part of that which is seen to go on. While streams still come, no more than visitors can bring counts.
func (l loss) grew() float64 {
	rise := l.ceiling.rise
	if l.active() {
		rise = min(rise, l.base.fastestNewcomers(l.wanted))
	}
	return (rise + max(0, -l.base.trend)) * l.spell.seconds
}

func (l loss) fading() float64 { return max(l.ceiling.fading, l.base.slowestLeaving()) }

// most returns the high end in two parts: the most that are missing if chance played no part, and what chance adds.
func (l loss) most() (count, width float64) {
	s, b, c, since := l.spell, l.base, l.ceiling, l.since.seconds
	// What chance may well have put into the earlier count fades with it.
	fade := decay(l.fading(), s.seconds)
	owed := c.owed - (c.owed-shrunk(c.owed, c.width/2))*(1-fade)
	count = owed + max(c.before*s.seconds, b.trend*s.seconds+l.rose()) - c.gained
	width = math.Hypot(b.chance(l.wanted, s.seconds), c.width*fade)
	// More streams than the forecast are some evidence that chance was on their side.
	count, width = max(0, count), width+clamp(count, -width/2, 0)
	count = max(count, c.crest+c.before*s.seconds-c.gained)
	cut := min(max(s.cut, c.deepest), max(l.wanted, s.gap))
	count, width = min(count, cut), clamp(cut-count, 0, width)

	replaced := l.since.gained - c.rise*min(since, max(lately/2, 3*l.round))
	return clamp(count-replaced, 0, count) * lingering(since), width * decay(l.fading(), since) * lingering(since)
}
