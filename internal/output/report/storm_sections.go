package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/view"
)

// stormSections gives each charted storm a section, after a list of them all if there are several.
func (r *Run) stormSections() []section {
	var sections []section
	for _, s := range r.storms {
		if s.history == nil {
			continue
		}
		detail := section{Title: fmt.Sprintf("Storm %d", s.Number), Lead: r.describe(s), Charts: stormCharts(s, r.log())}
		for _, m := range s.measures() {
			detail.Figures = append(detail.Figures, figure{m.name, m.cell()})
		}
		if short := s.shortGroups(); len(short) > 0 {
			detail.Table = groupTable(short)
			detail.Lead += " The table has each group that lost streams, as it stood at its worst."
		}
		sections = append(sections, detail)
	}
	if len(r.storms) < 2 {
		return sections
	}
	list := section{Title: "Storms", Table: r.stormTable()}
	if total := r.storms[len(r.storms)-1].Number; len(sections) < total {
		list.Footnote = fmt.Sprintf("Of %s, %d are listed and %d are charted below: the longest and the last.", model.CountOf(total, "storm"), len(r.storms), len(sections))
	}
	return append([]section{list}, sections...)
}

func (r *Run) stormTable() *table {
	listed := []string{timeToRecover, peakArrivals, sheds, fewestStreams}
	if slices.ContainsFunc(r.storms, func(s *storm) bool { return probed(s.clients) }) {
		listed[3] = clientsLost
	}
	t := &table{Columns: []column{{"Storm", word}, {"Onset", word}, {"Cause", prose}}}
	for _, name := range listed {
		t.Columns = append(t.Columns, column{name, number})
	}
	for _, s := range r.storms {
		row := []cell{text(model.Count(s.Number)), text(r.stamp(s.Onset)), text(s.Cause)}
		for _, m := range s.measures() {
			if slices.Contains(listed, m.name) {
				row = append(row, m.cell())
			}
		}
		t.add(row...)
	}
	return t
}

func (r *Run) describe(s *storm) string {
	said := fmt.Sprintf("Began at %s UTC: %s.", r.clock(s.Onset), s.Cause)
	if s.flows != "" {
		said += fmt.Sprintf(" At its busiest, %s: %s.", clock(s.busiest), s.flows)
	}
	if len(s.findings) > 0 {
		said += " Findings while it lasted: " + strings.Join(s.findings, ", ") + "."
	}
	switch {
	case s.superseded:
		said += " The next storm began before it had recovered."
	case s.Recovered == nil && s.Outlook != "":
		said += " Outlook at the end: " + s.Outlook + "."
	}
	return said
}

func (s *storm) shortGroups() []view.Group {
	short := slices.DeleteFunc(slices.Clone(s.groups), func(g view.Group) bool { return format.Missing(g) == 0 })
	slices.SortStableFunc(short, func(a, b view.Group) int {
		return cmp.Or(strings.Compare(a.Label, b.Label), cmp.Compare(format.Missing(b), format.Missing(a)))
	})
	return short
}
