package report

import (
	"cmp"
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
			f.Fix = "" // later evidence took the advice back
			s.Findings = append(s.Findings, finding{f.Finding, cell{fmt.Sprintf("withdrawn: stood from %s to %s", clock(f.from), clock(f.to)), faint}})
		}
	}
	return s
}

// stormSections gives each charted storm a section, after a list of them all if there are several.
func (r *Run) stormSections() []section {
	var sections []section
	for _, s := range r.storms {
		if s.history == nil {
			continue
		}
		detail := section{Title: fmt.Sprintf("Storm %d", s.Number), Lead: s.describe(), Charts: stormCharts(s, r.log())}
		for _, m := range s.measures() {
			detail.Figures = append(detail.Figures, figure{m.name, m.cell()})
		}
		sections = append(sections, detail)
	}
	if len(r.storms) < 2 {
		return sections
	}
	list := section{Title: "Storms", Table: &table{Columns: []column{{"Storm", word}, {"Onset", word}, {"Cause", prose}}}}
	listed := func(m measure) bool {
		return slices.Contains([]string{timeToRecover, peakArrivals, sheds, clientsLost}, m.name)
	}
	for i, s := range r.storms {
		row := []cell{text(model.Count(s.Number)), text(r.stamp(s.Onset)), text(s.Cause)}
		for _, m := range s.measures() {
			if listed(m) {
				row = append(row, m.cell())
			}
			if listed(m) && i == 0 {
				list.Table.Columns = append(list.Table.Columns, column{m.name, number})
			}
		}
		list.Table.add(row...)
	}
	if total := r.last.Storm.Number; len(sections) < total {
		list.Footnote = fmt.Sprintf("Of %s, %d are listed and %d are charted below: the longest and the last.", model.CountOf(total, "storm"), len(r.storms), len(sections))
	}
	return append([]section{list}, sections...)
}

func (s *storm) describe() string {
	said := fmt.Sprintf("Began at %s UTC: %s.", clock(s.Onset), s.Cause)
	if s.superseded {
		said += " The next storm began before it had recovered."
	}
	return said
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
	} {
		whole.Figures = append(whole.Figures, figure{m.name, m.cell()})
	}
	if len(r.storms) == 1 && !always {
		if w := windowOf(r.storms[0]); 2*(w.to-w.from) >= s.Time.Sub(r.began) {
			return whole
		}
	}
	whole.Charts = runCharts(s.History, r.log())
	if len(s.History) > 0 && s.History[0].From.Sub(r.began) > time.Minute {
		whole.Footnote = "The charts show the last 24 hours."
	}
	return whole
}

func (r *Run) timeline() section {
	log := r.log()
	if len(log) == 0 {
		return section{}
	}
	t := &table{Columns: []column{{"UTC", word}, {"Event", word}, {"Detail", prose}}}
	tones := map[view.LogKind]tone{view.LogStorm: bad, view.LogRecovered: good, view.LogWarning: warn, view.LogRestart: warn, view.LogFinding: warn, view.LogInfo: faint}
	for _, entry := range log {
		t.add(text(r.stamp(entry.At)), cell{string(entry.Kind), tones[entry.Kind]}, text(entry.Text))
	}
	s := section{Title: "Timeline", Table: t}
	if len(log) < r.logged {
		s.Footnote = fmt.Sprintf("The oldest %s of %s are left out.", model.Count(r.logged-len(log)), model.CountOf(r.logged, "event"))
	}
	return s
}

// stamp gives the date too, in a run that has more than one.
func (r *Run) stamp(t time.Time) string {
	if r.began.UTC().Format(time.DateOnly) != r.last.Time.UTC().Format(time.DateOnly) {
		return t.UTC().Format("Jan 2 15:04:05.0")
	}
	return t.UTC().Format("15:04:05.0")
}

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

