package ui

import (
	"slices"
	"strings"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
	"stormwatch/themes"
)

// note is a sentence on what is under way, after a label.
type note struct {
	label line
	text  string
}

// lines gives the text lines of its own when little room is left beside the label.
func (n note) lines(width int) []line {
	if beside := wrap(width, n.label, normal, n.text); len(beside) == 1 || n.label.width() < width/3 {
		return beside
	}
	return append([]line{n.label}, wrap(width, text(normal, gap), normal, n.text)...)
}

// situation says what is under way: the open storm with its cause and outlook, a deploy with its progress,
// and the faults in force, whoever started them.
func situation(s *view.Snapshot) []note {
	var notes []note
	if storm := s.Storm; storm != nil && storm.Recovered == nil {
		notes = append(notes, stormNote(s))
		if storm.Outlook != "" {
			notes = append(notes, note{text(accent, themes.GlyphCurrent+" ").and(muted, "outlook: "), storm.Outlook})
		}
	}
	if len(s.Faults) > 0 {
		faults := make([]string, len(s.Faults))
		for i, f := range s.Faults {
			faults[i] = f.Action.String() + ", " + f.Left.String() + " left"
		}
		notes = append(notes, note{text(warn|bold, themes.GlyphWarn+" fault: "), strings.Join(faults, "; ")})
	}
	if deploy := s.Deploy; deploy != nil {
		bar := fillBar(new(int64(deploy.Done)), new(int64(deploy.Total)))
		notes = append(notes, note{
			line{logSign(view.LogDeploy), {" deploy ", muted}, {bar + " ", accent}},
			model.Count(deploy.Done) + " of " + model.CountOf(deploy.Total, "instance") + " drained, " + observe.ToMillis(s.Time.Sub(deploy.Began)).String() + " so far",
		})
	}
	return notes
}

func stormNote(s *view.Snapshot) note {
	sign := logSign(view.LogStorm)
	if s.Storm.Recovered != nil {
		sign.style = muted
	}
	at := stamp(s.Storm.Onset, s.Time)
	if p := s.Storm.Precision; p > 1000 { // It began at some time between two readings.
		at += "–" + clock(s.Storm.Onset.Add(p.Duration()))
	}
	return note{line{sign, {" storm " + model.Count(s.Storm.Number) + " at " + at + ": ", muted}}, s.Storm.Cause}
}

// hasFlows reports whether there is more to the flows than the headline numbers say.
func hasFlows(s *view.Snapshot) bool { return s.Attempts.PerSecond != nil || s.Ended.PerSecond != nil }

// flowsExplain reports whether the balance of flows is worth a row of the overview.
func flowsExplain(s *view.Snapshot) bool {
	return hasFlows(s) && s.State != view.StateNoData && (s.State != view.StateSteady || len(s.Findings) > 0)
}

// flowParts say what becomes of the arrivals, and how many streams end. What is not measured is left out.
func flowParts(s *view.Snapshot) []line {
	part := func(value string, o view.Origin, in style, name string) line {
		if value == "" {
			return nil
		}
		if o.Partial {
			value = "≥" + value
		}
		return line{{value, in}, {" " + name, muted}}
	}
	flow := func(f view.Flow, in style, name string) line {
		return part(rate(f.PerSecond), f.Origin, styleIf(positive(f.PerSecond), in), name)
	}
	return []line{
		flow(s.Attempts, normal, "arrivals"), flow(s.Accepted, normal, "accepted"), flow(s.Shed, bad, "shed"), flow(s.Abandoned, bad, "abandoned"),
		part(count(s.Streams.Pending), s.Streams.Origin, styleIf(positive(s.Streams.Pending), warn), "pending"), flow(s.Ended, normal, "ended"),
	}
}

// flowLine puts the flows on one row. Where they do not fit, those that are zero go first.
func flowLine(s *view.Snapshot, width int) line {
	parts := slices.DeleteFunc(flowParts(s), func(l line) bool { return l == nil })
	if all := fit(unbounded, dot, parts...); all.width() <= width {
		return all
	}
	parts = slices.DeleteFunc(parts, func(l line) bool { return strings.TrimSuffix(l[0].text, "/s") == "0" && l[1].text != " accepted" })
	return fit(width, gap, parts...)
}

func positive[N int64 | float64](n *N) bool { return n != nil && *n > 0 }
