package report

import (
	"strings"
	"testing"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// mixedClients is an outage behind a proxy. The WebSockets return over five minutes, and the EventSources never do.
func mixedClients() *Run {
	run, onset := NewRun("incident"), monday.Add(time.Minute)
	var history view.History
	for at := monday; at.Before(monday.Add(15 * time.Minute)); at = at.Add(15 * time.Second) {
		s := &view.Snapshot{Time: at, State: view.StateSteady, Reason: "as it was", Logged: &view.Logged{Refusals: []view.StatusCount{{Status: 502, Count: 7}}}}
		var ws, sse, shed int
		if since := at.Sub(onset); since > 0 {
			ws, sse, shed = max(0, 150-int((since-15*time.Second).Seconds()/2)), 90, int(min(since, 4*time.Minute).Seconds())
			s.State, s.Storm = view.StateStuck, &view.Storm{Number: 1, Onset: onset, Cause: "all 3 instances went down with 240 streams", Baseline: new(int64(240))}
			s.Logged.Refusals = []view.StatusCount{{Status: 502, Count: 657}, {Status: 503, Count: int64(shed)}}
			s.Undecided = []view.Finding{{ID: "lockstep", Cohort: "node", Evidence: "too few to tell", Fix: "Repeat with 300 clients or more."}}
			if since > 3*time.Minute {
				s.Findings = []view.Finding{{ID: stranded, Group: "transport sse"}}
			}
		}
		group := func(name string, size, missing int) view.Group {
			return view.Group{Label: "transport", Value: name, Active: new(int64(size - missing)), Expected: new(int64(size)), Missing: exactly(missing)}
		}
		all := group("", 240, ws+sse)
		all.Missing.Low, all.Missing.High = all.Missing.Low*9/10, min(240, all.Missing.High*11/10)
		s.Streams = view.Streams{Active: all.Active, Expected: all.Expected, Missing: all.Missing}
		s.Groups = []view.Group{group("sse", 90, sse), group("ws", 150, ws)}
		s.ShedByLayer = []view.Flow{{Total: new(int64(shed)), Origin: view.Origin{Layer: "server"}}}
		p := view.EmptyPoint(at.Add(-15*time.Second), at)
		p.ActiveLow, p.ActiveHigh, p.Expected = float64(*all.Active), float64(*all.Active), 240
		history = append(history, p)
		s.History = history
		run.Add(s)
	}
	return run
}

func TestAReportBeginsWithTheStory(t *testing.T) {
	text := render(t, Markdown, mixedClients(), nil)
	opening, rest, _ := strings.Cut(text, "## Findings")
	contains(t, opening, "At 09:01:00 UTC, all 3 instances went down with 240 streams. 650 attempts got 502 from the proxy, and 240 got 503. "+
		"The 150 ws clients were back by 09:06:15. The 90 sse clients gave up.")
	contains(t, rest, "| 09:05:00 | shedding | shedding ended", "| 09:06:15 | back | transport ws recovered after 5m15s |",
		"| Clients lost | 90 |", "| Missing at the end | 90 (81 to 99) |", "too few to tell")
	lacks(t, rest, "Repeat with", "transport sse recovered", "n/a", "ot measured")
}

func TestADrillKeepsItsAdviceToRepeat(t *testing.T) {
	run := mixedClients()
	staged := *run.last
	staged.Drill = &observe.Drill{}
	run.Add(&staged)
	contains(t, render(t, Markdown, run, nil), "Repeat with 300 clients")
}

func TestTheStoryTellsCohortsApart(t *testing.T) {
	contains(t, render(t, Markdown, stage("run", lockstep, browsers).restart().run, nil),
		"with 425 streams open. 825 attempts were shed. The 400 sdk clients were back by 14:00:06. The 25 browser clients gave up.")
}

func TestClientsWhoGaveUpStayInTheStoryAfterTheirCountFades(t *testing.T) {
	play := func(missingAfter func(minutes int) int) string {
		run := NewRun("deploy")
		for minute := range 20 {
			missing := missingAfter(minute)
			s := &view.Snapshot{Time: monday.Add(time.Duration(minute) * time.Minute), State: view.StateSteady}
			s.Streams = view.Streams{Active: new(int64(250 - missing)), Expected: new(int64(250)), Missing: exactly(missing)}
			if missing > 30 {
				s.Findings = []view.Finding{{ID: stranded, Fix: "Make them retry."}}
			}
			run.Add(s)
		}
		return render(t, Markdown, run, nil)
	}
	contains(t, play(func(minute int) int { return 100 - 5*minute }), "No storm. Some clients gave up: 100 of the 250 clients were still missing at 09:00:00.", "(first seen ", "Make them retry.")
	tailDropped := play(func(minute int) int { return map[bool]int{true: 100 - 5*minute}[minute < 13] })
	contains(t, tailDropped, "Some clients gave up: 100 of the 250 clients", "(first seen ")
	returned := play(func(minute int) int { return map[bool]int{true: 100}[minute < 5] })
	contains(t, returned, "(withdrawn: ")
	lacks(t, returned, "gave up")
}

func TestServersThatRestartBetweenScrapesWentDown(t *testing.T) {
	p := newPods(3, 80, 15)
	p.scrapes(20)
	for i := range p.servers {
		p.restart(i, 10)
	}
	p.scrapes(4)
	contains(t, render(t, Markdown, p.run, nil), "At about 09:04:4", "all 3 instances went down with 240 streams.")
	contains(t, render(t, HTML, p.run, nil), `class="trace band`, "margin of error")
}
