package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// page is a report in no format yet, so that HTML and Markdown cannot say different things. Its text is
// plain: each format escapes it.
type page struct {
	// Kind stands above the title.
	Kind, Title, Subtitle string
	Simulated             bool
	// Zone is that of its times.
	Zone string
	// Outcome is the verdict or the last state in a word or two, and Reason what lies behind it.
	Outcome cell
	Reason  string
	// Story has the paragraphs that follow the reason.
	Story []string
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

// measured leaves out the figures, columns and charts that have no value.
func (s section) measured() section {
	s.Figures = slices.DeleteFunc(s.Figures, func(f figure) bool { return f.Text == notMeasured })
	s.Charts = slices.DeleteFunc(s.Charts, func(c chart) bool { return len(c.Traces) == 0 && c.Note == "" })
	if t := s.Table; t != nil {
		for i := range slices.Backward(t.Columns) {
			if !slices.ContainsFunc(t.Rows, func(row []cell) bool { return row[i].hasValue() }) {
				t.dropColumn(i)
			}
		}
		if len(t.Rows) == 0 {
			s.Table = nil
		}
	}
	return s
}

// applicable leaves out the sections, and the parts of them, that have nothing to say.
func applicable(sections []section) (kept []section) {
	for _, s := range sections {
		if s = s.measured(); s.Title != "" && (s.Lead != "" || s.Table != nil || len(s.Findings)+len(s.Figures)+len(s.Charts) > 0) {
			kept = append(kept, s)
		}
	}
	return kept
}

type finding struct {
	view.Finding
	// Status is empty for a finding that simply stands.
	Status cell
}

// Whose names the clients that the finding is about, if it is about one cohort.
func (f finding) Whose() string {
	if f.Cohort == "unknown" {
		return "clients with no User-Agent"
	}
	return f.Cohort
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

func (c cell) hasValue() bool { return c.Text != "" && c.Text != notMeasured && c != unknown }

func (t *table) add(cells ...cell) { t.Rows = append(t.Rows, cells) }

func (t *table) dropColumn(i int) {
	t.Columns = slices.Delete(t.Columns, i, i+1)
	for r, row := range t.Rows {
		t.Rows[r] = slices.Delete(row, i, i+1)
	}
}

// compose lays out the report of a run, compared with a baseline if there is one.
func compose(run, baseline *Run) page {
	run = run.measured()
	p := page{Kind: "report", Title: run.name, Subtitle: run.span(), Zone: run.last.Zone(), Simulated: run.last.Simulated, Cautions: run.cautions()}
	var sections []section
	if baseline == nil {
		story := run.story()
		p.Outcome, p.Reason, p.Story = run.outcome(), story[0], story[1:]
		sections = slices.Concat([]section{run.checks(), run.findingsSection()}, run.stormSections())
	} else {
		sections = compare(&p, run, baseline.measured())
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
	p.Sections = applicable(sections)
	return p
}

// span says what was watched, and when.
func (r *Run) span() string {
	if r.Empty() {
		return "nothing was observed"
	}
	span := fmt.Sprintf("%s %s, for %s", r.began.UTC().Format(time.DateTime), r.last.Zone(), length(r.last.Time.Sub(r.began)))
	if r.route != "" {
		span = "route " + r.route + " · " + span
	}
	if r.last.Target != "" && r.last.Target != r.name {
		span = r.last.Target + " · " + span
	}
	return span
}

func (r *Run) outcome() cell {
	s := r.last
	state := strings.ToUpper(string(s.State))
	if missing := s.Streams.Missing; s.State == view.StateSteady && !s.AllClear && missing != nil && missing.High > s.Streams.Margin {
		state += ", NOT ALL CLEAR"
	}
	switch {
	case s.Verdict != nil:
		return result(s.Verdict.Outcome)
	case s.Drill != nil:
		return cell{"NO VERDICT", warn}
	case s.State == view.StateNoData:
		return cell{"NO DATA", warn}
	case r.cut || r.silentEnd > 0:
		return cell{"LAST SEEN " + strings.Replace(state, "STORM", "IN A STORM", 1), warn}
	case s.State == view.StateStorm:
		return cell{"ENDED IN A STORM", bad}
	case s.State == view.StateStuck:
		return cell{"ENDED STUCK", bad}
	case s.AllClear && len(s.Findings)+len(s.Doubts) == 0:
		return cell{"ENDED STEADY", good}
	}
	return cell{"ENDED " + state, warn}
}

func result(outcome observe.Result) cell {
	return cell{strings.ToUpper(string(outcome)), cmp.Or(map[observe.Result]tone{observe.Pass: good, observe.Fail: bad}[outcome], warn)}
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
	add(r.silentEnd > 0, "The data ends at %s, and so does this report. Nothing was measured in the %s after that.", r.zoned(s.Time), length(r.silentEnd))
	add(r.cut, "The recording was cut short at %s. What happened after that is not known.", r.zoned(s.Time))
	add(s.Warning != "", "Warning: %s.", s.Warning)
	for _, doubt := range s.Doubts {
		add(true, "Suspect reading: %s.", doubt)
	}
	for _, doubt := range r.doubts {
		add(!slices.Contains(s.Doubts, doubt.text), "Suspect reading between %s and %s: %s.", r.clock(doubt.from), r.zoned(doubt.to), doubt.text)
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

func (r *Run) zoned(t time.Time) string { return r.clock(t) + " " + r.last.Zone() }

const day = 24 * time.Hour

func length(d time.Duration) string {
	if d >= 2*day {
		return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
	}
	return observe.ToMillis(d).String()
}
