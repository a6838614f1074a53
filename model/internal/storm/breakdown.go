package storm

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/view"
)

// breakdown returns the rows of each label. They sum to the snapshot's figures. clients holds the rows of
// the clients that report a version.
func (g *groupTracker) breakdown(l *streams.Layer, s *view.Snapshot, clients []view.Group) (all []view.Group) {
	var groups []*streams.Group
	if l != nil {
		groups = l.Groups()
	}
	var labels []string
	add := func(label string) {
		if !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	for _, label := range s.Settings.By {
		add(text.Plain(label))
	}
	for _, group := range groups {
		add(group.Label)
	}
	for _, label := range labels {
		rows := g.rows(label, groups, s.Streams)
		for _, c := range clients {
			if c.Label != label {
				continue
			}
			if i := slices.IndexFunc(rows, func(row view.Group) bool { return row.Value == c.Value }); i >= 0 {
				rows[i].Clients, rows[i].Converged = c.Clients, c.Converged
			} else {
				rows = append(rows, c)
			}
		}
		slices.SortStableFunc(rows, worseGroup)
		all = append(all, bounded(rows)...)
	}
	return all
}

// rows shares out the missing streams: first to the groups that were lost, then by how far each has fallen.
func (g *groupTracker) rows(label string, groups []*streams.Group, total view.Streams) (rows []view.Group) {
	var weights []float64
	var weight, open float64
	left := orZero(total.Expected) - orZero(total.Active)
	for _, group := range groups {
		s := g.states[group]
		if group.Label != label || s == nil {
			continue
		}
		row, fallen := view.Group{Label: label, Value: group.Value}, max(0, s.base-float64(group.Active))
		if group.ShedRate != nil {
			row.ShedPerSecond = text.RoundRate(*group.ShedRate)
		}
		if !group.Counted && s.loss == nil && (left <= 0 || fallen == 0) && row.ShedPerSecond == nil {
			continue
		}
		if total.Active != nil {
			row.Active, row.Expected = new(group.Active), new(group.Active)
		}
		if s.loss != nil && row.Expected != nil {
			own := max(0, min(left, int64(math.Round(s.loss.missing))))
			*row.Expected, left, fallen = *row.Expected+own, left-own, 0
		}
		rows, weights, weight, open = append(rows, row), append(weights, fallen), weight+fallen, open+float64(group.Active)+1
	}
	var share float64
	var given int64
	for i := 0; i < len(rows) && left != 0; i++ {
		if weight > 0 && left > 0 {
			share += weights[i] / weight
		} else {
			share += float64(*rows[i].Active+1) / open
		}
		due := int64(math.Round(share * float64(left)))
		*rows[i].Expected, given = *rows[i].Expected+due-given, due
	}
	return rows
}

func lacking(g view.Group) int64 { return orZero(g.Expected) - orZero(g.Active) }

// worseGroup orders by missing streams, then refusals, then stale clients, then size.
func worseGroup(a, b view.Group) int {
	return cmp.Or(cmp.Compare(lacking(b), lacking(a)), cmp.Compare(orZero(b.ShedPerSecond), orZero(a.ShedPerSecond)),
		cmp.Compare(b.Clients-b.Converged, a.Clients-a.Converged), cmp.Compare(orZero(b.Active), orZero(a.Active)), text.CompareNames(a.Value, b.Value))
}

// bounded sums the rows past the limit into one.
func bounded(rows []view.Group) []view.Group {
	if len(rows) <= maxGroupRows+1 {
		return rows
	}
	rest := view.Group{Label: rows[0].Label, Value: text.CountOf(len(rows)-maxGroupRows, "other"), Rest: true}
	for _, row := range rows[maxGroupRows:] {
		rest.Active, rest.Expected, rest.ShedPerSecond = plus(rest.Active, row.Active), plus(rest.Expected, row.Expected), plus(rest.ShedPerSecond, row.ShedPerSecond)
		rest.Clients, rest.Converged = rest.Clients+row.Clients, rest.Converged+row.Converged
	}
	return append(rows[:maxGroupRows], rest)
}

func plus[N int64 | float64](a, b *N) *N {
	if b == nil {
		return a
	}
	return new(orZero(a) + *b)
}

func orZero[N int64 | float64](n *N) N {
	if n == nil {
		return 0
	}
	return *n
}

// whereMissing names the group that carries the loss, if one does: the one that has lost most of itself.
func whereMissing(s *view.Snapshot) (phrase string) {
	expected := orZero(s.Streams.Expected)
	missing, worst := expected-orZero(s.Streams.Active), material
	for _, g := range s.Groups {
		size := orZero(g.Expected)
		if share := float64(lacking(g)) / float64(max(size, 1)); !g.Rest && lacking(g)*10 >= missing*7 && size*10 < expected*7 && share > worst && lacking(g) >= 5 {
			worst, phrase = share, fmt.Sprintf("%s: %s of %s missing", groupName(g.Label, g.Value), text.Count(lacking(g)), text.Count(size))
		}
	}
	return phrase
}
