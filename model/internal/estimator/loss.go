package estimator

import "math"

const (
	// Client libraries wait 30 s and more before they retry, and longer after a long outage. Until these many
	// seconds have passed, silence proves nothing.
	shortestSilence, longestSilence = 45, 150
	// deepestFall is the share of the arrivals that demand may lose during a loss, until later rounds show how much it did.
	deepestFall = 0.5
	// halvingTime is the seconds in which that fall would halve the streams. It bounds demand where no counter shows it.
	halvingTime = 300
)

// loss is the account of streams that were cut, from the first cut until nobody can still be missing.
//
// It has two parts. During a spell, streams are cut, refused or returning, and gap follows E - open. Since the
// spell, the flows are ordinary: new clients do not reduce the gap, which falls at the rate μ at which clients leave.
//
//	low = (gap - unread - √(chance² + (fall of demand × spell)²)) × exp(-μ × since)
//
// How demand moved during the spell is read from how the streams have moved since. The high end is the [ceiling].
type loss struct {
	open bool
	// base is the baseline before the spell, and wanted the clients then.
	base   Baseline
	wanted float64
	spell  spell
	since  stretch
	// early is since as it was when it last said something about the spell.
	early stretch

	ceiling ceiling
	// below is the width that earlier spells left under the gap.
	below float64
	// unread and delisted are the parts of the gap that servers out of sight may still hold.
	unread, delisted float64
	// inTransit counts the latest cuts, whose clients may be back on a server that has not been read since.
	// fresh counts those whose clients have had no time to reconnect, and lastCut those of the latest round.
	inTransit, fresh, lastCut float64
	// round is the length of the last whole round.
	round float64
}

// spell is a run of rounds in which streams were cut, refused or returning.
type spell struct {
	seconds, gap float64
	// cut is all that can be missing from it. unreturned is the same, less what was seen to come back.
	cut, unreturned float64
	// inherited is the part of cut that earlier spells left.
	inherited float64
	// left is the streams that closed beyond the baseline with no sign of a cut, as when visitors leave in a hurry.
	left float64
	// surplus is the streams that came on top of all that were missing.
	surplus float64
	// stagger is the most streams that readings at different moments may have counted twice.
	stagger float64
	// blocked is the seconds in which clients were kept from a stream, and quiet those since the last disturbance.
	blocked, quiet float64
	// stalled is the seconds since the gap moved beyond chance, to best. returned is set if it shrank.
	stalled, best float64
	returned      bool
}

// stretch is some undisturbed rounds. gained is their gain beyond the trend, and opened what they admitted.
type stretch struct {
	seconds, gained, opened, left float64
	rounds                        int
}

func (s stretch) plus(more stretch) stretch {
	return stretch{s.seconds + more.seconds, s.gained + more.gained, s.opened + more.opened, s.left + more.left, s.rounds + more.rounds}
}

// outOfSight is the part of the gap that servers which cannot be read may still hold.
func (l loss) outOfSight() float64 { return l.unread + l.delisted }

// continuesIn reports whether a disturbed round belongs to the latest spell.
func (l loss) continuesIn(r Round) bool {
	if l.spell.surplus >= Notable(l.wanted) && l.spell.blocked == 0 && (r.Blocked || r.Cut+r.Unread > l.wanted/2) {
		return false // Clients who came during the spell make up for no outage after it.
	}
	return l.open && (l.since.seconds <= max(reconnectTime, r.CutFor) || l.since.rounds <= 1)
}

// nobodyIsIn reports whether hardly any client has a stream.
func (l loss) nobodyIsIn(r Round) bool { return r.Open*10 < l.wanted }

