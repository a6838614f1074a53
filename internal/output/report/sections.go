package report

import (
	"fmt"
	"slices"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func (r *Run) checks() section {
	if r.last.Verdict == nil {
		return section{}
	}
	t := &table{Columns: []column{{"Outcome", word}, {"Check", word}, {"Limit", prose}, {"Measured", prose}}}
	for _, c := range r.last.Verdict.Checks {
		t.add(result(c.Outcome), text(c.Name), text(c.Limit), text(c.Measured))
	}
	return section{Title: "Verdict", Table: t}
}

func (r *Run) findingsSection() section {
	s := section{Title: "Findings"}
	for _, f := range r.last.Findings {
		s.Findings = append(s.Findings, finding{Finding: f})
	}
	if len(s.Findings) == 0 {
		s.Lead = "None stood at the end. A finding needs evidence, so this does not rule out what the run did not test."
	}
	for _, f := range r.last.Undecided {
		s.Findings = append(s.Findings, finding{f, cell{"undecided", faint}})
	}
	for _, f := range r.findings {
		if !among(r.last.Findings, f.Finding) && !among(r.last.Undecided, f.Finding) {
			s.Findings = append(s.Findings, r.pastFinding(f))
		}
	}
	return s
}

// revisable are the findings that go because later evidence spoke against them. Any other goes when what it
// describes is over, and its fix still belongs in a post-mortem.
var revisable = []string{"stranded", "lockstep", "narrow-jitter", "burst", "no-backoff"}

func (r *Run) pastFinding(f findingSpan) finding {
	if !slices.Contains(revisable, f.ID) {
		f.Evidence = f.worst // the last wording is of its tail
		return finding{f.Finding, cell{fmt.Sprintf("over: first seen %s, last %s", r.clock(f.from), r.clock(f.to)), warn}}
	}
	f.Fix = ""
	return finding{f.Finding, cell{fmt.Sprintf("withdrawn: stood from %s to %s", r.clock(f.from), r.clock(f.to)), faint}}
}

func (m measure) cell() cell {
	switch {
	case !m.known:
		return cell{m.text, faint}
	case m.atLeast:
		return cell{m.text, warn}
	}
	return text(m.text)
}

// wholeRun is left without charts when those of its only storm already show most of it.
func (r *Run) wholeRun(always bool) section {
	if r.Empty() {
		return section{}
	}
	s := r.last
	whole := section{Title: "Whole run"}
	for _, m := range []measure{
		counted("Streams at the end", s.Streams.Active), counted("Most streams", s.Streams.Peak), counted("Cap", s.Streams.Cap),
		counted("Accepted", s.Accepted.Total), counted("Sheds", s.Shed.Total),
		counted("Attempts", s.Attempts.Total), counted("Abandoned", s.Abandoned.Total),
	} {
		whole.Figures = append(whole.Figures, figure{m.name, m.cell()})
	}
	if l := s.Clients.Logins; l != nil {
		whole.Figures = append(whole.Figures, figure{"Logins", text(model.Count(l.Total))}, figure{"Failed logins", text(model.Count(l.Failed))})
	}
	if n := len(r.storms); n > 0 {
		whole.Figures = append(whole.Figures, figure{"Time in storms", text(length(r.earlierStorms + r.storms[n-1].length()))})
	}
	if len(r.storms) == 1 && !always {
		if w := windowOf(r.storms[0]); 2*(w.to-w.from) >= s.Time.Sub(r.began) {
			return whole
		}
	}
	whole.Charts = runCharts(s.History, r.log(), s.Beside...)
	if len(s.History) > 0 && s.History[0].From.Sub(r.began) > time.Minute {
		whole.Footnote = "The charts show the last " + length(s.Time.Sub(s.History[0].From)) + "."
	}
	return whole
}

func (r *Run) timeline() section {
	log := r.log()
	if len(log) == 0 {
		return section{}
	}
	s := section{Title: "Timeline", Table: eventTable(log, r.stamp)}
	if len(log) < r.logged {
		s.Footnote = fmt.Sprintf("The oldest %s of %s are left out.", model.Count(r.logged-len(log)), model.CountOf(r.logged, "event"))
	}
	return s
}

func eventTable(log []view.LogEntry, stamp func(time.Time) string) *table {
	t := &table{Columns: []column{{"UTC", word}, {"Event", word}, {"Detail", prose}}}
	tones := map[view.LogKind]tone{view.LogStorm: bad, view.LogRecovered: good, view.LogWarning: warn, view.LogRestart: warn, view.LogFinding: warn, view.LogInfo: faint}
	for _, entry := range log {
		t.add(text(stamp(entry.At)), cell{string(entry.Kind), tones[entry.Kind]}, text(entry.Text))
	}
	return t
}

// stamp is [Run.clock] to a tenth of a second.
func (r *Run) stamp(t time.Time) string { return r.clock(t) + t.Format(".0") }

func (r *Run) steps() section {
	if r.last.Drill == nil {
		return section{}
	}
	t := &table{Columns: []column{{"Step", prose}, {"State", word}, {"Detail", prose}}}
	tones := map[observe.StepState]tone{observe.StepFailed: bad, observe.StepRunning: warn, observe.StepSkipped: faint, observe.StepPending: faint}
	for _, step := range r.last.Drill.Steps {
		t.add(text(step.Name), cell{string(step.State), tones[step.State]}, text(step.Detail))
	}
	return section{Title: "Drill steps", Table: t}
}
