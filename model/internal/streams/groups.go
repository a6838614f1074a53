package streams

import (
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// A layer follows this many values of its labels. The streams of any further ones count as having none.
const maxGroups = 2000

// Group is the part of a layer that has one value of one label.
type Group struct {
	Label, Value string
	// Active is its open streams, and Accepted all that it has admitted.
	Active, Accepted int64
	// Counted is set when some series of open streams has the value now.
	Counted bool
	// ShedRate is nil unless refusals carry the label.
	ShedRate *float64
	// Placed is set when no instance has another value beside it, as with a zone. Its clients can then come
	// back in another group.
	Placed bool

	seen timeline.Instant
}

type groupKey struct{ label, value string }

type groups struct {
	all   []*Group
	byKey map[groupKey]*Group
}

// part is one instance's share of a group.
type part struct {
	group           *Group
	active          int64
	counted, listed bool
	accepted, shed  counter
}

func (g *groups) named(label, value string) *Group {
	key := groupKey{text.Plain(label), text.Plain(value)}
	if g.byKey[key] == nil && len(g.all) >= maxGroups {
		key.value = ""
	}
	if g.byKey[key] == nil {
		if g.byKey == nil {
			g.byKey = map[groupKey]*Group{}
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
	known := make(map[*Group]*part, len(in.parts))
	for _, p := range in.parts {
		known[p.group], p.active, p.counted, p.listed = p, 0, false, false
	}
	for _, given := range parts {
		g := in.layer.groups.named(given.Label, given.Value)
		p := known[g]
		if p == nil {
			p = &part{group: g}
			known[g], in.parts = p, append(in.parts, p)
		}
		p.active, p.counted, p.listed = p.active+orZero(given.Active), p.counted || given.Active != nil, true
		g.Accepted += p.accepted.read(at, given.Accepted, baseline)
		p.shed.read(at, given.Shed, baseline)
	}
	in.parts = slices.DeleteFunc(in.parts, func(p *part) bool { return !p.listed })
}

// tick sums the instances' parts, and forgets the values that have been gone for an hour.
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
		if group.Counted {
			group.Placed = !shared[group.Label]
		}
		old := l.run.Now.Since(group.seen) > seriesMemory
		if old {
			delete(g.byKey, groupKey{group.Label, group.Value})
		}
		return old
	})
}

// Groups returns the parts of the layer by label, in the order that they were first seen.
func (l *Layer) Groups() []*Group { return l.groups.all }
