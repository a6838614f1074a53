package storm

import (
	"cmp"
	"math"
	"slices"

	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/view"
)

// Each label shows this many values, and the rest as one row.
const maxGroupRows = 20

// breakdown returns the rows of each label. They sum to the snapshot's figures. clients holds the rows of
// the clients that report a version.
func breakdown(l *streams.Layer, s *view.Snapshot, clients []view.Group) (all []view.Group) {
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
		rows := rows(label, groups, s.Streams)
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

// rows gives each group its own range. The estimates are then scaled to add up to the total's: first each
// group's low end, and the rest by the groups' own estimates, or failing those by their size.
func rows(label string, groups []*streams.Group, total view.Streams) (rows []view.Group) {
	var own []estimator.Estimate
	var low, likely, open float64
	for _, group := range groups {
		m := group.Missing
		if group.Label != label || (!group.Counted && m.Likely < 1 && group.ShedRate == nil) {
			continue
		}
		row := view.Group{Label: label, Value: group.Value}
		if group.ShedRate != nil {
			row.ShedPerSecond = text.RoundRate(*group.ShedRate)
		}
		if total.Active != nil {
			row.Active = new(group.Active)
		}
		rows, own = append(rows, row), append(own, m)
		low, likely, open = low+m.Low, likely+m.Likely, open+m.Open+1
	}
	if total.Expected == nil || total.Missing == nil {
		return rows
	}
	missing := float64(*total.Expected - orZero(total.Active))
	var due float64
	var given int64
	for i, m := range own {
		switch {
		case missing < low:
			due += missing * m.Low / low
		case missing < likely:
			due += m.Low + (missing-low)*(m.Likely-m.Low)/(likely-low)
		case likely >= 1:
			due += missing * m.Likely / likely
		default:
			due += missing * (m.Open + 1) / open
		}
		r := rangeOf(m)
		r.Estimate, given = int64(math.Round(due))-given, int64(math.Round(due))
		r.Low, r.High = min(r.Low, r.Estimate), max(min(r.High, total.Missing.High), r.Estimate)
		rows[i].Missing, rows[i].Expected = &r, new(orZero(rows[i].Active)+r.Estimate)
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
		if m := row.Missing; m != nil {
			sum := *cmp.Or(rest.Missing, &view.Range{})
			rest.Missing = &view.Range{Low: sum.Low + m.Low, Estimate: sum.Estimate + m.Estimate, High: sum.High + m.High}
		}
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
