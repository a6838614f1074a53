package estimator

import (
	"cmp"
	"math"
)

// Estimate is how many clients are missing, and what lies behind the range.
type Estimate struct {
	Low, Likely, High float64
	// Open counts the streams that can be read.
	Open float64
	// Overdue is the part of Low that has had time to reconnect.
	Overdue float64
	// Unseen is Low with the clients who may be back on a server that has not been read since they were cut,
	// and InTransit counts those.
	Unseen, InTransit float64
	// OutOfSight is the most streams that servers which cannot be read may still hold.
	OutOfSight float64
	// Standing is the part of High that earlier readings showed, and that no stream out of sight makes up for.
	Standing float64
	// Suspect is the part of High that is also in Open, as those streams may have no client.
	Suspect float64
	// Doubt is what most of the width comes from.
	Doubt Doubt

	// Cut counts the streams that were cut or lost from sight in the latest loss, which began Age seconds ago.
	Cut, Age float64
	// Surplus is how many more streams came back than were lost, beyond what demand explains.
	Surplus float64
	// Returning is set while streams come back faster than new visitors would bring them.
	Returning bool
	// Newcomers is the fastest gain, in streams a second, that a rise of demand could bring with nobody returning.
	Newcomers float64
	// Quiet is the seconds since any stream was cut, refused or returned. Silence is how long clients may wait to retry.
	Quiet, Silence float64
}

// Doubt is a reason why the range is wide.
type Doubt int

// The reasons.
const (
	// ByChance: visitors come and go, so the count of those who came back is not exact.
	ByChance Doubt = iota
	// DemandFell: there are fewer streams, and nothing shows whether they were cut.
	DemandFell
	// DemandRose: the streams are back in number, but may be those of new clients.
	DemandRose
	// Unread: a server that cannot be read may still hold them.
	Unread
	// Unlogged: the only source is an access log, which has no line for a stream until it ends.
	Unlogged
	// Uncounted: the streams fell at once, and with no counter those that are open may be failing attempts.
	Uncounted
)

// Estimate returns the range after the latest round.
func (e Estimator) Estimate() Estimate {
	m := e.loss.describe()
	b, fell, likely := e.books(e.loss)
	m.Open, m.Likely = e.open, m.Likely+likely
	m.Standing = max(e.standing.kept(), e.loss.tolled())
	m.High = max(m.Likely, max(m.Standing, e.standing.rush.held, b.count)+b.chance)
	if e.plunge.stands {
		m.High, m.Suspect, m.Doubt = e.open+max(m.Likely, e.plunge.short), e.open, Uncounted
		return m
	}
	switch half, held := (m.High-m.Low)/2, m.High-b.count-b.chance; {
	case held > half && e.standing.rush.held > 0:
		m.Doubt = ByChance
	case held > half:
		m.Doubt = DemandRose
	case fell > half:
		m.Doubt = DemandFell
	}
	return m
}

// books sums up a loss and the fall. It also returns the fall's part of the count, and of the estimate.
func (e Estimator) books(l loss) (b books, fell, likely float64) {
	lost, chance := l.most()
	if fell, likely = e.fall.bounds(); likely == 0 { // A dip that chance explains does not add to the chance of a loss in full.
		chance = math.Hypot(fell, chance) - fell
	}
	return books{
		count: lost + fell, chance: chance, inTransit: min(lost, l.inTransit), unseen: l.outOfSight() > lost/2,
		margin: MarginOf(e.open + l.estimate() + likely),
	}, fell, likely
}

// booksAfter is the books after a whole round. base stands in where neither the loss nor the fall has a baseline.
func (e Estimator) booksAfter(r Round, disturbed bool, base Baseline) books {
	l := e.loss
	if l.since.rounds < 2 { // What came last may yet turn out to be the last of the returns.
		l.ceiling.rise = 0
	}
	b, _, _ := e.books(l)
	b.base, b.blocked = cmp.Or(l.base, e.fall.now.base, base), r.Blocked || l.nobodyIsIn(r)
	b.trend = cmp.Or(l.base, base).trend
	b.returning = l.active() && !disturbed && l.spell.quiet == 0
	return b
}
