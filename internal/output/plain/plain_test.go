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
