package clients

import (
	"slices"
	"strings"

	"stormwatch/model/internal/sources"
	"stormwatch/model/internal/text"
	"stormwatch/model/view"
)

// Labels holds the labels of the clients that report a version, for the breakdown.
type Labels struct {
	bySource map[*sources.Source]map[string]map[string]string
}

// Take replaces the labels of a source's clients.
func (l *Labels) Take(from *sources.Source, labels map[string]map[string]string) {
	if l.bySource == nil {
		l.bySource = map[*sources.Source]map[string]map[string]string{}
	}
	if l.bySource[from] = labels; labels == nil {
		delete(l.bySource, from)
	}
}

// Count returns the clients under each value of each label. One without a label has the empty value.
func (l *Labels) Count(r *Roster, labels []string) (rows []view.Group) {
	if len(l.bySource) == 0 {
		return nil
	}
	for _, label := range labels {
		from, place := len(rows), map[string]int{}
		for _, c := range r.all {
			value := l.bySource[c.source.Source][c.key][label]
			i, seen := place[value]
			if !seen {
				i, place[value] = len(rows), len(rows)
				rows = append(rows, view.Group{Label: text.Plain(label), Value: text.Plain(value)})
			}
			if rows[i].Clients++; c.group.status == view.Converged {
				rows[i].Converged++
			}
		}
		slices.SortFunc(rows[from:], func(a, b view.Group) int { return strings.Compare(a.Value, b.Value) })
	}
	return rows
}
