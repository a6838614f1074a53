package gate_test

import (
	"strings"
	"testing"

	"stormwatch/internal/judge/gate"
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
