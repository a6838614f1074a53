package ui

import (
	"cmp"
	"slices"

	"stormwatch/model"
	"stormwatch/model/view"
)

// groupLabels lists the labels of the breakdown, in the snapshot's order.
func groupLabels(s *view.Snapshot) []string {
	var labels []string
	for _, g := range s.Groups {
		labels = append(labels, g.Label)
	}
	return slices.Compact(labels)
}

// groupLabel is the label that was picked, or else the one whose worst group is the furthest short.
func (d *dashboard) groupLabel() string {
	switch groups := d.shown.Groups; {
	case slices.Contains(groupLabels(d.shown), d.label):
		return d.label
	case len(groups) == 0:
		return ""
	case d.shown.AllClear: // ordinary churn would make it flip from label to label
		return groups[0].Label
	default:
		return slices.MaxFunc(groups, func(a, b view.Group) int { return cmp.Compare(missingShare(a), missingShare(b)) }).Label
	}
}

// nextBreakdown opens the breakdown, and then goes from one label to the next.
func (d *dashboard) nextBreakdown() {
	labels := groupLabels(d.shown)
	if d.label = d.groupLabel(); d.page != groupsPage || len(labels) < 2 {
		d.open(groupsPage)
		return
	}
	d.label, d.scroll = labels[(slices.Index(labels, d.label)+1)%len(labels)], 0
}

func missing(g view.Group) int64 {
	if g.Missing == nil || g.Expected == nil {
		return 0
	}
	return g.Missing.Estimate
}

func missingShare(g view.Group) float64 {
	if missing(g) == 0 {
		return 0
	}
	return float64(missing(g)) / float64(*g.Expected)
}

// rangeColumn is left blank where every count is exact.
const rangeColumn = 4

// groupsDocument lists the groups of one label, the worst first.
func (d *dashboard) groupsDocument(width int) document {
	label := d.groupLabel()
	if label == "" {
		return document{title: panelTitle("tab", "Breakdown"), lines: wrap(width-margins, nil, muted, whyNoGroups(d.shown))}
	}
	doc := document{title: panelTitle("tab", "By "+label), notes: []line{text(muted, "worst first")}}
	if labels := groupLabels(d.shown); len(labels) > 1 {
		doc.notes = append(doc.notes, text(muted, "next: "+labels[(slices.Index(labels, label)+1)%len(labels)]))
	}
	t := table{columns: []column{
		{name: label}, {name: "streams", right: true}, {name: "expected", right: true, spare: 1}, {name: "missing", right: true},
		{name: "range", right: true, spare: 3}, {name: "", spare: 5}, {name: "shed", right: true, spare: 2},
	}}
	hasClients := slices.ContainsFunc(d.shown.Groups, func(g view.Group) bool { return g.Clients > 0 })
	if hasClients {
		t.columns = append(t.columns, column{name: "clients", right: true, spare: 4}, column{name: "converged", right: true, spare: 3})
	}
	for _, g := range d.shown.Groups {
		if g.Label == label {
			t.rows = append(t.rows, groupRow(g, d.shown.AllClear)[:len(t.columns)])
		}
	}
	if !slices.ContainsFunc(t.rows, func(row []span) bool { return row[rangeColumn].text != "" }) {
		t.columns[rangeColumn].name = ""
	}
	doc.lines = t.lines(width - margins)
	return doc
}

func groupRow(g view.Group, allClear bool) []span {
	name, short, between := span{g.Value, normal}, span{absent, muted}, span{"", muted}
	switch {
	case g.Rest:
		name = span{cmp.Or(g.Value, "(others)"), muted}
	case g.Value == "":
		name = span{"(none)", muted}
	}
	if g.Active != nil && g.Expected != nil {
		short = span{model.Count(missing(g)), styleIf(!allClear && missing(g) > 0, warn)}
	}
	if m := g.Missing; m != nil && m.Low != m.High {
		between.text = model.Count(m.Low) + "–" + model.Count(m.High)
	}
	return []span{
		name, known(count(g.Active), normal), known(count(g.Expected), normal), short, between, {fillBar(g.Active, g.Expected), cmp.Or(short.style, accent)},
		known(rate(g.ShedPerSecond), styleIf(positive(g.ShedPerSecond), bad)),
		{model.Count(g.Clients), normal}, {model.Percent(g.Converged, g.Clients), styleIf(g.Converged < g.Clients, warn)},
	}
}

func whyNoGroups(s *view.Snapshot) string {
	if len(s.Settings.By) == 0 {
		return "Name the labels to break the figures down by, as in --by zone,tenant."
	}
	return "No series that was read has a label of --by."
}

func (d *dashboard) drawGroups(c canvas) { d.groupsDocument(c.width).draw(c, 0) }