// carried starts a new spell from what the earlier ones left.
func (l loss) carried(base Baseline, open float64) loss {
	m := l.describe()
	owed, width := l.most()
	going := l.ceiling.toll
	if l.since.seconds > longestSilence { // That deploy is over, and this is another.
		owed, going = max(owed, l.tolled()), toll{}
	}
	m.Likely = max(m.Likely, min(l.estimate(), owed))
	unread, delisted := min(l.unread, m.Likely), min(l.delisted, m.Likely)
	return loss{
		open: true, base: base, wanted: open + m.Likely, unread: unread, delisted: delisted,
		spell:   spell{gap: m.Likely, best: m.Likely, cut: m.High, unreturned: m.High, inherited: m.High},
		below:   max(0, m.Likely-m.Low-unread-delisted),
		ceiling: ceiling{owed: owed, width: width, fading: l.fading(), before: base.trend, toll: going},
	}
}

// after begins the spell with rounds that were first taken for calm.
func (l loss) after(earlier calm) loss {
	l.since = stretch{seconds: earlier.seconds, gained: earlier.gained - l.base.drift(earlier.seconds)}
	return l
}

// step takes a round.
func (l loss) step(r Round, disturbed bool) loss {
	age := l.spell.seconds + l.since.seconds
	forecast := l.base.drift(age+r.Seconds) - l.base.drift(age)
	before, latest := l.since, stretch{seconds: r.Seconds, gained: r.Gained - forecast, opened: r.Opened, rounds: 1}
	if l.base.Counted && r.Counted && !r.Blocked {
		latest.left = r.Closed - r.Cut - l.base.closedIn(r)
	}
	l.since = before.plus(latest)
	l.unread, l.delisted = max(0, l.unread+r.Unread-r.Found-r.Dead), l.delisted+r.Delisted
	if l.fresh = r.Cut; r.Partial || r.Seconds < reconnectTime {
		l.fresh += l.lastCut
	}
	if l.lastCut, l.inTransit = r.Cut, 0; r.Staggered {
		l.inTransit = l.fresh
	}
	l.spell.stalled += r.Seconds
	if !r.Partial {
		l.round = r.Seconds
	}

	ahead, chance := -l.behind(l.since), l.base.chance(l.wanted, l.since.seconds)
	nobodyGetsIn := l.nobodyIsIn(r) && -ahead > max(chance, fewStreams)
	r.Blocked = r.Blocked || nobodyGetsIn
	// A rush is a gain that no rise of demand would bring, and that would have everyone back within minutes.
	// With everyone back, or late in the silence, only one that comes all at once is.
	rush := r.Gained > l.newcomers()*r.Seconds+max(l.base.chance(l.wanted, r.Seconds), fewStreams, l.estimate()*r.Seconds/halvingTime)
	rush = rush && (l.spell.gap > 0 || disturbed || r.Gained > fastestFall*l.wanted*r.Seconds/2)
	if quiet := l.spell.quiet + l.since.seconds; quiet > l.silence() && !disturbed {
		rush = rush && isReturn(r, l.estimate(), l.wanted)
	}
	switch waiting := l.since.seconds <= l.silence(); {
	case disturbed || nobodyGetsIn:
		return l.extend(r, true, rush)
	case waiting && (rush || l.spell.quiet+l.since.seconds <= reconnectTime || (l.spell.gap > 0 && ahead > max(chance, 1))):
		return l.extend(r, false, rush)
	case rush:
		l.since, l.ceiling.toll = before, toll{}
		l = l.carried(l.base, r.Open-r.Gained)
		l.since = latest
		return l.extend(r, false, rush)
	}
	return l.rest(r)
}

// newcomers is the most streams that new visitors can add in a second, by a rise of demand and in the places of the missing.
func (l loss) newcomers() float64 {
	return l.base.fastestNewcomers(l.wanted) + l.base.Leaving*l.estimate()
}

// isReturn reports whether a round brought missing clients back all at once. Long after a loss, any slower gain
// may be a rise of demand.
func isReturn(r Round, missing, wanted float64) bool {
	atOnce := min(fastestFall*max(r.Seconds, reconnectTime/2)*wanted, 0.8*missing)
	return missing >= Notable(wanted) && r.Gained >= atOnce
}

