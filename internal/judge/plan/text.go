package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"stormwatch/model"
)

// Chart draws a series that lies evenly over a length of time. With dips, a column keeps its lowest value.
type Chart func(title string, values []float64, length time.Duration, dips bool) string

// Text is the answer for a person to read.
func (a *Answer) Text(chart Chart) string {
	var b strings.Builder
	q, today := &a.question, &a.Today
	fmt.Fprintf(&b, "SIMULATED  %s, with %s on %s\n\n", q.describeEvent(), model.CountOf(q.Clients, "client"), q.Profile.Name())
	fmt.Fprintf(&b, "floor     %s, to admit %s at %s\n", a.Floor, model.Count(int64(q.displaced())), model.PerSecond(q.capacity()))
	fmt.Fprintf(&b, "today     %s\n", today.describe())
	fmt.Fprintf(&b, "          %s, peak %s, %s stranded\n",
		model.CountOf(today.Attempts, "attempt"), model.PerSecond(float64(today.PeakArrivals)), model.Count(today.Stranded))
	fmt.Fprintf(&b, "headroom  %s\n", a.Headroom.describe())
	if a.Within != nil {
		fmt.Fprintf(&b, "within    %s\n", a.describeWithin())
	}
	fmt.Fprintf(&b, "\n%s\n%s", chart("open streams", today.streams, today.length, true), chart("attempts a second", today.arrivals, today.length, false))
	a.writeRemedies(&b, "Remedies that need no new client release", false)
	a.writeRemedies(&b, "Remedies that need a new client release", true)
	if len(a.NoHelp) > 0 {
		b.WriteString("\nTried, and no help\n")
	}
	for _, r := range a.NoHelp {
		fmt.Fprintf(&b, "     %-20s %s%s  (%s)\n", r.Name, r.brief(), a.scaledMark(r.Outcome), r.Set)
	}
	a.writeNotes(&b)
	return b.String()
}

func (q *Question) describeEvent() string {
	instances := model.CountOf(q.Instances, "instance")
	switch {
	case q.Event == ZoneLoss:
		return fmt.Sprintf("the loss of %d of %s", q.lost(), instances)
	case q.Event == Deploy:
		return fmt.Sprintf("a deploy of %s, each draining for %s", instances, q.Drain)
	case q.Down > 0:
		return fmt.Sprintf("a restart of %s, down for %s", instances, q.Down)
	}
	return "a restart of " + instances
}

func (o *Outcome) describe() string {
	switch {
	case o.Recovers:
		return "recovers in " + o.Recover.String()
	case o.Unfinished:
		return fmt.Sprintf("NOT RECOVERED after %s, where the run ends: %s are still away", toSeconds(o.length), model.Count(o.Retrying+o.Stranded))
	case o.Retrying == 0:
		return "DOES NOT RECOVER: " + model.CountOf(o.Stranded, "client") + " give up"
	}
	return fmt.Sprintf("DOES NOT RECOVER: %s still retrying after %s", model.CountOf(o.Retrying, "client"), toSeconds(o.length))
}

func (o *Outcome) brief() string {
	if o.Unfinished {
		return ">" + toSeconds(o.length).String()
	}
	if !o.Recovers {
		return "never"
	}
	return o.Recover.String()
}

func (h Headroom) describe() string {
	switch {
	case h.TriedUpTo == 0:
		return "unknown"
	case h.RecoversUpTo == nil:
		return "it still recovers with " + model.CountOf(h.TriedUpTo, "client") + ", the most that were tried"
	case *h.Spare < 0:
		return fmt.Sprintf("none: it recovers with up to about %s, which is %s fewer", model.CountOf(*h.RecoversUpTo, "client"), model.Count(-*h.Spare))
	}
	return fmt.Sprintf("about %s more: it no longer recovers past %s", model.CountOf(*h.Spare, "client"), model.Count(*h.RecoversUpTo))
}

func (a *Answer) describeWithin() string {
	switch w := a.Within; {
	case w.Met:
		return w.Limit.String() + ": met today, with no change"
	case w.LeastChange == nil:
		return w.Limit.String() + ": NOT MET, nor by any remedy that was tried"
	default:
		return fmt.Sprintf("%s: NOT MET. The least change that meets it is row %d, in %s:\n          %s", w.Limit, w.LeastChange.Row, w.LeastChange.Recover, w.LeastChange.Set)
	}
}

func (a *Answer) scaledMark(o Outcome) string {
	if o.Rough {
		return "~"
	}
	if o.SimulatedClients < a.question.Clients {
		return "*"
	}
	return ""
}

func (a *Answer) writeRemedies(b *strings.Builder, title string, ofClients bool) {
	const row = "%3s  %-20s %8s %12s %10s\n"
	fmt.Fprintf(b, "\n%s\n", title)
	rows := slices.DeleteFunc(slices.Clone(a.Remedies), func(r Remedy) bool { return r.NeedsClientRelease != ofClients })
	if len(rows) == 0 {
		b.WriteString("     none helps\n")
		return
	}
	fmt.Fprintf(b, row, "ROW", "CHANGE", "RECOVERS", "ATTEMPTS", "PEAK")
	for _, r := range rows {
		fmt.Fprintf(b, row, strconv.Itoa(r.Row), r.Name, r.brief()+a.scaledMark(r.Outcome), model.Count(r.Attempts), model.PerSecond(float64(r.PeakArrivals)))
		note := ""
		if r.Set[0].Key == "drain" && a.question.Event == Restart {
			note = "  # and one instance at a time"
		}
		fmt.Fprintf(b, "       {%s}%s\n", r.Set, note)
	}
}

func (a *Answer) writeNotes(b *strings.Builder) {
	b.WriteString("\n")
	if mark := a.scaledMark(a.Today); mark != "" {
		fmt.Fprintf(b, "Today's figures are scaled up from a run of %s (%s).\n", model.CountOf(a.Today.SimulatedClients, "client"), mark)
	}
	rows := slices.Concat(a.Remedies, a.NoHelp, []Remedy{{Outcome: a.Today}})
	for _, note := range []string{
		"* is scaled up from a run with fewer clients, and less capacity to match.",
		"~ is scaled up from so small a run that it is rough: check it with its drill.",
	} {
		if slices.ContainsFunc(rows, func(r Remedy) bool { return a.scaledMark(r.Outcome) == note[:1] }) {
			fmt.Fprintln(b, note)
		}
	}
	if max(a.Headroom.TriedUpTo, a.question.Clients) > searchClients {
		b.WriteString("The headroom and each remedy's values were searched for on scaled-down runs.\n")
	}
	b.WriteString("--print ROW gives the drill file of a row, and --print today that of today.\n\nThe model leaves out\n")
	for _, what := range a.LeavesOut {
		fmt.Fprintf(b, "  - %s\n", what)
	}
}
