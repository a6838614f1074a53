package ui

import (
	"fmt"
	"slices"
	"strings"

	"stormwatch/model/observe"
	"stormwatch/model/view"
	"stormwatch/themes"
)

// drillDocument gives a drill's verdict once there is one, and its steps.
func drillDocument(s *view.Snapshot, width int) document {
	width -= margins
	doc := document{title: panelTitle("v", "Drill")}
	if v := s.Verdict; v != nil {
		doc.title = doc.title.and(normal, " ").and(resultSpan(v.Outcome).style|badge, " "+strings.ToUpper(string(v.Outcome))+" ")
		doc.lines = checkLines(v.Checks, width)
	}
	if s.Drill != nil {
		doc.notes = []line{text(muted, s.Drill.Name)}
		if len(doc.lines) > 0 {
			doc.lines = append(doc.lines, nil)
		}
		for _, step := range s.Drill.Steps {
			if step.State == observe.StepRunning && s.Verdict == nil {
				doc.current = len(doc.lines)
			}
			doc.lines = append(append(doc.lines, stepLine(step)), remark(width, muted, step.Detail)...)
		}
	}
	return doc
}

// checkLines is a table when every cell fits, because a verdict must not be cut short.
func checkLines(checks []observe.Check, width int) []line {
	t := table{columns: []column{{name: "outcome"}, {name: "check"}, {name: "limit"}, {name: "measured"}}}
	for _, c := range checks {
		t.rows = append(t.rows, []span{resultSpan(c.Outcome), {c.Name, normal}, {c.Limit, muted}, {c.Measured, normal}})
	}
	if lines := t.lines(unbounded); lines[0].width() <= width {
		return lines
	}
	var lines []line
	for _, c := range checks {
		lines = append(lines, wrap(width, line{resultSpan(c.Outcome), {" ", normal}}, normal, c.Name+" "+c.Limit+": "+c.Measured)...)
	}
	return lines
}

func resultSpan(r observe.Result) span {
	switch r {
	case observe.Pass:
		return span{themes.GlyphGood + " pass", accent}
	case observe.Fail:
		return span{themes.GlyphBad + " fail", bad}
	default:
		return span{themes.GlyphUnknown + " " + string(r), warn}
	}
}

func stepLine(step observe.Step) line {
	switch step.State {
	case observe.StepDone:
		return text(accent, themes.GlyphGood+" ").and(normal, step.Name)
	case observe.StepRunning:
		return text(warn|bold, themes.GlyphCurrent+" "+step.Name)
	case observe.StepFailed:
		return text(bad, themes.GlyphBad+" "+step.Name)
	case observe.StepSkipped:
		return text(muted, absent+" "+step.Name+" (skipped)")
	default:
		return text(muted, themes.GlyphPending+" "+step.Name)
	}
}

// drawDrillBand shows a drill above the panels of a small screen, and returns the room that is left.
func (d *dashboard) drawDrillBand(c canvas) canvas {
	switch s := d.shown; {
	case s.Verdict != nil:
		doc := drillDocument(s, c.width)
		doc.lines = checkLines(s.Verdict.Checks, c.width-margins)
		band, rest := c.splitTop(len(doc.lines) + 2)
		doc.draw(band, 0)
		return rest
	case s.Drill != nil:
		band, rest := c.splitTop(1)
		band.write(0, 0, stepStrip(s.Drill, c.width))
		return rest
	}
	return c
}

// stepStrip puts the steps on one line, from as early a step as still leaves the current one in sight.
func stepStrip(drill *observe.Drill, width int) line {
	current := 0
	for i, step := range drill.Steps {
		if step.State != observe.StepPending && step.State != observe.StepSkipped {
			current = i
		}
	}
	lead := text(muted, fmt.Sprintf("step %d/%d", min(current+1, len(drill.Steps)), len(drill.Steps)))
	var steps line
	for i, step := range slices.Backward(drill.Steps) {
		l := slices.Concat(text(normal, gap), stepLine(step))
		if i < current && lead.width()+l.width()+steps.width() > width {
			break
		}
		steps = slices.Concat(l, steps)
	}
	return slices.Concat(lead, steps)
}
