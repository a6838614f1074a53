package report

import (
	"slices"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/view"
)

func breakdown(lead string, groups []view.Group) section {
	if len(groups) == 0 {
		return section{}
	}
	return section{Title: "Breakdown", Lead: lead, Table: groupTable(groups)}
}

func groupTable(groups []view.Group) *table {
	t := &table{Columns: []column{{"Label", word}, {"Group", prose}, {"Streams", number}, {"Expected", number}, {"Missing", number}, {"Shed", number}}}
	clients := slices.ContainsFunc(groups, func(g view.Group) bool { return g.Clients > 0 })
	if clients {
		t.Columns = append(t.Columns, column{"Clients", number}, column{"Converged", number})
	}
	for _, g := range groups {
		missing, shed := unknown, unknown
		if g.Missing != nil {
			missing = text(format.Range(*g.Missing))
		}
		if g.ShedPerSecond != nil {
			shed = text(model.PerSecond(*g.ShedPerSecond))
		}
		row := []cell{text(g.Label), text(format.GroupName(g)), optional(g.Active), optional(g.Expected), missing, shed}
		if clients {
			row = append(row, amount(g.Clients, ""), text(model.Percent(g.Converged, g.Clients)))
		}
		t.add(row...)
	}
	return t
}

func optional(n *int64) cell {
	if n == nil {
		return unknown
	}
	return text(model.Count(*n))
}
