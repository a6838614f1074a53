package report

import (
	"fmt"
	"slices"
	"time"

	"stormwatch/internal/output/internal/format"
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
	for _, f := range r.findings {
		if !among(r.last.Findings, f.Finding) && (!among(r.last.Undecided, f.Finding) || !r.withdrawn(f.ID)) {
			s.Findings = append(s.Findings, r.pastFinding(f))
		}
	}
	if len(s.Findings) == 0 {
		s.Lead = "None. A finding needs evidence, so faults that this run did not test may still be there."
	}
	for _, f := range r.undecided() {
		if !slices.ContainsFunc(s.Findings, func(told finding) bool { return same(told.Finding, f.Finding) }) {
			s.Findings = append(s.Findings, f)
		}
	}
	if len(r.storms) > 0 && !r.staged && r.last.Drill == nil {
		s.Footnote = "To see which change would have helped most, run stormwatch plan on the same recording or window."
	}
	return s
}

// undecided leaves out how to get more evidence on a cohort's habits when nobody staged the run: that takes
// another drop, and an incident cannot be repeated.
func (r *Run) undecided() (list []finding) {
	for _, f := range r.last.Undecided {
		if f.Cohort != "" && !r.staged && r.last.Drill == nil {
			f.Fix = ""
		}
		list = append(list, finding{f, cell{"undecided", faint}})
	}
	return list
}

// revisable are the findings that go because later evidence spoke against them. Any other goes when what it
// describes is over, and its fix still belongs in a post-mortem.
var revisable = []string{"stranded", "lockstep", "narrow-jitter", "burst", "no-backoff"}

// withdrawn reports whether a finding that has gone was wrong. Clients who gave up are forgotten as their
// visits would have ended, and that does not make it wrong.
func (r *Run) withdrawn(id string) bool {
	return slices.Contains(revisable, id) && (id != stranded || r.whole.gaveUp == nil)
}

func (r *Run) pastFinding(f findingSpan) finding {
	if !r.withdrawn(f.ID) {
		f.Evidence = f.worst // the last wording is of its tail
		return finding{f.Finding, cell{fmt.Sprintf("first seen %s, last seen %s", r.clock(f.from), r.clock(f.to)), warn}}
	}
	f.Fix = ""
	return finding{f.Finding, cell{fmt.Sprintf("withdrawn: stood from %s to %s", r.clock(f.from), r.clock(f.to)), faint}}
}

func missingAtTheEnd(s *view.Snapshot) measure {
	if s.AllClear {
		return ranged("", nil)
	}
	return ranged("Missing at the end", s.Streams.Missing)
}

// mostShed is the highest count of any layer. A proxy can shed what its servers never see.
func mostShed(s *view.Snapshot) *int64 {
	most := s.Shed.Total
	for _, layer := range s.ShedByLayer {
		if most == nil || *layer.Total > *most {
			most = layer.Total
		}
	}
	return most
}

// attemptsInAll is left out when its layer missed some of the attempts that other layers counted.
func attemptsInAll(s *view.Snapshot) measure {
	for _, part := range []*int64{s.Accepted.Total, mostShed(s)} {
		if part != nil && s.Attempts.Total != nil && *part > *s.Attempts.Total {
			return counted("", nil)
		}
	}
	return counted("Attempts", s.Attempts.Total)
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
		missingAtTheEnd(s), attemptsInAll(s), counted("Accepted", s.Accepted.Total), counted("Sheds", mostShed(s)), counted("Abandoned", s.Abandoned.Total),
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
	all := slices.Clone(log)
	for _, s := range r.storms {
		all = append(all, s.milestones()...)
	}
	slices.SortStableFunc(all, func(a, b view.LogEntry) int { return a.At.Compare(b.At) })
	s := section{Title: "Timeline", Table: eventTable(all, r.last.Zone(), r.stamp)}
	if len(log) < r.logged {
		s.Footnote = fmt.Sprintf("The oldest %s of %s are left out.", model.Count(r.logged-len(log)), model.CountOf(r.logged, "event"))
	}
	return s
}

func eventTable(log []view.LogEntry, zone string, stamp func(time.Time) string) *table {
	t := &table{Columns: []column{{zone, word}, {"Event", word}, {"Detail", prose}}}
	tones := map[view.LogKind]tone{view.LogStorm: bad, view.LogRecovered: good, view.LogWarning: warn, view.LogRestart: warn, view.LogFinding: warn, view.LogInfo: faint}
	for _, entry := range log {
		t.add(text(stamp(entry.At)), cell{string(entry.Kind), tones[entry.Kind]}, text(entry.Text))
	}
	return t
}

// stamp is [Run.clock] to a tenth of a second, in a run whose clients report their own times.
func (r *Run) stamp(t time.Time) string {
	if !probed(r.last.Clients.Tally) {
		return r.clock(t)
	}
	return r.clock(t) + t.Format(".0")
}

// onset gives a storm's start no finer than it is known.
func (r *Run) onset(s *storm) string { return format.Onset(r.clock(s.Onset), &s.Storm) }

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
