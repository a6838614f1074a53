package gate_test

import (
	"strings"
	"testing"
	"time"

	"stormwatch/internal/judge/gate"
	"stormwatch/internal/run/monitor"
	"stormwatch/internal/testkit/production"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// missing is a snapshot of 1,000 expected streams, with a margin of error of 50.
func missing(second int, low, estimate, high int64) *view.Snapshot {
	s := converged(second, second)
	s.Clients = view.Clients{}
	s.Streams = view.Streams{Active: new(1000 - estimate), Expected: new(int64(1000)), Missing: &view.Range{Low: low, Estimate: estimate, High: high}, Margin: 50}
	return s
}

func TestOnlyTheRangeCanPassOrFailARecovery(t *testing.T) {
	for _, c := range []struct {
		share               observe.Share
		low, estimate, high int64
		want                observe.Result
	}{
		{0.95, 0, 0, 0, observe.Pass},
		{0.95, 50, 50, 50, observe.Pass},
		{0.95, 51, 51, 51, observe.Fail},
		{0.95, 20, 40, 60, observe.Pass},
		{0.95, 0, 0, 200, observe.Inconclusive},
		{0.95, 40, 60, 80, observe.Inconclusive},
		{0.95, 51, 250, 400, observe.Fail},
		{0.7, 100, 200, 300, observe.Pass},
		{0.7, 100, 200, 301, observe.Inconclusive},
		{1, 0, 0, 50, observe.Pass},
		{1, 0, 1, 50, observe.Inconclusive},
	} {
		if got := gate.Recovery(missing(1, c.low, c.estimate, c.high), c.share); got.Result != c.want {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

func TestRecoveryRulings(t *testing.T) {
	type snapshot = *view.Snapshot
	back := gate.Condition{Recovered: 0.95, StreamsOnly: true}
	for _, c := range []struct {
		condition gate.Condition
		change    func(snapshot)
		want      observe.Result
		reason    string
	}{
		{back, func(s snapshot) { s.Instances = []view.Instance{{Name: "replaced", Age: 60_000}} }, observe.Pass, "1,000 of 1,000 streams (100%) are back"},
		{back, func(s snapshot) { s.Instances = []view.Instance{{Name: "lags", Up: true, Age: 60_000}} }, observe.Inconclusive, "older than this wait"},
		{back, func(s snapshot) { s.Sources[0].Warning = "partial response" }, observe.Inconclusive, "partial response"},
		{back, func(s snapshot) { s.Sources[0] = view.Source{Name: "prom", Error: "refused"} }, observe.Inconclusive, "prom: refused"},
		{back, func(s snapshot) { s.Streams.Missing = nil }, observe.Inconclusive, "no source tells"},
		{back, func(s snapshot) { s.Streams.Expected = new(int64(0)) }, observe.Inconclusive, "no stream is open"},
		{back, func(s snapshot) { // an access log, which has named many more clients than are there now
			s.Streams, s.Clients.Logged = view.Streams{Wanted: 240, Missing: &view.Range{Low: 30, Estimate: 40, High: 50}}, 5000
		}, observe.Fail, "200 of 240 streams"},
		{gate.Condition{Recovered: 0.95, StreamsOnly: true, MinStreams: 1001}, func(snapshot) {}, observe.Fail, "of the 1,001 required"},
		{gate.Condition{Recovered: 0.95, Converged: 1}, func(snapshot) {}, observe.Inconclusive, "no clients were found"},
		{back, func(s snapshot) {
			s.Streams = missing(0, 71, 88, 104).Streams
			s.Groups = []view.Group{{Label: "transport", Value: "ws", Missing: &view.Range{High: 9}}, {Label: "transport", Value: "sse", Missing: s.Streams.Missing}}
		}, observe.Fail, "are back, 88 missing (71 to 104); transport sse: 88 missing (71 to 104)"},
	} {
		g := gate.New(c.condition, started)
		var got gate.Ruling
		for second := 1; second <= 2; second++ {
			s := missing(second, 0, 0, 0)
			c.change(s)
			if got = g.Judge(s); second == 1 && got.Result == observe.Pass {
				t.Errorf("%+v on one reading", got)
			}
		}
		if got.Result != c.want || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%+v, want %s with %q", got, c.want, c.reason)
		}
	}
}

func TestOnlyALossThatWasOverIsNotHeldAgainstADeploy(t *testing.T) {
	s := missing(1, 90, 90, 90)
	s.State, s.Findings = view.StateStuck, []view.Finding{{ID: "stranded"}}
	if got := gate.EarlierLoss(s); !strings.HasPrefix(got, "90 clients had given up") {
		t.Errorf("got %q", got)
	}
	deploying, overloaded := *s, *s
	deploying.Deploy, overloaded.Findings = &view.Deploy{Done: 1, Total: 3}, []view.Finding{{ID: "retry-overload"}}
	if got := gate.EarlierLoss(&deploying) + gate.EarlierLoss(&overloaded); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestAGateIsNotPassedByWaitingForStrandedVisitsToEnd(t *testing.T) {
	for want, left := range map[observe.Result]func(second int) int64{
		observe.Fail: func(second int) int64 { return int64(max(0, 250-second/2)) },
		observe.Pass: func(second int) int64 { return map[bool]int64{true: 250}[second < 300] },
	} {
		g := gate.New(gate.Condition{Recovered: 0.95, StreamsOnly: true}, started)
		var got gate.Ruling
		for second := 1; second < 900 && got.Result != observe.Pass; second++ {
			s := missing(second, left(second), left(second), left(second))
			if left(second) > 50 {
				s.Findings = []view.Finding{{ID: "stranded"}}
			}
			got = g.Judge(s)
		}
		if got.Result != want {
			t.Errorf("%+v, want %s", got, want)
		}
	}
}

func TestRollingDeploysAmongVisitors(t *testing.T) {
	for seed := range uint64(5) {
		for giveUp, want := range map[float64]observe.Result{0: observe.Pass, 0.25: observe.Fail} {
			analyzer, condition := monitor.NewAnalyzer(), gate.Condition{Recovered: 0.95, StreamsOnly: true}
			tier := production.New(seed, 5000, 300, 3, 5, analyzer.Apply)
			for condition.Baseline(analyzer.Snapshot(), 15*time.Second).Result != observe.Pass {
				tier.Step()
			}
			tier.GiveUp = giveUp
			for _, server := range tier.Servers {
				tier.Drain(server, 15, 5, false)
				for range 25 {
					tier.Step()
				}
			}
			g := gate.New(condition, tier.Now())
			var got gate.Ruling
			for second := 0; second < 900 && got.Result != observe.Pass; second++ {
				tier.Step()
				got = g.Judge(analyzer.Snapshot())
			}
			if got.Result != want {
				t.Errorf("seed %d, with %v giving up: %+v", seed, giveUp, got)
			}
		}
	}
}

func TestAGateWaitsForTheLastDrainButNotForTheRestOfACanary(t *testing.T) {
	for drainsFor, passesAfter := range map[int]int{0: 10, 60: 60} {
		g, second := gate.New(gate.Condition{Recovered: 0.95, StreamsOnly: true}, started), 0
		for got := (gate.Ruling{}); got.Result != observe.Pass && second < 100; {
			second++
			s := missing(second, 0, 0, 0)
			s.Deploy, s.Instances = &view.Deploy{Done: 1, Total: 3}, []view.Instance{{Name: "old", Up: true, Active: new(int64(5 * max(0, drainsFor-second)))}}
			got = g.Judge(s)
		}
		if second < passesAfter || second > passesAfter+5 {
			t.Errorf("with a drain of %d s, the gate opened after %d s", drainsFor, second)
		}
	}
}
