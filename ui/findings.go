package ui

import (
	"slices"

	"stormwatch/model/view"
	"stormwatch/themes"
)

// problem is something that a reader should know before trusting or leaving the screen.
type problem struct {
	// kind is the word that it is counted under where there is no room for it.
	kind, sign, name string
	style            style
	evidence         string
	// advice is what to do, under its label.
	label, advice string
	// brief stands in for the evidence where there is only one row.
	brief string
}

// problems lists the most pressing first: our own trouble, findings, suspect readings, warnings and open questions.
func (d *dashboard) problems() []problem {
	s := d.shown
	var list []problem
	if s.Warning != "" {
		list = append(list, problem{kind: "warning", sign: themes.GlyphWarn, name: "warning", style: warn, evidence: s.Warning})
	}
	for _, f := range s.Findings {
		list = append(list, problem{"finding", themes.GlyphBad, f.Title(), bad, f.Evidence, "fix", f.Fix, ""})
	}
	for _, doubt := range s.Doubts {
		list = append(list, problem{kind: "suspect reading", sign: themes.GlyphWarn, name: "suspect reading", style: warn, evidence: doubt})
	}
	if why := s.Clients.Ambiguous; why != "" {
		list = append(list, problem{"warning", themes.GlyphWarn, "ambiguous ids", warn, why, "fix", "Give the tap a --client-id that is unique.", ""})
	}
	for _, source := range s.Sources {
		if source.Warning != "" {
			list = append(list, problem{kind: "warning", sign: themes.GlyphWarn, name: source.Name, style: warn, evidence: source.Warning})
		}
	}
	for _, f := range s.Undecided {
		p := problem{"undecided finding", themes.GlyphUnknown, f.Title() + " undecided", normal, f.Evidence, "to settle it", f.Fix, ""}
		if s.State == view.StateSteady && !s.AllClear { // Row 2 has the doubt, so this row says what would settle it.
			p.brief = f.Fix
		}
		list = append(list, p)
	}
	return list
}

func (c problem) adviceLead() line { return text(accent, gap+c.label+": ") }

func (c problem) heading() line { return text(c.style|bold, c.sign+" "+c.name) }

// findingsDocument gives every problem with its evidence and fix. The full page also has the state and the storm.
func (d *dashboard) findingsDocument(width int, full bool) document {
	width -= margins
	doc := document{title: panelTitle("w", "Findings")}
	indent := text(normal, gap)
	if full {
		doc.lines = slices.Concat(stateLines(d.shown, width), stormLines(d.shown, width), []line{nil})
	} else {
		if _, rest := splitReason(d.shown, d.width); rest != "" {
			doc.lines = wrap(width, text(muted, "… "), normal, rest)
		}
		for _, n := range situation(d.shown) {
			doc.lines = append(doc.lines, n.lines(width)...)
		}
	}
	problems := d.problems()
	for _, c := range problems {
		doc.lines = append(append(doc.lines, c.heading()), wrap(width, indent, normal, c.evidence)...)
		if c.advice != "" {
			doc.lines = append(doc.lines, wrap(width, c.adviceLead(), normal, c.advice)...)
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
	if answered(s) && s.Arrivals.Source != view.FromClients && s.Clients.Logged == 0 {
		return "No findings. Many need each client's own arrivals: add --access-log, --probe, --stream or --tap."
	}
	return "No findings."
}

// stormLines give the latest storm, whatever else is under way, and the flows.
func stormLines(s *view.Snapshot, width int) (lines []line) {
	notes := situation(s)
	if s.Storm != nil && s.Storm.Recovered != nil {
		notes = slices.Insert(notes, 0, stormNote(s))
	}
	for i, n := range notes {
		lines = append(lines, n.lines(width)...)
		if storm := s.Storm; i == 0 && storm != nil {
			lines = append(lines, indented(flow(width-len(gap),
				labelled("streams before", count(storm.Baseline)), labelled("low", count(storm.Low)),
				labelled("shed", count(storm.Shed)), labelled("recovered in", elapsed(storm.Recovered))))...)
		}
	}
	if hasFlows(s) {
		lines = append(lines, flow(width, flowParts(s)...)...)
	}
	if s.Streams.Route != "" {
		lines = append(lines, wrap(width, text(muted, "route "), normal, s.Streams.Route)...)
	}
	return lines
}

func indented(lines []line) []line {
	for i, l := range lines {
		lines[i] = slices.Concat(text(normal, gap), l)
	}
	return lines
}
