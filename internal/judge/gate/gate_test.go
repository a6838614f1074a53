package gate_test

import (
	"strings"
	"testing"
	"time"

	"stormwatch/internal/judge/gate"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

var started = time.Date(2026, 1, 5, 14, 0, 0, 0, time.UTC)

// converged is a snapshot at one second whose samples are from another.
func converged(now, sampled int) *view.Snapshot {
	at := func(second int) time.Time { return started.Add(time.Duration(second) * time.Second) }
	return &view.Snapshot{
		Time: at(now), Sources: []view.Source{{Name: "prom", Up: true, Age: new(observe.Millis(0))}},
		Streams: view.Streams{Active: new(int64(100))},
		Clients: view.Clients{
			Tally: view.Tally{Total: 100, Converged: 100}, AsOf: at(sampled),
			Reference: &view.Reference{Version: "7", From: view.ReferenceClients},
		},
	}
}

func TestGateNeedsTwoUnbrokenReadingsAfterItsStart(t *testing.T) {
	behind := converged(21, 20)
	behind.Clients.Converged, behind.Clients.Behind = 99, 1
	g := gate.New(gate.Condition{Converged: 1}, started)
	for i, step := range []struct {
		snapshot *view.Snapshot
		want     observe.Result
	}{
		{converged(1, -10), observe.Inconclusive},
		{converged(2, -5), observe.Inconclusive},
		{converged(6, 5), observe.Inconclusive},
		{converged(15, 5), observe.Inconclusive},
		{behind, observe.Fail},
		{converged(36, 35), observe.Inconclusive},
		{converged(51, 50), observe.Pass},
	} {
		if got := g.Judge(step.snapshot); got.Result != step.want {
			t.Errorf("step %d: %+v, want %s", i, got, step.want)
		}
	}
}

func TestRulings(t *testing.T) {
	type snapshot = *view.Snapshot
	all := gate.Condition{Converged: 1}
	oneBehind := func(s snapshot) { s.Clients.Converged, s.Clients.Behind = 99, 1 }
	for _, c := range []struct {
		condition gate.Condition
		change    func(snapshot)
		want      observe.Result
		reason    string
	}{
		{all, func(snapshot) {}, observe.Pass, "100 of 100 clients (100%) hold version 7, the newest on any client"},
		{all, oneBehind, observe.Fail, "99 of 100"},
		{all, func(s snapshot) { s.Clients.Retired = 3 }, observe.Pass, "3 vanished"},
		{gate.Condition{Converged: 0.99}, oneBehind, observe.Pass, "99 of 100"},
		{gate.Condition{Converged: 0.991}, oneBehind, observe.Fail, "99 of 100"},
		{all, func(s snapshot) { s.Clients.Converged, s.Clients.Unknown = 99, 1 }, observe.Fail, "99 of 100"},
		{gate.Condition{Converged: 1, MinClients: 101}, func(snapshot) {}, observe.Fail, "101 clients are required"},
		{gate.Condition{Converged: 1, MinStreams: 101}, func(snapshot) {}, observe.Fail, "100 streams open of the 101"},
		{gate.Condition{StreamsOnly: true, MinStreams: 100}, func(s snapshot) { s.Clients = view.Clients{} }, observe.Pass, "100 streams open"},
		{gate.Condition{Converged: 1, MinStreams: 1}, func(s snapshot) { s.Streams.Active = nil }, observe.Inconclusive, "--active"},
		{gate.Condition{Converged: 1, MinStreams: 101}, func(s snapshot) { s.Streams.Partial = true }, observe.Inconclusive, "only in part"},
		{gate.Condition{Converged: 1, ServerVersion: true}, func(snapshot) {}, observe.Inconclusive, "no server reports a version"},
		{all, func(s snapshot) { s.Clients = view.Clients{} }, observe.Inconclusive, "no clients"},
		{all, func(s snapshot) { s.Clients.Reference = nil }, observe.Inconclusive, "nothing to compare"},
		{all, func(s snapshot) { s.Clients.Converged, s.Clients.Unknown = 0, 100 }, observe.Inconclusive, "fresh report"},
		{all, func(s snapshot) { s.Clients.Ramping = true }, observe.Inconclusive, "starting"},
		{all, func(s snapshot) { s.Clients.Ambiguous = "one ip" }, observe.Inconclusive, "not unique"},
		{all, func(s snapshot) { s.Sources = append(s.Sources, view.Source{Name: "b", Error: "refused"}) }, observe.Inconclusive, "b: refused"},
		{all, func(s snapshot) { s.Sources[0].Warning = "partial response" }, observe.Inconclusive, "partial response"},
		{all, func(s snapshot) { s.Instances = []view.Instance{{Name: "pod-2", Error: "up is 0"}} }, observe.Inconclusive, "pod-2"},
	} {
		g := gate.New(c.condition, started)
		var got gate.Ruling
		for second := 1; second <= 2; second++ {
			s := converged(second, second)
			c.change(s)
			got = g.Judge(s)
		}
		if got.Result != c.want || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%+v, want %s with %q", got, c.want, c.reason)
		}
	}
}

func TestGateStaysShutWhileAServerHasLostItsVersion(t *testing.T) {
	g := gate.New(gate.Condition{Converged: 1}, started)
	for i, version := range []string{"7", "", "", "7", "7"} {
		s := converged(i+1, i+1)
		s.Instances = []view.Instance{{Name: "pod-1", Up: true, Version: version}}
		if got := g.Judge(s); (got.Result == observe.Pass) != (i == 4) {
			t.Errorf("reading %d: %+v", i, got)
		}
	}
}
