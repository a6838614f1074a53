package plan

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/drill"
	"stormwatch/internal/judge/plan/incident"
	"stormwatch/internal/run/monitor"
	"stormwatch/internal/run/session"
	"stormwatch/model/observe"
)

// stage plays a drill with a seed that no plan uses, and measures its storm as if nothing were known of the file.
// Without withClients, only the servers' metrics are seen.
func stage(t *testing.T, text string, withClients bool) *incident.Incident {
	t.Helper()
	d, err := drill.Options{Simulate: true, Seed: new(uint64(1000))}.Parse("incident.yaml", []byte(text+"\nexpect: {clients_gone_at_most: 0}"))
	if err != nil {
		t.Fatal(err)
	}
	run := drill.NewRun(d, "")
	s, err := session.New(run.SessionOptions())
	if err != nil {
		t.Fatal(err)
	}
	run.Attach(s)
	analyzer, recorder := monitor.NewAnalyzer(), incident.NewRecorder()
	s.OnObservation(func(o observe.Observation) {
		if !withClients && (o.Source == "fleet" || o.Acted != nil) {
			return
		}
		recorder.Observe(o)
		if analyzer.Apply(o); o.Tick {
			recorder.Tick(analyzer.Snapshot())
		}
	})
	s.Start(nil)
	run.Perform(t.Context())
	_, _ = s.Stop()
	in, err := recorder.Incident(0, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func replayed(t *testing.T, in *incident.Incident, flags Flags) *Replay {
	t.Helper()
	r, err := replay(t.Context(), in, &flags)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func near(got, want, share float64) bool { return math.Abs(got-want) <= share*want }

func TestTheFitFindsTheSystemThatMadeTheIncident(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		drill string
		right func(q *Question) bool
	}{
		"a rate, a proxy and a backoff": {`
server: {instances: 3, accept_rate: 5, while_down: 502}
fleet: [{clients: 600, profile: watchdog, base: 2s, ceiling: 10s, jitter: full}]
steps: [sleep: 5s, restart: {batch: 3, down: 12s}, sleep: 80s]`, func(q *Question) bool {
			b := q.Cohorts[0].Profile
			return q.Clients == 600 && q.Instances == 3 && q.WhileDown == 502 && near(q.Down.Seconds(), 12, 0.05) && near(q.Limits.AcceptRate, 5, 0.3) &&
				near(b.Base.Max.Seconds(), 2, 0.15) && near(b.Backoff.Ceiling.Seconds(), 10, 0.15) && !q.hasVisitors()
		}},
		"a queue": {`
server: {handshake_time: 20ms}
fleet: [{clients: 300, poll: false, connect_timeout: 1s, ceiling: 3s}]
steps: [sleep: 5s, drop: {fraction: 1}, sleep: 20s]`, func(q *Question) bool {
			return near(q.Limits.HandshakeTime.Seconds(), 0.02, 0.15) && q.Limits.AcceptRate == 0 && q.Cohorts[0].Profile.ConnectTimeout == time.Second
		}},
		"a warm-up": {`
server: {max_streams: 400, warmup_streams: 100, warmup_hold: 3s, warmup_rate: 50, retry_after: 1s..4s}
fleet: [{clients: 300, poll: false}]
steps: [sleep: 5s, drop: {fraction: 1}, sleep: 20s]`, func(q *Question) bool {
			w := q.Limits.Warmup
			return q.Limits.MaxStreams == 400 && w.Streams == 100 && near(w.Hold.Seconds(), 3, 0.1) && near(w.Rate, 50, 0.1) && q.Cohorts[0].Profile.HonoursRetryAfter
		}},
		"visitors, of whom some stop at a status": {`
server: {instances: 2, while_down: 502}
fleet: [{name: app, clients: 300, profile: socket.io, visit: 2m}, {name: tab, clients: 100, profile: eventsource, visit: 2m}]
steps: [sleep: 90s, restart: {batch: 2, down: 10s}, sleep: 30s]`, func(q *Question) bool {
			return slices.Equal(names(q.Cohorts), []string{"app", "tab"}) && near(q.Cohorts[0].Visit.Seconds(), 120, 0.25) &&
				q.Cohorts[0].Profile.RetryOn.Has(502) && !q.Cohorts[1].Profile.RetryOn.Has(502)
		}},
		"a limit on attempts, and steps": {`
server: {}
fleet: [{name: a, clients: 100, profile: signalr}, {name: b, clients: 100, profile: fixed, base: 4s}]
steps: [sleep: 5s, restart: {down: 50s}, sleep: 20s]`, func(q *Question) bool {
			return q.Cohorts[0].Profile.MaxAttempts == 4 && len(q.Cohorts[0].Profile.Backoff.Steps) == 4 && q.Cohorts[1].Profile.MaxAttempts == 0
		}},
		"a lost zone": {`
server: {instances: 6, zones: 3, accept_rate: 10, retry_after: 1s..3s}
fleet: [{clients: 900, poll: false}]
steps: [sleep: 5s, remove_instance: {zone: a}, sleep: 30s]`, func(q *Question) bool { return q.Event == ZoneLoss && q.lost() == 2 }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if r := replayed(t, stage(t, c.drill, true), Flags{}); !r.Matches || !c.right(&r.question) {
				t.Errorf("differs in %v: it %s\n%s", r.Differences, r.outcome.describe(), r.question.drillFile(r.outcome, "the fit"))
			}
		})
	}
}

const strandedByTheProxy = `
server: {instances: 2, accept_rate: 20, while_down: 502}
fleet: [{name: app, clients: 120, profile: socket.io}, {name: tab, clients: 80, profile: eventsource}]
steps: [sleep: 20s, restart: {batch: 2, down: 8s}, sleep: 90s]`

func fromIncident(t *testing.T, in *incident.Incident, flags Flags) *Answer {
	t.Helper()
	a, err := FromIncident(t.Context(), in, flags, func(int, int) {})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestAReplayThatDiffersRanksNothingUntilTheClientsAreDescribed(t *testing.T) {
	t.Parallel()
	in := stage(t, strandedByTheProxy, false)
	a := fromIncident(t, in, Flags{Within: time.Hour, Settings: Settings{ofServer("accept_rate", "1000")}})
	if a.Observed.Stranded != 80 || !a.Inconclusive() || len(a.Remedies)+len(a.NoHelp) > 0 || a.WhatIf != nil || a.Within != nil {
		t.Errorf("observed %+v, replay %+v, remedies %+v", a.Observed, a.Replay.Differences, a.Remedies)
	}
	a = fromIncident(t, in, Flags{
		Settings: Settings{ofServer("while_down", "502")},
		Clients:  ClientFlags{Cohorts: []string{"clients=120,profile=socket.io", "clients=80,profile=eventsource"}},
	})
	if !a.Replay.Matches || a.WhatIf != nil || a.Today.Stranded != 80 || !strings.Contains(strings.Join(a.Replay.Assumed, " "), "80 on eventsource") {
		t.Errorf("differs in %v; today %s; assumed %q", a.Replay.Differences, a.Today.describe(), a.Replay.Assumed)
	}
}

// A slow deploy takes longer than the incident did, but hardly anyone is out during it.
func TestWhatKeepsClientsConnectedPreventsAStormHoweverLongItTakes(t *testing.T) {
	t.Parallel()
	r := replayed(t, stage(t, `
server: {instances: 3, accept_rate: 3}
fleet: [{clients: 300, profile: socket.io}]
steps: [sleep: 5s, restart: {batch: 3, down: 5s}, sleep: 80s]`, true), Flags{})
	for setting, want := range map[Setting]bool{ofServer("drain", "1m"): true, ofServer("accept_rate", "100"): true, ofServer("down", "4s"): false} {
		changed := r.question.with(Settings{setting})
		if o := changed.simulate(t.Context(), searchRequests); r.prevents(&changed, o) != want {
			t.Errorf("the replay %s, and with %+v it %s", r.outcome.describe(), setting, o.describe())
		}
	}
}

func TestAFlagAsksWhetherItWouldHavePreventedTheIncident(t *testing.T) {
	t.Parallel()
	in := stage(t, strandedByTheProxy, true)
	for _, c := range []struct {
		flags     Flags
		prevented bool
	}{
		{Flags{Settings: Settings{ofServer("shed_with", "retry")}}, false},
		{Flags{Settings: Settings{ofServer("shed_with", "retry"), ofServer("while_down", "200")}}, true},
		{Flags{Clients: ClientFlags{Cohorts: []string{"name=TAB,retry_on=any"}}}, true},
	} {
		a := fromIncident(t, in, c.flags)
		if a.WhatIf == nil || a.WhatIf.Prevented != c.prevented || a.Today.Stranded != 80 {
			t.Fatalf("%+v: differs in %v; what if %+v", c.flags, a.Replay.Differences, a.WhatIf)
		}
		for row, want := range map[int]int64{RowToday: a.Today.Attempts, RowWhatIf: a.WhatIf.Attempts} {
			text, _ := a.DrillFile(row)
			if _, attempts := play(t, text); attempts != want {
				t.Errorf("row %d has %d attempts, and its drill %d:\n%s", row, want, attempts, text)
			}
		}
	}
}