func (r *Run) cohorts() section {
	c := r.last.Clients
	if c.Total == 0 {
		return section{Title: "Cohorts", Lead: "No client was being read at the end. Add --probe, --stream or --client-version to see who holds the current state."}
	}
	t := &table{Columns: []column{{"Cohort", prose}}}
	for _, name := range []string{"Clients", "Converged", "Behind", "Diverged", "Unknown", "Streaming", "Polling", "Waiting", "Gone"} {
		t.Columns = append(t.Columns, column{name, number})
	}
	row := func(name string, n view.Tally) {
		t.add(text(name), amount(n.Total, ""), text(model.Percent(n.Converged, n.Total)), amount(n.Behind, warn), amount(n.Diverged, bad), amount(n.Unknown, warn),
			transport(n, n.Streaming, ""), transport(n, n.Polling, warn), transport(n, n.Waiting, warn), transport(n, n.Gone, bad))
	}
	s := section{Title: "Cohorts", Lead: "At the end, with no version to compare clients with.", Table: t}
	if ref := c.Reference; ref != nil {
		from := map[view.ReferenceFrom]string{
			view.ReferenceWant: "given with --want", view.ReferenceServer: "the newest that a server held", view.ReferenceClients: "the newest that a client held",
		}
		s.Lead = fmt.Sprintf("At the end, against version %s, %s.", ref.Version, from[ref.From])
	}
	cohorts := slices.Clone(c.Cohorts)
	slices.SortStableFunc(cohorts, func(a, b view.Cohort) int { return cmp.Compare(b.Total-b.Converged, a.Total-a.Converged) })
	for _, cohort := range cohorts[:min(len(cohorts), maxRows)] {
		row(cmp.Or(cohort.Name, "(no name)"), cohort.Tally)
	}
	if len(cohorts) > 1 {
		row("all", c.Tally)
	}
	s.Footnote = leftOut(len(cohorts), "cohort")
	return s
}

// maxRows is how many cohorts, instances or sources a table lists, the troubled ones first.
const maxRows = 50

func leftOut(total int, noun string) string {
	if total <= maxRows {
		return ""
	}
	return fmt.Sprintf("%d of %s are listed, those in trouble first.", maxRows, model.CountOf(total, noun))
}

// amount takes its tone only when there is something to see.
func amount(n int, t tone) cell {
	if n == 0 {
		t = faint
	}
	return cell{model.Count(n), t}
}

func transport(of view.Tally, n int, t tone) cell {
	if !probed(of) {
		return unknown
	}
	return amount(n, t)
}

var unknown = cell{"n/a", faint}

func (r *Run) staleClients() section {
	s, moment := section{Title: "Stale clients"}, r.last
	c := moment.Clients
	stale := func(c view.Clients) string {
		return fmt.Sprintf("%s of %s", model.Count(c.Total-c.Converged), model.CountOf(c.Total, "client"))
	}
	switch {
	case c.Total == 0 || (c.Reference == nil && len(c.Worst) == 0):
		return section{}
	case len(c.Worst) > 0:
		s.Lead = fmt.Sprintf("Not converged at the end: %s.", stale(c))
	case r.lastStale == nil:
		s.Lead = "None at the end."
		return s
	default:
		moment, c = r.lastStale, r.lastStale.Clients
		s.Lead = fmt.Sprintf("None at the end. The last to converge in a storm, as they stood at %s UTC: %s.", clock(moment.Time), stale(c))
	}
	s.Table = &table{Columns: []column{
		{"Client", prose}, {"Cohort", prose}, {"Status", word}, {"Transport", word}, {"Version", prose}, {"Behind for", number}, {"Attempts", number}, {"Last error", prose},
	}}
	for _, client := range c.Worst {
		status, behind := cell{string(client.Status), warn}, text(client.Behind.String())
		if client.Status == view.Unknown {
			behind = unknown
		}
		if client.Status == view.Diverged || client.Transport == observe.Gone {
			status.Tone = bad
		}
		s.Table.add(text(client.ID), text(client.Cohort), status, text(string(client.Transport)), text(client.Version), behind, amount(client.Attempts, ""), text(client.LastError))
	}
	if len(c.Worst) < c.Total-c.Converged {
		s.Footnote = fmt.Sprintf("These are the %d furthest off. The client table of stormwatch replay has them all.", len(c.Worst))
	}
	return s
}
