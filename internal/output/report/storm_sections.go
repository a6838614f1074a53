package report

import (
	"fmt"
	"slices"
	"strings"

	"stormwatch/model"
)

// stormSections gives each charted storm a section, after a list of them all if there are several.
func (r *Run) stormSections() []section {
	var sections []section
	for _, s := range r.storms {
		if s.history == nil {
			continue
		}
		detail := section{Title: fmt.Sprintf("Storm %d", s.Number), Lead: r.describe(s), Charts: stormCharts(s, r.log())}
		for _, m := range s.measures(s.shedLayer()) {
			detail.Figures = append(detail.Figures, figure{m.name, m.cell()})
		}
		if short := s.worstGroups(); len(short) > 0 {
			detail.Table = groupTable(short)
			detail.Lead += " The last table shows each group that lost streams, at its worst moment."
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
	listed := []string{timeToRecover, mostMissing, clientsLost, peakArrivals, sheds}
	t := &table{Columns: []column{{"Storm", word}, {"Onset", word}, {"Cause", prose}}}
	for _, name := range listed {
		t.Columns = append(t.Columns, column{name, number})
	}
	for _, s := range r.storms {
		row := []cell{text(model.Count(s.Number)), text(r.onset(s)), text(s.Cause)}
		for _, m := range s.measures(s.shedLayer()) {
			if slices.Contains(listed, m.name) {
				row = append(row, m.cell())
			}
		}
		t.add(row...)
	}
	return t
}

func (r *Run) describe(s *storm) string {
	said := fmt.Sprintf("Began at %s %s: %s.", r.onset(s), r.last.Zone(), s.Cause)
	// These rates may be another layer's, and are left out where they would contradict the storm's peak.
	if peak := s.arrivalPeak(); s.flows != "" && (!peak.known || (s.most <= peak.low+0.01 && s.most >= (1-noise)*peak.low)) {
		said += fmt.Sprintf(" At its busiest, %s: %s.", clock(s.busiestAt), s.flows)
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
