package ui

import (
	"fmt"
	"math"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// The scenes are moments of one made-up storm: 2,000 clients are dropped at onset, come back over four
// seconds, wait at a cap of 1,200, and are all back after 18 seconds.
var onset = time.Date(2026, 1, 5, 14, 2, 10, 0, time.UTC)

const tick = 250 * time.Millisecond

func after(seconds float64) time.Time {
	return onset.Add(time.Duration(seconds * float64(time.Second)))
}

func millis(n int) *observe.Millis { return new(observe.Millis(n)) }

func pointAt(seconds float64) view.Point {
	p := view.Point{From: after(seconds).Add(-tick), To: after(seconds), ActiveHigh: 2000, Cap: 2400, Converged: 1}
	if seconds > 0 {
		p.Cap = min(2400, 1200+100*max(0, seconds-8))
		p.ActiveHigh = min(2000, p.Cap, 500*(seconds-0.25))
		p.Arrivals = 500
	}
	if seconds > 2.5 {
		p.Shed = max(0, min(300*(seconds-2.5), 620-40*seconds))
		p.Arrivals = p.Shed
	}
	if seconds > 5 {
		p.Converged = min(1, 0.6+0.03*(seconds-5))
	}
	p.ActiveLow = p.ActiveHigh
	return p
}

func sceneAt(seconds float64, state view.State, reason string) *view.Snapshot {
	now := pointAt(seconds)
	active, limit, origin := int64(now.ActiveHigh), int64(now.Cap), view.Origin{Layer: "server"}
	s := &view.Snapshot{
		Time: after(seconds), Target: "flags.example.com", State: state, Reason: reason,
		Streams:  view.Streams{Active: &active, Peak: new(int64(2000)), Cap: &limit, Origin: origin},
		Accepted: view.Flow{Total: new(int64(1600)), PerSecond: new(100.0), Origin: origin},
		Shed:     view.Flow{Total: new(int64(3211)), PerSecond: &now.Shed, PeakPerSecond: new(450.0), Origin: origin},
		Arrivals: view.Arrivals{Source: view.FromClients, Bin: 50, PerSecond: &now.Arrivals, PeakPerSecond: new(812.0)},
		Clients:  clientsAt(int(2000*now.Converged+0.5), int(active)),
		Sources:  []view.Source{{Name: "10.0.0.7:9090", Up: true, Age: millis(120)}, {Name: "fleet", Up: true, Age: millis(40)}},
		Instances: []view.Instance{{
			Name: "10.0.0.7:9090", Layer: "server", Up: true, Age: 120, Active: &active, Cap: &limit, ShedPerSecond: &now.Shed,
			Version: "42", Uptime: millis(7_500_000),
		}},
		Storm: &view.Storm{Number: 1, Onset: onset, Cause: "drop 100% (reset)", Baseline: new(int64(2000)), Low: new(int64(0))},
		Log:   []view.LogEntry{{At: onset, Kind: view.LogStorm, Text: "drop 100% (reset) hit 2,000 streams"}},
	}
	for t := -40.0; t <= seconds; t += tick.Seconds() {
		s.History = append(s.History, pointAt(t))
	}
	for bin := range int(min(seconds, 18) * 20) {
		t, first := float64(bin)/20, 0
		if t < 4 {
			first = 21 + bin*7%9
		}
		s.Arrivals.First = append(s.Arrivals.First, first)
		s.Arrivals.Retries = append(s.Arrivals.Retries, int(pointAt(t-2).Shed/20))
	}
	if seconds > 5 {
		s.Clients.Reference.Since = after(5)
		s.Log = append(s.Log, view.LogEntry{At: after(5), Kind: view.LogPublish, Text: "version 42 published"})
	}
	return s
}

func clientsAt(converged, streaming int) view.Clients {
	away := 2000 - streaming
	c := view.Clients{
		Tally: view.Tally{Total: 2000, Converged: converged, Behind: 2000 - converged, Streaming: streaming, Polling: away / 2, Waiting: away - away/2},
		Reference: &view.Reference{Version: "42", From: view.ReferenceServer, Milestones: [4]view.Milestone{
			{Percent: 50, After: millis(250)}, {Percent: 95}, {Percent: 99}, {Percent: 100},
		}},
	}
	c.Cohorts = []view.Cohort{{Name: "sdk", Tally: c.Tally}}
	for i := range min(10, c.Behind) {
		c.Worst = append(c.Worst, clientRow(i, c.Behind))
	}
	return c
}

// clientRow is a row of a table whose first rows are behind.
func clientRow(i, behind int) view.Client {
	c := view.Client{ID: fmt.Sprint("sdk-", i), Cohort: "sdk", Transport: observe.Streaming, Status: view.Converged, Version: "42", Attempts: 1}
	if i < behind {
		c.Transport, c.Status, c.Version, c.Behind = observe.Waiting, view.Behind, "41", 7000
		c.Attempts, c.NextRetry, c.LastError = 2+i%3, millis(400+i%9*310), "503 Service Unavailable"
	}
	return c
}

func noDataScene() *view.Snapshot {
	return &view.Snapshot{
		Time: onset, Target: "flags.example.com", State: view.StateNoData, Reason: "10.0.0.7:9090: connection refused",
		Sources: []view.Source{{Name: "10.0.0.7:9090", Error: "connection refused"}},
		Log:     []view.LogEntry{{At: onset, Kind: view.LogWarning, Text: "10.0.0.7:9090 is down: connection refused"}},
	}
}

func steadyScene() *view.Snapshot {
	s := sceneAt(24, view.StateSteady, "recovered in 18s, 2,000 clients on version 42")
	s.AllClear, s.Storm.Recovered = true, millis(18_500)
	for i, m := range []observe.Millis{11_750, 13_000, 13_500} {
		s.Clients.Reference.Milestones[i+1].After = &m
	}
	s.Log = append(s.Log, view.LogEntry{At: after(18.5), Kind: view.LogRecovered, Text: "recovered in 18s"})
	return s
}

func stormScene() *view.Snapshot {
	s := sceneAt(1.5, view.StateStorm, "1.5s since drop, 1,375 streams missing")
	s.EarlierArrivals = view.Arrivals{Source: view.FromClients, Bin: 50, First: append(make([]int, 20), 1900, 100)}
	return s
}

func recoveringScene() *view.Snapshot {
	return sceneAt(12, view.StateRecovering, "12s since drop, 380 clients behind, 400 streams missing, shedding 140/s")
}

func stuckScene() *view.Snapshot {
	s := sceneAt(50, view.StateStuck, "50s since drop, 1 client gone")
	s.Clients = clientsAt(1999, 1999)
	s.Clients.Waiting, s.Clients.Gone, s.Clients.Delivered = 0, 1, true
	s.Clients.Worst[0].Transport, s.Clients.Worst[0].NextRetry = observe.Gone, nil
	s.Findings = []view.Finding{{
		ID: "stranded", Cohort: "sdk", Evidence: "1 of 2,000 clients has made no attempt for 48s since it was refused with 503.",
		Fix: "Shed with a 200 that carries only retry:, which keeps EventSource alive.",
	}}
	s.Undecided = []view.Finding{{ID: "lockstep", Evidence: "20 clients came back within 90ms.", Fix: "Run at least 300 clients."}}
	s.Doubts = []string{"the fleet restarted, so some attempts were lost"}
	return s
}

// patchyScene is a server read through its metrics alone: one instance is down, and sheds are not exported.
func patchyScene() *view.Snapshot {
	s := sceneAt(20, view.StateRecovering, "20s since streams fell, 1 source not answering")
	s.Clients, s.Shed, s.Streams.Cap, s.Streams.Partial = view.Clients{}, view.Flow{}, nil, true
	s.Arrivals = view.Arrivals{Source: view.FromMetrics, Bin: 1000, First: []int{300, 500, 400, 0, 0, 0, 0, 0, 100, 100}}
	for i := range s.History {
		p, nan := &s.History[i], math.NaN()
		if p.Cap, p.Shed, p.Converged = nan, nan, nan; p.To.After(after(4)) && p.To.Before(after(9)) {
			p.ActiveLow, p.ActiveHigh = nan, nan
		}
	}
	s.Sources[1] = view.Source{Name: "10.0.0.8:9090", Age: millis(19_000), Error: "connection refused"}
	s.Instances[0].Cap, s.Instances[0].ShedPerSecond, s.Instances[0].Restarts = nil, nil, 1
	s.Instances = append(s.Instances, view.Instance{Name: "10.0.0.8:9090", Layer: "server", Age: 19_000, Error: "connection refused"})
	s.Log = []view.LogEntry{{At: onset, Kind: view.LogStorm, Text: "streams fell from 2,000 to 0"}, {At: after(9), Kind: view.LogRestart, Text: "10.0.0.7:9090 restarted"}}
	return s
}

func drillScene() *view.Snapshot {
	s := recoveringScene()
	s.Drill = &observe.Drill{Name: "restart", Steps: []observe.Step{
		{Name: "wait for the fleet", State: observe.StepDone},
		{Name: "drop 100%", State: observe.StepDone, Detail: "hit 2,000 streams"},
		{Name: "sleep 5s", State: observe.StepDone},
		{Name: "publish", State: observe.StepDone},
		{Name: "wait until converged", State: observe.StepRunning},
		{Name: "heal", State: observe.StepPending},
	}}
	return s
}

func verdictScene() *view.Snapshot {
	s := steadyScene()
	s.Drill = drillScene().Drill
	s.Drill.Steps[4].State, s.Drill.Steps[5].State = observe.StepDone, observe.StepDone
	s.Verdict = &observe.Verdict{Outcome: observe.Fail, Checks: []observe.Check{
		{Name: "converged_within", Limit: "15s", Measured: "18s", Outcome: observe.Fail},
		{Name: "streams_at_most", Limit: "2,400", Measured: "2,000", Outcome: observe.Pass},
		{Name: "stayed_healthy", Limit: "true", Measured: "no health endpoint is read", Outcome: observe.Inconclusive},
	}}
	return s
}

var scenes = map[string]func() *view.Snapshot{
	"no-data": noDataScene, "steady": steadyScene, "storm": stormScene, "recovering": recoveringScene, "stuck": stuckScene,
	"patchy": patchyScene, "drill": drillScene, "verdict": verdictScene,
	"overload": overloadScene, "broken-down": brokenDownScene, "deploy": deployScene, "tap": tapScene,
	"private-feeds": privateFeedsScene,
}
