package plan

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model"
)

// Series is values that lie evenly over a length of time.
type Series struct {
	Title string
	// Over, unless nil, is drawn over Values.
	Values, Over []float64
	Length       time.Duration
	// Dips says that a column should keep its lowest value.
	Dips bool
}

// Chart draws a series.
type Chart func(Series) string

// Text is the answer for a person to read.
func (a *Answer) Text(chart Chart) string {
	var b strings.Builder
	q, today := &a.question, &a.Today
	if a.Replay == nil {
		writeList(&b, "SIMULATED", []string{q.describeEvent() + ", with " + q.describeClients()})
		b.WriteString("\n")
		writeList(&b, "today", []string{today.describe(), today.describeCost()})
	} else if a.writeReplay(&b, chart); !a.Replay.Matches {
		return b.String()
	}
	if !q.unlimited() {
		writeList(&b, "floor", []string{fmt.Sprintf("%s, to accept %s at %s", a.Floor, model.Count(int64(q.displaced())), model.PerSecond(q.capacity()))})
		writeList(&b, "headroom", []string{a.Headroom.describe()})
	}
	if a.Within != nil {
		writeList(&b, "within", a.describeWithin())
	}
	if a.Replay == nil {
		a.writeNotLearned(&b)
		a.writeProxyWarning(&b)
		fmt.Fprintf(&b, "\n%s\n%s", chart(Series{Title: "open streams", Values: today.streams, Length: today.length, Dips: true}),
			chart(Series{Title: "attempts a second", Values: today.arrivals, Length: today.length}))
	}
	onTop := ""
	if a.WhatIf != nil {
		onTop = ", on top of your change"
	}
	a.writeRemedies(&b, "Remedies that need no new client release"+onTop, false)
	a.writeRemedies(&b, "Remedies that need a new client release"+onTop, true)
	if len(a.NoHelp) > 0 {
		b.WriteString("\nTried, and not enough\n")
	}
	for _, r := range a.NoHelp {
		fmt.Fprintf(&b, "     %-20s %s%s\n", r.Name, r.inShort(), a.scaledMark(r.Outcome))
		writeSettings(&b, r.Set, "")
	}
	a.writeNotes(&b)
	return b.String()
}

const (
	textWidth   = 80
	labelIndent = 11
)

// wrap writes a text after a prefix, and goes on in lines with an indent.
func wrap(b *strings.Builder, prefix string, indent int, text string) {
	line := prefix
	for i, word := range strings.Fields(model.Plain(text)) {
		switch {
		case i == 0:
			line += word
		case len(line)+1+len(word) > textWidth:
			b.WriteString(line + "\n")
			line = strings.Repeat(" ", indent) + word
		default:
			line += " " + word
		}
	}
	b.WriteString(line + "\n")
}

// writeList writes items beside a label.
func writeList(b *strings.Builder, label string, items []string) {
	for _, item := range items {
		wrap(b, fmt.Sprintf("%-*s", labelIndent, label), labelIndent+2, item)
		label = ""
	}
}

func writeSettings(b *strings.Builder, set Settings, note string) {
	const indent = 7
	wrap(b, strings.Repeat(" ", indent), indent+1, "{"+set.String()+"}"+note)
}

func (a *Answer) writeNotLearned(b *strings.Builder) {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(a.NotLearned)) {
		items = append(items, fmt.Sprintf("%s: the audit never learned %s. Defaults stand in for them; --set gives your own.", name, strings.Join(a.NotLearned[name], ", ")))
	}
	writeList(b, "unknown", items)
}

// writeProxyWarning is for clients whose fate lies with an answer that the question left at its default.
func (a *Answer) writeProxyWarning(b *strings.Builder) {
	q := &a.question
	stopsAt502 := func(p *policy.Profile) bool { return !p.RetryOn.Has(http.StatusBadGateway) }
	if allGoDown := q.Event == Restart || q.Instances == 1; allGoDown && q.WhileDown == policy.DownRefuses && q.anyProfile(stopsAt502) {
		writeList(b, "assumed", []string{"no proxy answers while the instances are down. A proxy's 502 would make these clients give up, " +
			"whatever the server does. Behind one, add --while-down 502 and --down."})
	}
}

func (q *Question) describeClients() string {
	if len(q.Cohorts) == 1 {
		return model.CountOf(q.Clients, "client") + " on " + q.Cohorts[0].Profile.Name()
	}
	var parts []string
	for i, size := range q.sizes() {
		c := &q.Cohorts[i]
		if parts = append(parts, model.Count(size)+" on "+c.Profile.Name()); c.Name != c.Profile.Name() {
			parts[i] += " (" + c.Name + ")"
		}
	}
	return model.CountOf(q.Clients, "client") + ": " + strings.Join(parts, ", ")
}

func (o *Outcome) describeCost() string {
	return fmt.Sprintf("%s, peak %s, %s stranded", model.CountOf(o.Attempts, "attempt"), model.PerSecond(float64(o.PeakArrivals)), model.Count(o.Stranded))
}

func (o *Outcome) inShort() string {
	switch {
	case o.Recovers:
		return "recovers in " + o.brief()
	case o.Unfinished:
		return "not recovered after " + toSeconds(o.length).String()
	case o.Settled == nil:
		return "never recovers"
	}
	return o.describeStranding()
}

func (o *Outcome) describeStranding() string {
	text := model.CountOf(o.Stranded, "client") + " give up"
	if o.Stranded == 1 {
		text = "1 client gives up"
	}
	if *o.Settled > 0 {
		text += ", and the others are back in " + o.Settled.String()
	}
	return text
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
		return "DOES NOT RECOVER: " + o.describeStranding()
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
	case *h.RecoversUpTo < 10 && *h.Spare < 0:
		return "none: it does not recover even with 10 clients"
	case *h.Spare < 0:
		return fmt.Sprintf("none: it recovers with up to about %s, which is %s fewer", model.CountOf(*h.RecoversUpTo, "client"), model.Count(-*h.Spare))
	}
	return fmt.Sprintf("about %s more: it no longer recovers past %s", model.CountOf(*h.Spare, "client"), model.Count(*h.RecoversUpTo))
}

func (a *Answer) describeWithin() []string {
	switch w := a.Within; {
	case len(w.DependsOn) > 0:
		return []string{fmt.Sprintf("%s: CANNOT TELL. It is met only if the defaults are right for %s.", w.Limit, strings.Join(w.DependsOn, ", "))}
	case w.Met && a.WhatIf != nil:
		return []string{w.Limit.String() + ": met with your change"}
	case w.Met:
		return []string{w.Limit.String() + ": met today, with no change"}
	case w.LeastChange == nil:
		return []string{w.Limit.String() + ": NOT MET, nor by any remedy that was tried"}
	default:
		least := w.LeastChange
		return []string{fmt.Sprintf("%s: NOT MET. The least change that meets it is row %d, in %s:", w.Limit, least.Row, least.Recover), least.Set.String()}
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
			note = " # for a planned restart, one instance at a time"
		}
		writeSettings(b, r.Set, note)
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
	if a.question.hasVisitors() {
		b.WriteString("As visitors come and go, each time is that until 95% are back.\n")
	}
	b.WriteString("--print ROW gives the drill file of a row, and --print today that of today.\n\nThe model leaves out\n")
	for _, what := range a.LeavesOut {
		wrap(b, "  - ", len("  - "), what)
	}
}
