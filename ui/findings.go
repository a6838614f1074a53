package ui

import (
	"stormwatch/model"
	"stormwatch/model/view"
	"stormwatch/themes"
)

// problem is something that a reader should know before trusting or leaving the screen.
type problem struct {
	sign, name string
	style      style
	evidence   string
	// advice is what to do, under its label.
	label, advice string
}

// problems lists the most pressing first: our own trouble, findings, doubts, warnings and open questions.
func (d *dashboard) problems() []problem {
	s := d.shown
	var list []problem
	if s.Warning != "" {
		list = append(list, problem{sign: themes.GlyphWarn, name: "warning", style: warn, evidence: s.Warning})
	}
	for _, f := range s.Findings {
		list = append(list, problem{themes.GlyphBad, findingName(f), bad, f.Evidence, "fix", f.Fix})
	}
	for _, doubt := range s.Doubts {
		list = append(list, problem{sign: themes.GlyphWarn, name: "doubt", style: warn, evidence: doubt})
	}
	if why := s.Clients.Ambiguous; why != "" {
		list = append(list, problem{themes.GlyphWarn, "ambiguous ids", warn, why, "fix", "Give the tap a --client-id that is unique."})
	}
	for _, source := range s.Sources {
		if source.Warning != "" {
			list = append(list, problem{sign: themes.GlyphWarn, name: source.Name, style: warn, evidence: source.Warning})
		}
	}
	for _, f := range s.Undecided {
		list = append(list, problem{themes.GlyphUnknown, findingName(f) + " undecided", normal, f.Evidence, "to tell", f.Fix})
	}
	return list
}

func findingName(f view.Finding) string {
	if f.Cohort == "" {
		return f.ID
	}
	return f.ID + " (" + f.Cohort + ")"
}

func (c problem) heading() line { return text(c.style|bold, c.sign+" "+c.name) }

// findingsDocument gives every problem with its evidence and fix. The full page also has the state and the storm.
func (d *dashboard) findingsDocument(width int, full bool) document {
	width -= margins
	doc := document{title: panelTitle("w", "Findings")}
	indent := text(normal, gap)
	if full {
		doc.lines = stateLines(d.shown, width)
		if storm := d.shown.Storm; storm != nil {
			doc.lines = append(doc.lines, stormLines(storm, width)...)
		}
		doc.lines = append(doc.lines, nil)
	}
	problems := d.problems()
	for _, c := range problems {
		doc.lines = append(append(doc.lines, c.heading()), wrap(width, indent, normal, c.evidence)...)
		if c.advice != "" {
			doc.lines = append(doc.lines, wrap(width, indent.and(accent, c.label+": "), normal, c.advice)...)
		}
		if full {
			doc.lines = append(doc.lines, nil)
		}
	}
	if len(problems) == 0 {
		doc.lines = append(doc.lines, wrap(width, nil, muted, whyNoFindings(d.shown))...)
	}
	return doc
}

func whyNoFindings(s *view.Snapshot) string {
	if answered(s) && s.Arrivals.Source != view.FromClients {
		return "No findings. Most need each client's own attempts: add --probe, --stream or --tap."
	}
	return "No findings."
}

func stormLines(storm *view.Storm, width int) []line {
	lines := wrap(width, labelled("storm", model.Count(storm.Number)).and(muted, " at "+clock(storm.Onset)+": "), normal, storm.Cause)
	return append(lines, flow(width,
		labelled("streams before", count(storm.Baseline)), labelled("low", count(storm.Low)),
		labelled("shed", count(storm.Shed)), labelled("recovered in", elapsed(storm.Recovered)))...)
}

// latestLines fills the rows above the keys with problems, and what is left of them with the newest events.
func (d *dashboard) latestLines(rows int) []line {
	var lines []line
	problems := d.problems()
	for i, c := range problems[:min(rows, len(problems))] {
		l := c.heading()
		if hidden := len(problems) - rows; i == rows-1 && hidden > 0 {
			l = l.and(muted, " and "+model.Count(hidden)+" more")
		}
		lines = append(lines, l.and(normal, gap+c.evidence))
	}
	if len(problems) == 1 && rows > 1 && problems[0].advice != "" {
		lines = append(lines, text(accent, gap+problems[0].label+": ").and(normal, problems[0].advice))
	}
	log := d.shown.Log
	for _, entry := range log[max(0, len(log)-(rows-len(lines))):] {
		lines = append(lines, eventLead(entry).and(normal, entry.Text))
	}
	return lines
}
