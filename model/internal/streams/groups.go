package streams

import (
	"slices"

	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/ledger"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// A layer follows this many values of its labels. The streams of any further ones count as having none.
const maxGroups = 2000

// Group is the part of a layer that has one value of one label.
type Group struct {
	Label, Value string
	Active       int64
	// Counted is set when some series of open streams has the value now.
	Counted bool
	// ShedRate is nil unless refusals carry the label.
	ShedRate *float64
	// Placed is set when no instance has another value beside it, as with a zone. Its clients can then come
	// back in another group.
	Placed bool
	// Missing is its own estimate, less the clients that came back in another group.
	Missing estimator.Estimate

	account account
	// admissions is set once a counter of them has had the value.
	admissions bool
	// others is the clients of the label's other groups before its latest loss, and moved how many they have gained since.
	others, moved float64
	seen          timeline.Instant
}

// Lost reports whether enough of the group is known to be missing for that to matter by itself.
func (g *Group) Lost() bool { return g.Missing.Low >= max(10, (g.Missing.Open+g.Missing.Likely)/5) }

type groupKey struct{ label, value string }

type groups struct {
	all   []*Group
	byKey map[groupKey]*Group
	// shedBy has the labels that refusals carry.
	shedBy map[string]bool
}

// part is one instance's share of a group.
type part struct {
	group *Group
	page  *ledger.Server
	// before is its streams at the reading before the latest.
	active, before  int64
	counted, listed bool
	accepted, shed  counter
	// opened and refused are how far those have grown at the latest reading.
	opened, refused int64
}

func (g *groups) named(label, value string) *Group {
	key := groupKey{text.Plain(label), text.Plain(value)}
	if g.byKey[key] == nil && len(g.all) >= maxGroups {
		key.value = ""
	}
	if g.byKey[key] == nil {
		if g.byKey == nil {
			g.byKey, g.shedBy = map[groupKey]*Group{}, map[string]bool{}
		}
		g.byKey[key] = &Group{Label: key.label, Value: key.value}
		g.all = append(g.all, g.byKey[key])
	}
	return g.byKey[key]
}

func (in *instance) readParts(at timeline.Instant, parts []observe.Part, baseline bool) {
	if len(parts)+len(in.parts) == 0 {
		return
	}
	known, all := make(map[*Group]*part, len(in.parts)), &in.layer.groups
	for _, p := range in.parts {
		p.before = p.active
		known[p.group], p.active, p.opened, p.refused, p.counted, p.listed = p, 0, 0, 0, false, false
	}
	for _, given := range parts {
		g := all.named(given.Label, given.Value)
		p := known[g]
		if p == nil {
			p = &part{group: g}
			known[g], in.parts = p, append(in.parts, p)
		}
		p.active, p.counted, p.listed = p.active+orZero(given.Active), p.counted || given.Active != nil, true
		p.opened, p.refused = p.opened+p.accepted.read(at, given.Accepted, baseline), p.refused+p.shed.read(at, given.Shed, baseline)
		g.admissions = g.admissions || (given.Accepted != nil && given.Value != "")
		if given.Shed != nil && given.Value != "" {
			all.shedBy[g.Label] = true
		}
	}
}

// postParts enters the latest reading in each group's ledger. A part that is no longer listed holds nothing.
func (in *instance) postParts(c *change, adopted bool) {
	in.parts = slices.DeleteFunc(in.parts, func(p *part) bool {
		if p.page == nil {
			p.page = p.group.account.book.Add()
		}
		e := ledger.Entry{At: secondsAt(c.at), Open: float64(p.active), Refused: float64(p.refused), Restarted: c.restarted, Adopted: adopted}
		if e.Counted = p.group.admissions; e.Counted {
			e.Opened = float64(p.opened)
		}
		if p.page.Post(e); !p.listed {
			p.page.Remove()
		}
		return !p.listed
	})
}

// tick sums the instances' parts, and forgets the values that have been gone for an hour with nobody missing.
func (g *groups) tick(l *Layer) {
	if len(g.all) == 0 {
		return
	}
	for _, group := range g.all {
		group.Active, group.Counted, group.ShedRate = 0, false, nil
	}
	values := map[string]int{}
	shared := map[string]bool{}
	for _, in := range l.instances {
		clear(values)
		for _, p := range in.parts {
			group := p.group
			if group.seen = l.run.Now; !in.up {
				continue
			}
			if p.counted {
				values[group.Label]++
				shared[group.Label] = shared[group.Label] || values[group.Label] > 1
				group.Active, group.Counted = group.Active+p.active, true
			}
			if rate, ok := p.shed.rate(); ok {
				group.ShedRate = new(orZero(group.ShedRate) + rate)
			}
		}
	}
	g.all = slices.DeleteFunc(g.all, func(group *Group) bool {
		if group.Counted && group.Missing.Cut == 0 { // In a loss, one group may be all that is left on an instance.
			group.Placed = !shared[group.Label]
		}
		old := l.run.Now.Since(group.seen) > seriesMemory && !group.Lost()
		if old {
			delete(g.byKey, groupKey{group.Label, group.Value})
		}
		return old
	})
}

// step steps each group's account with the layer's. Where refusals carry the label, a group has only its own.
func (g *groups) step(l *Layer, known estimator.Round, closing bool) {
	for _, group := range g.all {
		own := known
		if g.shedBy[group.Label] && !l.AllDown() {
			own.Blocked = known.Blocked && orZero(group.ShedRate) > 0
		}
		group.account.book.Pass(secondsAt(l.stepped))
		group.account.step(own, closing, nil)
	}
}

// judge works out each group's missing clients. It returns the most that the lost groups of any one label lack.
func (g *groups) judge(total estimator.Estimate, whole *estimator.Estimator) (low, likely, high float64) {
	if len(g.all) == 0 {
		return 0, 0, 0
	}
	wanted, lost := map[string]float64{}, map[string]estimator.Estimate{}
	for _, group := range g.all {
		wanted[group.Label] += group.account.estimate.Open + group.account.estimate.Likely
	}
	for _, group := range g.all {
		m := group.account.estimate
		switch others := wanted[group.Label] - m.Open - m.Likely; {
		case m.Age == 0 || m.High < 1:
			group.others, group.moved = others, 0
		case m.Quiet <= m.Silence: // Clients that come back as another version or in another zone are not missing.
			group.moved = whole.Unexplained(others-group.others, m.Age)
		}
		m.Low, m.Overdue, m.Likely = max(0, m.Low-group.moved), max(0, m.Overdue-group.moved), max(0, m.Likely-group.moved)
		if group.Placed || group.moved > 0 {
			m.Low, m.Overdue, m.Likely, m.High = min(m.Low, total.Low), min(m.Overdue, total.Overdue), min(m.Likely, total.Likely), min(m.High, total.High)
		}
		if group.Missing = m; group.Lost() {
			sum := lost[group.Label]
			sum.Low, sum.Likely, sum.High = sum.Low+m.Low, sum.Likely+m.Likely, sum.High+m.High
			lost[group.Label], low, likely, high = sum, max(low, sum.Low), max(likely, sum.Likely), max(high, sum.High)
		}
	}
	return low, likely, high
}

// Groups returns the parts of the layer by label, in the order that they were first seen.
func (l *Layer) Groups() []*Group { return l.groups.all }