// extend adds everything since the spell to it.
func (l loss) extend(r Round, disturbed, rush bool) loss {
	s, since := l.spell, l.since
	l.ceiling.gained += since.gained + l.base.drift(s.seconds+since.seconds) - l.base.drift(s.seconds)
	s.seconds, s.gap, s.quiet = s.seconds+since.seconds, s.gap-since.gained, s.quiet+since.seconds
	lost := r.Cut + r.outOfSight()
	if r.Blocked { // New clients are missing too, though nobody cut them.
		lost, s.blocked = max(lost, -since.gained), s.blocked+since.seconds
	}
	if disturbed || rush {
		s.quiet = 0
	}
	s.left = max(0, s.left+since.left)
	l.spell, l.since, l.early = s, stretch{}, stretch{}
	chance := l.chance()
	s.cut, s.unreturned = max(0, s.cut+lost), max(0, min(s.unreturned+lost, max(s.gap, 0)+chance))
	if r.Staggered {
		s.stagger = max(s.stagger, r.Cut+r.Unread+r.Delisted)
	}
	// Clients can be seen to return a round before they are seen to be cut. Any more surplus makes up for no later loss.
	atOnce := r.Gained > fastestRise*l.wanted*r.Seconds
	least := -chance - max(r.Cut, r.Closed, r.Gained, s.stagger)
	if s.blocked > 0 { // A backlog of attempts that clients have given up may take several rounds to close.
		least = min(least, s.gap+since.gained)
	}
	if (!rush || !atOnce) && s.gap < least {
		s.surplus, s.gap = s.surplus+least-s.gap, least
	}
	step := max(l.base.chance(l.wanted, s.stalled), l.wanted/100, 1)
	if s.gap <= s.best-step || s.gap > s.best+l.wanted/10 {
		s.returned, s.best, s.stalled = s.gap < s.best, s.gap, 0
	}
	l.spell, l.delisted = s, min(l.delisted, max(0, s.gap)+chance)
	// The streams of a server out of sight are seen to arrive at the others, and so are not taken for demand.
	if l.ceiling = l.extended(r, since.seconds); disturbed || l.delisted > chance {
		l.ceiling.undisturbed, l.ceiling.rise = nil, 0
	} else {
		l.ceiling = l.paced(r)
	}
	return l
}

// rest takes a round that is no part of the spell.
func (l loss) rest(r Round) loss {
	if !r.Partial && (l.since.seconds <= max(longestSilence, l.spell.seconds) || l.early.seconds == 0) {
		l.early = l.since
	}
	l.ceiling = l.paced(r)
	// A server that is drained out of sight gives up its streams steadily, so silence means that it is gone.
	if l.since.seconds >= 2*shortestSilence {
		l.delisted = 0
	}
	return l
}

// behind is how many fewer streams a stretch gained than new visitors should have brought, in the places of the missing.
func (l loss) behind(s stretch) float64 {
	return max(0, l.spell.gap)*(1-decay(l.base.Leaving, s.seconds)) - s.gained
}

// chance is how far the gap can be out by chance.
func (l loss) chance() float64 { return l.base.chance(l.wanted, l.spell.seconds) }

// demand bounds how far demand fell during the spell, in streams. seen is the fall that later rounds have shown,
// and is negative for a rise.
func (l loss) demand() (fell, seen float64) {
	b, span := l.base, lasting(l.base.Leaving, l.spell.seconds)
	arrivals := b.arrivals(l.wanted)
	fall := deepestFall * arrivals
	if unseen := l.wanted / 2 / halvingTime; !b.Counted {
		fall = max(fall, unseen)
	} else if !b.OfVisitors { // Whatever else the counter counts, no more visitors came than that.
		fall = max(fall, min(unseen, deepestFall*b.Opened))
	}
	fall += max(0, b.trend) // A trend may stop at any time.
	if fell = fall * span; l.early.seconds == 0 {
		return fell, 0
	}
	watched := lasting(b.Leaving, l.early.seconds)
	slope, err := l.behind(l.early)/watched, b.chance(l.wanted, l.early.seconds)/watched
	if l.early.seconds >= shortestSilence {
		fell = min(fall, max(0, slope+err)) * span
		if b.OfVisitors { // Admissions show the arrivals with less noise than the streams do.
			fewer := b.Opened - (l.early.opened-b.openedChance(l.early.seconds))/l.early.seconds
			fell = min(fell, (max(0, fewer)+max(0, b.trend))*span)
		}
	}
	if slope > err {
		fell = max(fell, (slope+err)*span)
	}
	steepest := b.fastestNewcomers(l.wanted) + max(0, -b.trend)
	return fell, max(shrunk(slope, err), -steepest) * min(span, 4*watched) // A few seconds say little about a long spell.
}

