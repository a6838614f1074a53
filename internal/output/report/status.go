package report

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	statusWindow = 15 * time.Minute
	statusEvents = 20
)

// Status is one snapshot written up, for a page that keeps itself up to date.
type Status struct {
	// Title begins with the state.
	Title   string
	Style   template.CSS
	Content template.HTML
}

// NewStatus writes a snapshot up.
func NewStatus(s *view.Snapshot) (Status, error) {
	p := composeStatus(s)
	var content strings.Builder
	if err := htmlTemplates().ExecuteTemplate(&content, "content.html", p); err != nil {
		return Status{}, err
	}
	style, err := templates.ReadFile("page.css")
	return Status{p.Outcome.Text + " · " + p.Title, template.CSS(style), template.HTML(content.String())}, err
}

func composeStatus(s *view.Snapshot) page {
	p := page{Kind: "· read-only", Title: cmp.Or(s.Target, "watch"), Zone: s.Zone(), Simulated: s.Simulated, Outcome: stateCell(s), Reason: s.Reason}
	if s.Time.Unix() > 0 {
		p.Subtitle = "As of " + s.Time.UTC().Format(time.DateTime) + " " + s.Zone()
	}
	if s.Streams.Route != "" {
		p.Subtitle += " · route " + s.Streams.Route
	}
	now := &Run{last: s, began: s.Time}
	p.Cautions = now.cautions()

	findings := section{Title: "Findings"}
	for _, f := range s.Findings {
		findings.Findings = append(findings.Findings, finding{Finding: f})
	}
	for _, f := range s.Undecided {
		findings.Findings = append(findings.Findings, finding{f, cell{"undecided", faint}})
	}
	p.Sections = applicable([]section{
		findings, present(s), breakdown("The worst first.", s.Groups), latestEvents(s), now.sourceSection("State"),
	})
	return p
}

func stateCell(s *view.Snapshot) cell {
	state := cell{strings.ToUpper(strings.ReplaceAll(string(s.State), "-", " ")), warn}
	switch {
	case s.AllClear:
		state.Tone = good
	case s.State == view.StateSteady:
		state.Text += ", NOT ALL CLEAR"
	case s.State == view.StateStorm, s.State == view.StateStuck:
		state.Tone = bad
	}
	return state
}

func present(s *view.Snapshot) section {
	if len(s.History) == 0 {
		return section{}
	}
	now := section{Title: "Now", Lead: underWay(s)}
	add := func(m measure, o view.Origin) {
		if m.known && o.Partial {
			m = m.atLeast()
		}
		now.Figures = append(now.Figures, figure{m.name, m.cell()})
	}
	add(counted("Streams", s.Streams.Active), s.Streams.Origin)
	add(counted("Expected", s.Streams.Expected), view.Origin{})
	add(ranged("Missing", s.Streams.Missing), view.Origin{})
	add(counted("Pending", s.Streams.Pending), s.Streams.Origin)
	arrivals := format.Arrivals(s, s.Attempts)
	add(rated("Arrivals", arrivals.PerSecond), arrivals.Origin)
	add(rated("Accepted", s.Accepted.PerSecond), s.Accepted.Origin)
	add(rated("Shed", s.Shed.PerSecond), s.Shed.Origin)
	add(rated("Abandoned", s.Abandoned.PerSecond), s.Abandoned.Origin)
	add(rated("Ended", s.Ended.PerSecond), s.Ended.Origin)
	if c := s.Clients; format.Compared(c.Tally) > c.Unknown {
		now.Figures = append(now.Figures, figure{"Clients converged", text(format.Converged(c.Tally))})
	}

	span := statusWindow
	if storm := s.Storm; storm != nil && storm.Recovered == nil {
		span = max(span, s.Time.Sub(storm.Onset)*11/10)
	}
	span = max(time.Second, min(span, s.Time.Sub(s.History[0].From)))
	now.Charts = clockCharts(s.History, window{origin: s.Time.Add(-span), to: span, clock: true}, s.Log, s.Beside)
	return now
}

// underWay describes the latest storm, and any deploy or fault.
func underWay(s *view.Snapshot) string {
	var said []string
	if storm := s.Storm; storm != nil {
		said = append(said, fmt.Sprintf("Storm %d began at %s %s: %s.", storm.Number, format.Onset(storm.Onset.UTC().Format(dateAndClock), storm), s.Zone(), storm.Cause))
		if storm.Recovered != nil {
			said = append(said, "It recovered in "+storm.Recovered.String()+".")
		} else if storm.Outlook != "" {
			said = append(said, "Outlook: "+storm.Outlook+".")
		}
	}
	if d := s.Deploy; d != nil {
		said = append(said, fmt.Sprintf("A deploy has run for %s: %s.", observe.ToMillis(s.Time.Sub(d.Began)), format.Deploy(d)))
	}
	for _, f := range s.Faults {
		said = append(said, fmt.Sprintf("A fault is in force: %s, %s left.", f.Action, f.Left))
	}
	return strings.Join(said, " ")
}

func latestEvents(s *view.Snapshot) section {
	if len(s.Log) == 0 {
		return section{}
	}
	log := slices.Clone(s.Log[max(0, len(s.Log)-statusEvents):])
	slices.Reverse(log)
	t := eventTable(log, s.Zone(), func(at time.Time) string { return at.UTC().Format(dateAndClock) })
	if !s.AllClear { // an earlier recovery must not be the green thing on the page
		for _, row := range t.Rows {
			if row[1].Tone == good {
				row[1].Tone = ""
			}
		}
	}
	return section{Title: "Latest events", Table: t}
}
