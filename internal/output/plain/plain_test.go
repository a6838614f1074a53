package plain_test

import (
	"strings"
	"testing"
	"time"

	"stormwatch/internal/output/plain"
	"stormwatch/internal/run/monitor"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func TestLinesSayEachEventOnceAndTheSummaryNamesTheCause(t *testing.T) {
	var out strings.Builder
	var lines plain.Lines
	analyzer := monitor.NewAnalyzer()
	w := sim.New(1, func(o observe.Observation) {
		if analyzer.Apply(o); o.Tick {
			_ = lines.Print(&out, analyzer.Snapshot())
		}
	}, sim.Cohort{Name: "web", Clients: 300, Delay: sim.Fixed(1000), StopsOnRefusal: true})
	w.Run(5 * time.Second)
	w.Outage(2 * time.Second)
	w.Publish()
	w.Run(10 * time.Second)
	_ = plain.Summary(&out, analyzer.Snapshot())

	for _, once := range []string{
		"- storm 1: outage 503 for 2s", "- version 2", "stormwatch: STUCK", "0 open, peak 300; 300 accepted, 300 shed", "not recovered",
		"0 of 300 (0%) hold version 2, 300 behind, 300 gone", "finding   stranded (web)",
	} {
		if strings.Count(out.String(), once) != 1 {
			t.Errorf("want %q once in\n%s", once, &out)
		}
	}
}

func TestUnknownIsNotZeroAndAPartIsALowerBound(t *testing.T) {
	var out strings.Builder
	_ = new(plain.Lines).Print(&out, &view.Snapshot{
		Time: sim.Start, State: view.StateSteady, Clients: view.Clients{Tally: view.Tally{Total: 3, Unknown: 3}},
		Streams: view.Streams{Active: new(int64(1200)), Origin: view.Origin{Partial: true}},
	})
	if want := "streams >=1,200  shed ?  arrivals ?  converged ?"; !strings.Contains(out.String(), want) {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestEveryLineOfASimulationSaysSo(t *testing.T) {
	s := &view.Snapshot{Time: sim.Start, State: view.StateSteady, Simulated: true, Log: []view.LogEntry{{At: sim.Start, Text: "version 2"}}}
	var lines, summary strings.Builder
	_, _ = new(plain.Lines).Print(&lines, s), plain.Summary(&summary, s)
	if strings.Count(lines.String(), "SIMULATED") != 2 || !strings.Contains(summary.String(), "SIMULATED") {
		t.Errorf("got\n%s%s", &lines, &summary)
	}
}

func TestAnOverloadInPlainWords(t *testing.T) {
	s := &view.Snapshot{
		Time: sim.Start, State: view.StateStuck,
		Streams:  view.Streams{Active: new(int64(48)), Expected: new(int64(240)), Missing: &view.Range{Low: 171, Estimate: 192, High: 204}, Pending: new(int64(170)), Route: "be_events"},
		Attempts: view.Flow{PerSecond: new(120.0)}, Abandoned: view.Flow{PerSecond: new(112.0)},
		Storm:  &view.Storm{Number: 1, Onset: sim.Start, Cause: "push-0 restarted", Outlook: "not at this rate"},
		Groups: []view.Group{{Label: "tenant", Value: "acme", Active: new(int64(19)), Missing: &view.Range{Low: 55, Estimate: 61, High: 70}}},
	}
	var out strings.Builder
	_, _ = new(plain.Lines).Print(&out, s), plain.Summary(&out, s)
	for _, want := range []string{
		"streams 48  expected 240  192 missing (171 to 204)  pending 170", "be_events", "arrivals 120/s, abandoned 112/s, pending 170\n", "not recovered; not at this rate",
		"  192 missing (171 to 204)\n", "tenant acme: 19 open, 61 missing (55 to 70)",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in\n%s", want, &out)
		}
	}
}

func TestTheSummaryKeepsADoubtThatHasExpired(t *testing.T) {
	warning := func(text string) view.LogEntry {
		return view.LogEntry{At: sim.Start, Kind: view.LogWarning, Text: text}
	}
	var out strings.Builder
	_ = plain.Summary(&out, &view.Snapshot{Doubts: []string{"standing"}, Log: []view.LogEntry{warning("expired"), warning("standing"), warning("expired")}})
	if strings.Count(out.String(), "expired") != 1 || strings.Count(out.String(), "standing") != 1 {
		t.Errorf("got\n%s", &out)
	}
}

func TestArrivalsAreNeverFewerThanTheSheds(t *testing.T) {
	var out strings.Builder
	s := &view.Snapshot{
		Time: sim.Start, State: view.StateStorm,
		Attempts: view.Flow{PerSecond: new(51.0)}, Arrivals: view.Arrivals{PerSecond: new(51.0)}, Shed: view.Flow{PerSecond: new(57.0)},
	}
	_, _ = new(plain.Lines).Print(&out, s), plain.Summary(&out, s)
	if strings.Count(out.String(), "arrivals >=57/s") != 2 {
		t.Errorf("got\n%s", &out)
	}
}
