package plain

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Summary writes the few lines that a run leaves in the scrollback, and a drill's verdict.
func Summary(w io.Writer, s *view.Snapshot) error {
	var b strings.Builder
	row := func(label, layout string, args ...any) {
		fmt.Fprintf(&b, "  %-9s %s\n", label, fmt.Sprintf(layout, args...))
	}
	fmt.Fprintf(&b, "%s: %s (%s)\n", cmp.Or(s.Target, "stormwatch"), strings.ToUpper(string(s.State)), s.Reason)
	if s.Simulated {
		row("SIMULATED", "%s", format.Simulated)
	}
	if s.Streams.Peak != nil {
		row("streams", "%s open, peak %s; %s, %s", count(s.Streams.Active, s.Streams.Partial), count(s.Streams.Peak, false),
			total(s.Accepted, "accepted"), total(s.Shed, "shed"))
	}
	if missing := missing(s); missing != "" {
		row("", "%s", missing)
	}
	if s.Streams.Route != "" {
		row("route", "%s", s.Streams.Route)
	}
	if flows := format.Flows(s); flows != "" && !s.AllClear {
		row("flows", "%s", flows)
	}
	if s.Storm != nil {
		row(fmt.Sprint("storm ", s.Storm.Number), "%s", storm(s))
	}
	if s.Deploy != nil {
		row("deploy", "%s, since %s", format.Deploy(s.Deploy), stamp(s.Deploy.Began, s.Time))
	}
	for i, g := range s.Groups {
		if worst := i == 0 || g.Label != s.Groups[i-1].Label; worst && !s.AllClear && format.Missing(g) > 0 {
			row("worst", "%s %s: %s open, %s", g.Label, format.GroupName(g), count(g.Active, false), g.Missing.String())
		}
	}
	if s.Clients.Total > 0 {
		row("clients", "%s", convergence(s.Clients))
	}
	if l := s.Clients.Logins; l != nil {
		row("logins", "%s, %s failed", model.Count(l.Total), model.Count(l.Failed))
	}
	for _, f := range s.Findings {
		row("finding", "%s: %s", f.Title(), f.Evidence)
		row("", "%s", f.Fix)
	}
	for _, f := range s.Undecided {
		row("undecided", "%s: %s", f.Title(), f.Evidence)
		row("", "%s", f.Fix)
	}
	for _, doubt := range s.Doubts {
		row("suspect", "%s", doubt)
	}
	for _, f := range s.Faults {
		row("fault", "%s, %s left", f.Action, f.Left)
	}
	for _, entry := range earlierWarnings(s) {
		row("earlier", "%s %s", stamp(entry.At, s.Time), entry.Text)
	}
	if s.Warning != "" {
		row("warning", "%s", s.Warning)
	}
	if s.Verdict != nil {
		verdict(&b, s.Verdict)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// earlierWarnings returns the last few warnings that no longer stand, such as a doubt that has expired.
func earlierWarnings(s *view.Snapshot) (entries []view.LogEntry) {
	const most = 3
	said := append([]string{s.Warning, s.Reason}, s.Doubts...)
	for _, entry := range slices.Backward(s.Log) {
		if entry.Kind == view.LogWarning && len(entries) < most && !slices.Contains(said, entry.Text) {
			entries, said = slices.Insert(entries, 0, entry), append(said, entry.Text)
		}
	}
	return entries
}

func total(f view.Flow, name string) string {
	if f.Total == nil {
		return name + " not exported"
	}
	return count(f.Total, f.Partial) + " " + name
}

func storm(s *view.Snapshot) string {
	text := s.Storm.Cause + "; began at " + format.Onset(stamp(s.Storm.Onset, s.Time), s.Storm)
	if s.Arrivals.PeakPerSecond != nil {
		text += ", arrivals peaked at " + model.PerSecond(*s.Arrivals.PeakPerSecond)
	}
	switch {
	case s.Storm.Recovered != nil:
		return text + ", recovered in " + s.Storm.Recovered.String()
	case s.Storm.Outlook != "":
		return text + ", not recovered; " + s.Storm.Outlook
	}
	return text + ", not recovered"
}

func convergence(c view.Clients) string {
	if c.Reference == nil || format.Compared(c.Tally) == 0 {
		return model.Count(c.Total) + ", with no version to compare"
	}
	verb := "hold"
	if c.Delivered {
		verb = "were delivered"
	}
	text := fmt.Sprintf("%s of %s (%s) %s version %s", model.Count(c.Converged), model.Count(format.Compared(c.Tally)), format.Converged(c.Tally), verb, c.Reference.Version)
	add := func(n int, state string) {
		if n > 0 {
			text += ", " + model.Count(n) + " " + state
		}
	}
	add(c.Behind, "behind")
	add(c.Diverged, "diverged")
	add(c.Unknown, "unknown")
	add(c.Unversioned, "unversioned")
	add(c.Pending, "pending")
	add(c.Gone, "gone")
	add(c.Left, "left")
	add(c.Retired, "retired")
	return text
}

func verdict(w io.Writer, v *observe.Verdict) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "\nCHECK\tLIMIT\tOUTCOME\tMEASURED\n")
	for _, c := range v.Checks {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", c.Name, c.Limit, c.Outcome, c.Measured)
	}
	fmt.Fprintf(table, "\nverdict: %s\n", strings.ToUpper(string(v.Outcome)))
	_ = table.Flush() // it writes to memory
}

// Stale lists clients that are not converged, out of so many in all.
func Stale(w io.Writer, clients []view.Client, of int) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, c := range clients {
		text := fmt.Sprintf("  %s\t%s\tversion %s", c.ID, c.Status, cmp.Or(c.Version, "none"))
		if c.Transport == observe.Gone || c.Pending > 0 {
			text += ", " + format.Transport(c)
		}
		if c.LastError != "" {
			text += ", " + c.LastError
		}
		fmt.Fprintln(table, text)
	}
	if more := of - len(clients); more > 0 {
		fmt.Fprintf(table, "  and %s more\n", model.Count(more))
	}
	return table.Flush()
}
