package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// page is a report in no format yet, so that HTML and Markdown cannot say different things. Its text is
// plain: each format escapes it.
type page struct {
	// Kind stands above the title.
	Kind, Title, Subtitle string
	Simulated             bool
	// Outcome is the verdict or the last state in a word or two, and Reason what lies behind it.
	Outcome cell
	Reason  string
	// Cautions say what the figures leave out.
	Cautions []string
	Sections []section
}

// section shows whichever of its parts are set, in this order.
type section struct {
	Title, Lead string
	Findings    []finding
	Figures     []figure
	Table       *table
	Charts      []chart
	Footnote    string
}

// Measured returns the section without the figures and charts that have no value, for a format that would
// give each of them much room. Its footnote names them.
func (s section) Measured() section {
	var names []string
	missing := func(name string, is bool) bool {
		if is {
			names = append(names, strings.ToLower(name))
		}
		return is
	}
	s.Figures = slices.DeleteFunc(slices.Clone(s.Figures), func(f figure) bool { return missing(f.Name, f.Text == notMeasured) })
	s.Charts = slices.DeleteFunc(slices.Clone(s.Charts), func(c chart) bool { return missing(c.Title, len(c.Traces) == 0 && c.Note == "") })
	if len(names) > 0 {
		s.Footnote = strings.TrimSpace(s.Footnote + " Not measured: " + strings.Join(names, ", ") + ".")
	}
	return s
}

type finding struct {
	view.Finding
	// Status is empty for a finding that simply stands.
	Status cell
}

type figure struct {
	Name string
	cell
}

type table struct {
	Columns []column
	Rows    [][]cell
}

type column struct {
	Name string
	Kind columnKind
}

// columnKind is how a column is laid out, and its class in HTML.
type columnKind string

const (
	word   columnKind = "word"
	prose  columnKind = "prose"
	number columnKind = "number"
)

type cell struct {
	Text string
	Tone tone
}

// tone colours text that already says the same in words. It is its class in HTML.
type tone string

const (
	good  tone = "good"
	bad   tone = "bad"
	warn  tone = "warn"
	faint tone = "faint"
)

func text(s string) cell { return cell{Text: s} }

func (t *table) add(cells ...cell) { t.Rows = append(t.Rows, cells) }

// compose lays out the report of a run, compared with a baseline if there is one.
func compose(run, baseline *Run) page {
	p := page{Kind: "report", Title: run.name, Subtitle: run.span(), Simulated: run.last.Simulated, Cautions: run.cautions()}
	p.Outcome, p.Reason = run.outcome()
	var sections []section
	if baseline == nil {
		sections = slices.Concat([]section{run.checks(), run.findingsSection()}, run.stormSections())
	} else {
		sections = compare(&p, run, baseline)
	}
	details := []section{
		run.wholeRun(baseline != nil), breakdown("At the end.", run.last.Groups), run.timeline(),
		run.steps(), run.cohorts(), run.staleClients(), run.instances(), run.sourceSection("At the end"), run.settings(),
	}
	for _, s := range details {
		if baseline != nil && s.Title != "" {
			s.Title += " (after)"
		}
		sections = append(sections, s)
	}
	p.Sections = slices.DeleteFunc(sections, func(s section) bool { return s.Title == "" })
	return p
}

// span says what was watched, and when.
func (r *Run) span() string {
	if r.Empty() {
		return "nothing was observed"
	}
	span := fmt.Sprintf("%s UTC, for %s", r.began.UTC().Format(time.DateTime), length(r.last.Time.Sub(r.began)))
	if r.route != "" {
		span = "route " + r.route + " · " + span
	}
	if r.last.Target != "" && r.last.Target != r.name {
		span = r.last.Target + " · " + span
	}
	return span
}

func (r *Run) outcome() (outcome cell, reason string) {
	s := r.last
	state := fmt.Sprintf("%s: %s.", s.State, s.Reason)
	switch {
	case s.Verdict != nil:
		return result(s.Verdict.Outcome), tallyChecks(s.Verdict.Checks) + " The run ended " + state
	case s.Drill != nil:
		return cell{"NO VERDICT", warn}, "The drill did not finish. It was last seen " + state
	}
	outcome = cell{"ENDED " + strings.ToUpper(string(s.State)), warn}
	switch {
	case s.State == view.StateNoData:
		outcome.Text = "NO DATA"
	case r.cut:
		outcome.Text = "LAST SEEN " + strings.ToUpper(string(s.State))
	case s.State == view.StateStorm:
		outcome = cell{"ENDED IN A STORM", bad}
	case s.State == view.StateStuck:
		outcome.Tone = bad
	case s.AllClear && len(s.Findings)+len(s.Doubts) == 0:
		outcome.Tone = good
	}
	storms := "No storm"
	if s.Storm != nil {
		storms = model.CountOf(s.Storm.Number, "storm")
	}
	return outcome, fmt.Sprintf("%s in this run. At the end: %s.", storms, s.Reason)
}

func result(outcome observe.Result) cell {
	return cell{strings.ToUpper(string(outcome)), cmp.Or(map[observe.Result]tone{observe.Pass: good, observe.Fail: bad}[outcome], warn)}
}

func tallyChecks(checks []observe.Check) string {
	passed := 0
	for _, c := range checks {
		if c.Outcome == observe.Pass {
			passed++
		}
	}
	return fmt.Sprintf("%d of %s passed.", passed, model.CountOf(len(checks), "check"))
}

func (r *Run) cautions() []string {
	s := r.last
	var list []string
	add := func(applies bool, layout string, args ...any) {
		if applies {
			list = append(list, fmt.Sprintf(layout, args...))
		}
	}
	add(s.Simulated, "%s", format.Simulated)
	add(r.cut, "The recording was cut short at %s UTC. What happened after that is not known.", r.clock(s.Time))
	add(s.Warning != "", "Warning: %s.", s.Warning)
	for _, doubt := range s.Doubts {
		add(true, "In doubt: %s.", doubt)
	}
	for _, doubt := range r.doubts {
		add(!slices.Contains(s.Doubts, doubt.text), "In doubt between %s and %s UTC: %s.", r.clock(doubt.from), r.clock(doubt.to), doubt.text)
	}
	add(r.unmeasured >= time.Minute, "There was no data for %s of this run. A storm in that time would not be seen.", length(r.unmeasured))
	add(r.restarted, "A server restarted. What it counted between its last reading and the restart is missing from the totals.")
	add(s.Streams.Partial || s.Shed.Partial || s.Accepted.Partial, "Some instances did not answer the last reading, so the last figures are lower bounds.")
	add(s.Clients.Delivered, "A tap sees which version was delivered to a client, not whether the client applied it.")
	add(s.Clients.Ambiguous != "", "A tap's clients are left out: %s.", s.Clients.Ambiguous)
	return list
}

func clock(t time.Time) string { return t.UTC().Format(time.TimeOnly) }

const dateAndClock = "Jan 2 " + time.TimeOnly

// clock gives the date too, in a run that has more than one.
func (r *Run) clock(t time.Time) string {
	if r.began.UTC().Format(time.DateOnly) != r.last.Time.UTC().Format(time.DateOnly) {
		return t.UTC().Format(dateAndClock)
	}
	return clock(t)
}

const day = 24 * time.Hour

func length(d time.Duration) string {
	if d >= 2*day {
		return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
	}
	return observe.ToMillis(d).String()
}