// explained is the part of the gap that cuts and refusals account for. Any more is a fall, and only widens the range.
func (l loss) explained() float64 {
	s := l.spell
	return min(s.gap-l.hurried(), s.unreturned)
}

// hurried counts the visitors who left faster than the baseline has them do.
func (l loss) hurried() float64 {
	return beyond(l.spell.left, max(l.base.openedChance(l.spell.seconds), Notable(l.wanted)))
}

// estimate is the gap, less as many of the missing as would have left by now and have been replaced.
func (l loss) estimate() float64 {
	gap := max(0, l.spell.gap)
	return clamp(gap-l.since.gained, gap*decay(l.base.Leaving, l.since.seconds), gap)
}

func (l loss) describe() (m Estimate) {
	if !l.open {
		return m
	}
	s, b, since := l.spell, l.base, l.since.seconds
	fell, seen := l.demand()
	// As many as left in a hurry may have left unseen, from the servers that were cut.
	low := l.explained() - l.outOfSight() - l.below - math.Hypot(l.chance(), fell+l.hurried())
	behind, chance := l.behind(l.since), b.chance(l.wanted, since)
	// Streams that came on top of the forecast may be the missing ones after all.
	low = low*decay(b.Leaving*(1+b.leavingError), since) - beyond(-behind, chance/deviations)
	// Where demand has fallen since, the missing clients have left like the others.
	low *= max(0, 1-beyond(-l.since.gained, chance)/max(1, l.wanted-s.gap))
	m.Low, m.Overdue, m.Unseen = max(0, low-l.inTransit), max(0, low-l.fresh), max(0, low)
	count, width := l.most()
	m.High = max(m.Low, count+width)
	likely := max(0, shrunk(l.explained()-seen/2, l.chance()/deviations))
	if b.OfVisitors { // The counter knows how fast clients leave, unless the streams say otherwise beyond chance.
		behind = shrunk(behind, chance)
	}
	likely = min(likely, likely*decay(b.Leaving, since)+max(0, behind))
	m.Likely = max(likely*lingering(since), m.Low)

	m.OutOfSight = l.outOfSight()
	m.Cut, m.Age, m.Surplus = max(0, s.cut-s.inherited), s.seconds+since, beyond(s.surplus-s.gap, l.grew())
	m.Returning = s.returned && s.stalled <= max(reconnectTime, l.round) && s.quiet <= longestSilence
	m.Newcomers = l.newcomers()
	if m.Silence, m.InTransit = l.silence(), min(l.inTransit, m.Likely); since > 0 {
		m.Quiet = since + min(s.quiet, reconnectTime, s.stalled-since)
	}
	if s.quiet > longestSilence { // Streams that only trickle in for that long are no sign that the rest will come.
		m.Quiet = since + s.quiet
	}
	switch {
	case m.OutOfSight > (m.High-m.Low)/2:
		m.Doubt = Unread
	case max(l.rose(), -behind) > (m.High-m.Low)/2:
		m.Doubt = DemandRose
	case l.estimate()-m.Low > (m.High-m.Low)/2:
		m.Doubt = DemandFell
	}
	return m
}

// silence is how long after the spell its clients may still come back.
func (l loss) silence() float64 {
	return max(clamp(l.spell.blocked, shortestSilence, longestSilence), 2*l.round)
}

// active reports whether the latest round was part of the spell.
func (l loss) active() bool { return l.open && l.since.seconds == 0 }

// over reports whether the account has nothing left to say.
func (l loss) over(open float64) bool {
	m := l.describe()
	return l.open && l.since.seconds > longestSilence && max(m.High, m.Likely, l.tolled()) < Notable(open)/2
}
