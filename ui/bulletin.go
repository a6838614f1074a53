package ui

import (
	"cmp"
	"slices"
	"strings"

	"stormwatch/model"
	"stormwatch/model/view"
)

// bulletinRows is the room that would show every problem and all that is under way.
func (d *dashboard) bulletinRows() int {
	problems := d.problems()
	return max(len(problems), len(loneProblem(problems, d.width))) + len(d.underWay(d.width, true))
}

// loneProblem gives the only problem in full, with what to do about it.
func loneProblem(problems []problem, width int) []line {
	if len(problems) != 1 {
		return nil
	}
	p := problems[0]
	lines := wrap(width, p.heading().and(normal, gap), normal, p.evidence)
	if p.advice != "" {
		lines = append(lines, wrap(width, p.adviceLead(), normal, p.advice)...)
	}
	return lines
}

// underWay has the rest of the reason, a row for each note of the situation, and one for the flows where they explain the state.
// With long set, the first note, which is the storm's cause if there is one, may take two.
func (d *dashboard) underWay(width int, long bool) (lines []line) {
	s := d.shown
	if lines = restOfReason(s, width); flowsExplain(s) {
		lines = append(lines, flowLine(s, width))
	}
	for i, n := range situation(s) {
		if n.text == "" {
			continue
		}
		if wrapped := wrap(width, n.label, normal, n.text); long && i == 0 && len(wrapped) > 1 && n.label.width() < width/2 {
			rest := strings.TrimPrefix(n.text, wrapped[0][len(n.label)].text)
			lines = append(lines, wrapped[0], text(normal, gap+strings.TrimSpace(rest)))
		} else {
			lines = append(lines, n.label.and(normal, n.text))
		}
	}
	return lines
}

// bulletin fills the rows between the panels and the keys: with what is under way, with the problems, and
// with the newest events in what is left. Problems have the first claim to half of the rows.
func (d *dashboard) bulletin(width, rows int) []line {
	problems, lines := d.problems(), d.underWay(width, d.bulletinRows() <= rows)
	lines = lines[:min(len(lines), rows-min(len(problems), (rows+1)/2))]
	if whole := loneProblem(problems, width); whole != nil && len(lines)+len(whole) <= rows {
		lines = append(lines, whole...)
	} else {
		lines = append(lines, problemLines(problems, rows-len(lines))...)
		if len(problems) == 1 && len(lines) < rows && problems[0].advice != problems[0].brief {
			lines = append(lines, problems[0].adviceLead().and(normal, problems[0].advice))
		}
	}
	var events []line
	for _, entry := range slices.Backward(d.shown.Log) {
		if len(lines)+len(events) >= rows {
			break
		}
		if storm := d.shown.Storm; entry.Kind == view.LogStorm && storm != nil && storm.Recovered == nil && !entry.At.Before(storm.Onset) {
			continue // the open storm has a row of its own
		}
		events = slices.Insert(events, 0, d.eventLead(entry).and(normal, entry.Text))
	}
	return append(lines, events...)
}

// problemLines gives each problem a row. When there are too many, the last row counts the rest by their
// kind, so that findings cannot push a doubt out of sight.
func problemLines(problems []problem, rows int) (lines []line) {
	for i, p := range problems[:min(rows, len(problems))] {
		l := p.heading()
		if rest := problems[i+1:]; i == rows-1 && len(rest) > 0 {
			l = l.and(muted, " and "+countByKind(rest))
		}
		lines = append(lines, l.and(normal, gap+cmp.Or(p.brief, p.evidence)))
	}
	return lines
}

func countByKind(problems []problem) string {
	var kinds []string
	counts := map[string]int{}
	for _, p := range problems {
		if counts[p.kind]++; counts[p.kind] == 1 {
			kinds = append(kinds, p.kind)
		}
	}
	for i, kind := range kinds {
		kinds[i] = model.CountOf(counts[kind], kind)
	}
	return strings.Join(kinds, ", ")
}
