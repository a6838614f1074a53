package report

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

var monday = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

// week is seven days of metrics with no clients in them. On the third day, a tenant is refused for ten minutes;
// on the fifth, nothing is measured for three hours.
func week() *Run {
	run, onset := NewRun("last week"), monday.Add(2*day)
	var history, load view.History
	var log []view.LogEntry
	var storm *view.Storm
	for at := monday; !at.After(monday.Add(7 * day)); at = at.Add(time.Minute) {
		expected := int64(1000 + 400*math.Sin(2*math.Pi*at.Sub(monday).Hours()/24))
		s := &view.Snapshot{Time: at, Target: "prom", State: view.StateSteady, AllClear: true, Reason: "all is well"}
		out, db := int64(0), -0.25
		switch since := at.Sub(onset); {
		case since == 0:
			storm = &view.Storm{Number: 1, Onset: onset, Cause: "push-1 restarted", Baseline: &expected}
			log = append(log, view.LogEntry{At: at, Kind: view.LogStorm, Text: "storm 1: push-1 restarted"})
		case since > 0 && since < 10*time.Minute:
			out, db = 70-int64(since.Minutes()), 0.75
			s.State, s.AllClear = view.StateStuck, false
			s.Attempts.PerSecond, s.Abandoned.PerSecond = new(float64(2*out)), new(float64(out))
			s.Findings = []view.Finding{{ID: "retry-overload", Evidence: fmt.Sprint(out, " are refused."), Fix: "Refuse early."}}
		case since == 10*time.Minute:
			storm = new(*storm)
			storm.Recovered = new(observe.ToMillis(since))
		case since == day:
			s.Doubts = []string{"a counter went back"}
			log = append(log, view.LogEntry{At: at, Kind: view.LogDeploy, Text: "3 instances replaced"})
		case since >= 2*day && since < 2*day+3*time.Hour:
			s.State, s.AllClear = view.StateNoData, false
		}
		p, q := view.EmptyPoint(at.Add(-time.Minute), at), view.EmptyPoint(at.Add(-time.Minute), at)
		if s.State != view.StateNoData {
			p.ActiveLow, p.ActiveHigh, p.Expected, q.ActiveLow, q.ActiveHigh = float64(expected-out), float64(expected-out), float64(expected), db, db
		}
		history, load = append(history, p), append(load, q)
		s.Streams = view.Streams{Active: new(expected - out), Expected: &expected, Route: "be_events"}
		s.Groups = []view.Group{{Label: "tenant", Value: "acme", Active: new(80 - out), Expected: new(int64(80)), Missing: exactly(int(out))}}
		s.History, s.Log, s.Storm, s.Beside = history, log, storm, []view.Beside{{Name: "db ```", History: load}}
		run.Add(s)
	}
	return run
}

func TestAWeekWithNoClients(t *testing.T) {
	run := week()
	text := render(t, Markdown, run, nil)
	contains(t, text,
		"route be_events", "for 7d00h", "There was no data for 3h00m", "Began at Jan 7 09:00:00 UTC: push-1 restarted.",
		"At its busiest, 09:01:00: arrivals 138/s, abandoned 69/s.", "| tenant | acme | 11 | 80 | 69 |", "| Time in storms | 10m00s |",
		"(first seen Jan 7 09:01:00, last seen Jan 7 09:09:00)", "69 are refused.", "Fix: Refuse early.", "| deploy | 3 instances replaced |", "-0.25 to 0.75",
		"Suspect reading between Jan 8 09:00:00 and Jan 8 09:00:00 UTC: a counter went back.")
	if fences := strings.Count(text, "```"); fences != 4 {
		t.Errorf("%d fences around the charts of the storm and of the week", fences)
	}
	page := render(t, HTML, run, nil)
	contains(t, page, ">Jan 8</text>", `class="trace expected`, `class="trace beside`, ">deploy</text>", ">-0.2</text>")
	if marks := strings.Count(page, ">storm 1</text>"); marks != 4 {
		t.Errorf("the storm is marked %d times, on the streams and the query, each for the storm and the week", marks)
	}
}

func TestEveryReportSaysWhenItIsSimulated(t *testing.T) {
	actual, simulated := stage("run", lockstep), stage("run", lockstep)
	marked := *simulated.run.last
	marked.Simulated = true
	simulated.run.Add(&marked)
	for _, runs := range [][2]*Run{{simulated.run, nil}, {simulated.run, actual.run}, {actual.run, simulated.run}} {
		contains(t, render(t, Markdown, runs[0], runs[1]), "(SIMULATED)\n", "come from a simulation")
		contains(t, render(t, HTML, runs[0], runs[1]), "<mark>SIMULATED</mark>", "(simulated) · Stormwatch</title>")
	}
	if text := render(t, Markdown, actual.run, nil); strings.Contains(strings.ToLower(text), "simulat") {
		t.Errorf("a real run is called simulated:\n%s", text)
	}
	var junit strings.Builder
	if err := (Drill{Name: "restart", Simulated: true}).JUnit(&junit); err != nil {
		t.Fatal(err)
	}
	contains(t, junit.String(), `<testsuite name="restart (simulated)"`, `classname="stormwatch.restart (simulated)"`)
}

func TestALongDeployIsOneMarkAndPushesNoStormOut(t *testing.T) {
	log := []view.LogEntry{{At: monday, Kind: view.LogStorm, Text: "storm 1"}}
	for i := range 2 * maxKeyEvents {
		log = append(log, view.LogEntry{At: monday.Add(time.Duration(i) * time.Minute), Kind: view.LogDeploy})
	}
	run := NewRun("run")
	run.Add(&view.Snapshot{Time: monday.Add(day), Log: log})
	if marks := marksOf(log, window{origin: monday, to: day}); len(marks) != 2 || run.log()[0] != log[0] {
		t.Errorf("%d marks, and a timeline that begins with %v", len(marks), run.log()[0])
	}
}
