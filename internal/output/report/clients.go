package report

import (
	"cmp"
	"fmt"
	"slices"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func (r *Run) cohorts() section {
	c := r.last.Clients
	if c.Total == 0 && c.Logged > 0 {
		return loggedCohorts(c)
	}
	if c.Total == 0 {
		return section{}
	}
	t := &table{Columns: []column{{"Cohort", prose}}}
	for _, name := range []string{"Clients", "Converged", "Behind", "Diverged", "Unknown", "Streaming", "Polling", "Waiting", "Gone"} {
		t.Columns = append(t.Columns, column{name, number})
	}
	row := func(name string, n view.Tally) {
		t.add(text(name), amount(n.Total+n.Logged, ""), text(format.Converged(n)), amount(n.Behind, warn), amount(n.Diverged, bad), amount(n.Unknown, warn),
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
	slices.SortStableFunc(cohorts, func(a, b view.Cohort) int { return cmp.Compare(format.Stale(b.Tally), format.Stale(a.Tally)) })
	for _, cohort := range cohorts[:min(len(cohorts), maxRows)] {
		row(cmp.Or(cohort.Name, "(no name)"), cohort.Tally)
	}
	if len(cohorts) > 1 {
		row("all", c.Tally)
	}
	if c.Left > 0 {
		s.Lead += fmt.Sprintf(" Not counted: %s that left of their own accord.", model.CountOf(c.Left, "client"))
	}
	s.Footnote = leftOut(len(cohorts), "cohort")
	return s
}

// loggedCohorts lists the clients of an access log, which cannot say where they are now or what they hold.
func loggedCohorts(c view.Clients) section {
	t := &table{Columns: []column{{"Cohort", prose}, {"Clients", number}}}
	cohorts := slices.Clone(c.Cohorts)
	slices.SortStableFunc(cohorts, func(a, b view.Cohort) int { return cmp.Compare(b.Logged, a.Logged) })
	for _, cohort := range cohorts[:min(len(cohorts), maxRows)] {
		t.add(text(cmp.Or(cohort.Name, "(no name)")), amount(cohort.Logged, ""))
	}
	return section{Title: "Cohorts", Lead: fmt.Sprintf("The access log names %s. It does not show what they hold.", model.CountOf(c.Logged, "client")), Table: t}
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
		return fmt.Sprintf("%s of %s", model.Count(format.Stale(c.Tally)), model.CountOf(format.Compared(c.Tally), "client"))
	}
	switch {
	case format.Compared(c.Tally) == 0 || (c.Reference == nil && len(c.Worst) == 0):
		return section{}
	case len(c.Worst) > 0:
		s.Lead = fmt.Sprintf("Not converged at the end: %s.", stale(c))
	case r.lastStale == nil:
		s.Lead = "None at the end."
		return s
	default:
		moment, c = r.lastStale, r.lastStale.Clients
		s.Lead = fmt.Sprintf("None at the end. The last to converge in a storm, as they stood at %s: %s.", r.zoned(moment.Time), stale(c))
	}
	s.Table = &table{Columns: []column{
		{"Client", prose}, {"Cohort", prose}, {"Status", word}, {"Transport", word}, {"Version", prose}, {"Behind for", number}, {"Attempts", number}, {"Last error", prose},
	}}
	for _, client := range c.Worst {
		status, behind := cell{string(client.Status), warn}, text(client.Behind.String())
		if client.Status == view.Unknown || client.Status == view.Unversioned {
			behind = unknown
		}
		if client.Status == view.Diverged || client.Transport == observe.Gone {
			status.Tone = bad
		}
		s.Table.add(text(client.ID), text(client.Cohort), status, text(format.Transport(client)), text(client.Version), behind, amount(client.Attempts, ""), text(client.LastError))
	}
	if len(c.Worst) < format.Stale(c.Tally) {
		s.Footnote = fmt.Sprintf("These are the %d furthest off. The client table of stormwatch replay has them all.", len(c.Worst))
	}
	return s
}
