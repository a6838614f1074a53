package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/drill"
	"stormwatch/internal/policy"
	"stormwatch/internal/run/session"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

func question(t *testing.T, profile string, clients, instances int, rate float64, event Event) Question {
	t.Helper()
	q := Question{
		Clients: clients, Instances: instances, Zones: 3, Limits: policy.Limits{AcceptRate: rate}, Pacing: policy.DefaultPacing(),
		Event: event, Seed: 1,
	}
	if err := (ClientFlags{Profile: profile}).Describe(&q); err != nil {
		t.Fatal(err)
	}
	if event == Deploy {
		q.Drain = 5 * time.Second
	}
	return q
}

func remedyNamed(a *Answer, name string) *Remedy {
	if i := slices.IndexFunc(a.Remedies, func(r Remedy) bool { return r.Name == name }); i >= 0 {
		return &a.Remedies[i]
	}
	return nil
}

func answer(t *testing.T, q Question) *Answer {
	t.Helper()
	if err := q.Validate(); err != nil {
		t.Fatal(err)
	}
	a, err := Make(t.Context(), q, func(int, int) {})
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestAScaledRunAgreesWithTheFullOne(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	slow := question(t, "recommended", 100_000, 6, 0, Restart)
	slow.Limits.HandshakeTime = 800 * time.Microsecond
	for _, q := range []Question{
		question(t, "socket.io", 400_000, 20, 300, Restart), question(t, "recommended", 300_000, 20, 300, Restart),
		question(t, "centrifuge", 300_000, 12, 600, Deploy),
		question(t, "socket.io", 300_000, 9, 300, ZoneLoss), question(t, "eventsource", 300_000, 20, 300, Restart), slow,
	} {
		full := q.at(t.Context(), q.Clients, math.MaxInt64)
		small := q.at(t.Context(), searchClients, math.MaxInt64)
		near := func(a, b float64) bool { return a == b || math.Abs(a/b-1) <= 0.15 }
		said := fmt.Sprintf("%s, %s: %s and %d attempts in full, %s and %d scaled", q.describeClients(), q.Event, full.brief(), full.Attempts, small.brief(), small.Attempts)
		if t.Log(said); !near(small.time(), full.time()) || !near(float64(small.Attempts), float64(full.Attempts)) || !near(float64(small.Stranded), float64(full.Stranded)) {
			t.Fail()
		}
	}
}

// Clients in lockstep get in a bucket at a time, so a run too small for its buckets would be far too quick.
func TestWavesAreNeverScaledPastTheirBuckets(t *testing.T) {
	t.Parallel()
	q := question(t, "fixed", 1_500_000, 300, 200, ZoneLoss)
	// 500,000 clients move, and each second 200 instances take 20 each.
	if o := q.estimate(t.Context(), fewestClients); !o.Recovers || math.Abs(o.time()-125) > 2 || o.Rough {
		t.Errorf("%s, on %d clients", o.describe(), o.SimulatedClients)
	}
}

func TestTheFloorIsWhatCapacitySets(t *testing.T) {
	for event, want := range map[Event]Seconds{Restart: 66.7, Deploy: 66.7, ZoneLoss: 35.9} { // 7 of 20 instances are lost
		if q := question(t, "fixed", 400_000, 20, 300, event); toSeconds(q.floor()) != want {
			t.Errorf("%s: %v, want %v", event, q.floor(), want)
		}
	}
}

func TestClientsThatStopAtARefusalAreStrandedUntilShedWithRetry(t *testing.T) {
	t.Parallel()
	q := question(t, "eventsource", 2000, 2, 100, Restart)
	q.Within = time.Minute
	a := answer(t, q)
	// They all return at once, so only the two buckets of ten get in.
	if limit := a.Headroom.RecoversUpTo; a.Today.Recovers || a.Today.Stranded != 1980 || limit == nil || *limit != 20 {
		t.Errorf("today %s; headroom %s", a.Today.describe(), a.Headroom.describe())
	}
	if least := a.Within.LeastChange; a.Within.Met || least == nil || least.Name != "shed with retry:" || least.NeedsClientRelease || least.Row == 0 {
		t.Errorf("within: %s", a.describeWithin())
	}
}

func TestNoServerSettingSavesClientsFromTheProxysAnswer(t *testing.T) {
	t.Parallel()
	q := question(t, "eventsource", 60, 2, 100, Restart)
	q.Down, q.WhileDown = 40*time.Second, 502
	a := answer(t, q)
	if a.Today.Stranded != 60 || remedyNamed(a, "shed with retry:") != nil || remedyNamed(a, "proxy sends retry:") == nil || remedyNamed(a, "keep retrying") == nil {
		t.Errorf("today %s; remedies %+v", a.Today.describe(), a.Remedies)
	}
	q.WhileDown = policy.DownHangs
	if a = answer(t, q); a.Today.Stranded != 60 || remedyNamed(a, "proxy sends retry:") == nil {
		t.Errorf("with no answer and no timeout, today %s; remedies %+v", a.Today.describe(), a.Remedies)
	}
}

// A long retry: on each stream lets most clients sleep through the outage, and with some seeds all.
func TestLuckIsNoRecovery(t *testing.T) {
	t.Parallel()
	q := question(t, "eventsource", 20, 1, 1000, Restart)
	q = q.with(Settings{ofServer("retry_hint", "1s..200s"), ofServer("while_down", "502"), ofServer("down", "10s")})
	lucky := 0
	for q.Seed = range uint64(10) {
		estimate := q.estimate(t.Context(), searchClients)
		if estimate.Recovers {
			lucky++
		}
		if o := q.confirm(t.Context(), estimate, searchRequests); o.Recovers {
			t.Errorf("with seed %d it %s", q.Seed, o.describe())
		}
	}
	if lucky == 0 {
		t.Error("no seed was lucky, so nothing was tested")
	}
}

func TestCostlyRefusalsSlowTheAdmissions(t *testing.T) {
	t.Parallel()
	q := question(t, "socket.io", 3000, 1, 100, Restart)
	q.Limits.HandshakeTime = 8 * time.Millisecond
	free := q.simulate(t.Context(), math.MaxInt64)
	q.Limits.RefusalTime = 20 * time.Millisecond
	if costly := q.simulate(t.Context(), math.MaxInt64); !free.Recovers || costly.time() < 2*free.time() {
		t.Errorf("with free refusals it %s, and with costly ones it %s", free.describe(), costly.describe())
	}
}

func TestAWarmupKeepsAQueueOfHandshakesShort(t *testing.T) {
	t.Parallel()
	q := question(t, "reconnecting-websocket", 600, 1, 0, Restart)
	q.Limits.HandshakeTime = 50 * time.Millisecond
	today := q.simulate(t.Context(), searchRequests)
	if r := (remedyKind{candidates: warmups}).search(t.Context(), q, today, today); today.Recovers || !r.Recovers {
		t.Errorf("today %s; with %s it %s", today.describe(), r.Set, r.describe())
	}
}

func TestCohortsAreMixed(t *testing.T) {
	t.Parallel()
	q := question(t, "fixed", 0, 1, 1000, Restart)
	q.Down, q.WhileDown = 10*time.Second, 502
	flags := ClientFlags{Settings: []string{"base=2s"}, Cohorts: []string{"clients=70,profile=socket.io", "Name = tabs, clients=30, profile=eventsource"}}
	if err := flags.Describe(&q); err != nil {
		t.Fatal(err)
	}
	if o := q.simulate(t.Context(), math.MaxInt64); q.Clients != 100 || o.Stranded != 30 || o.lastStreams != 70 || o.Recovers || o.Settled == nil {
		t.Errorf("%s: it %s", q.describeClients(), o.describe())
	}
	for text, want := range map[string]string{"profile=fixed": "clients=100", "clients=5,base=soon": "base:", "clients=5,name=a b": "letters", "clients=5,visit=0s": "1s to 24h"} {
		if err := (ClientFlags{Cohorts: []string{text}}).Describe(new(Question)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("--cohort %s: got %v, want %q", text, err, want)
		}
	}
}

func TestAVisitorWhoGaveUpIsNotMadeGoodByTheNext(t *testing.T) {
	t.Parallel()
	q := question(t, "eventsource", 200, 1, 1000, Restart)
	q.Down, q.WhileDown, q.Cohorts[0].Visit = 10*time.Second, 502, 5*time.Second
	if o := q.simulate(t.Context(), math.MaxInt64); o.Recovers || o.Stranded < 200 {
		t.Errorf("it %s", o.describe())
	}
}

func TestALimitIsNotMetOnKeysThatWereNeverLearned(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string][]string{"read_timeout, connect_timeout": nil, "read_timeout, retry_on": {"retry_on"}} {
		file := testkit.WriteFile(t, "sdk.yaml", "profile: bare\njitter: full\nnot_learned: ["+keys+"]")
		q := question(t, file, 50, 1, 20, Restart)
		q.Within, q.Limits.MaxStreams = time.Minute, 50 // which spares the search for headroom
		a := answer(t, q)
		if !slices.Equal(a.Within.DependsOn, want) || a.Within.Met != (want == nil) || a.Inconclusive() == (want == nil) {
			t.Errorf("without %s: %s", keys, a.describeWithin())
		}
		if text := a.Text(func(Series) string { return "" }); !strings.Contains(text, "never learned "+keys) {
			t.Errorf("the plan does not name %s:\n%s", keys, text)
		}
	}
}

func TestAnOverloadIsCuredByALowerAdmissionRate(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	q := question(t, "reconnecting-websocket", 1500, 1, 0, Restart)
	q.Limits.HandshakeTime = 20 * time.Millisecond
	a := answer(t, q)
	cure := remedyNamed(a, "admission rate")
	if a.Today.Recovers || a.Today.Retrying == 0 || cure == nil || q.with(cure.Set).Limits.AcceptRate >= 50 {
		t.Fatalf("today %s; remedies %+v", a.Today.describe(), a.Remedies)
	}
	for clients, want := range map[int]bool{*a.Headroom.RecoversUpTo * 8 / 10: true, *a.Headroom.RecoversUpTo * 12 / 10: false} {
		q.Clients = clients
		if o := q.simulate(t.Context(), math.MaxInt64); o.Recovers != want {
			t.Errorf("%s, but with %d clients it %s", a.Headroom.describe(), clients, o.describe())
		}
	}
}

func TestALimitBelowTheFloorTakesTheLeastCapacityThatMeetsIt(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	q := question(t, "centrifuge", 6000, 2, 50, Restart)
	q.Within = 40 * time.Second
	a := answer(t, q)
	least := a.Within.LeastChange
	if least == nil || least.effort != moreCapacity || !q.meets(least.Outcome) {
		t.Fatalf("within: %s", a.describeWithin())
	}
	less := q.with(least.Set)
	less.Limits.AcceptRate *= 0.7
	if o := less.simulate(t.Context(), math.MaxInt64); q.meets(o) {
		t.Errorf("%s, but 70%% of that %s", a.describeWithin(), o.describe())
	}
	if !slices.IsSortedFunc(a.Remedies, func(x, y Remedy) int { return cmp.Compare(x.time(), y.time()) }) {
		t.Errorf("not ranked: %+v", a.Remedies)
	}
}

func TestTheHeadroomEndsAtTheCaps(t *testing.T) {
	q := question(t, "recommended", 20, 3, 10, Restart)
	q.Limits.MaxStreams = 10
	if h := answer(t, q).Headroom; h.Spare == nil || *h.Spare < 1 || *h.Spare > 10 {
		t.Error(h.describe())
	}
}

func TestEveryRowsDrillFileGivesItsFigures(t *testing.T) {
	t.Parallel()
	for _, event := range []Event{Restart, Deploy, ZoneLoss} {
		a := answer(t, question(t, "signalr", 600, 3, 30, event))
		for row, o := range append([]Remedy{{Outcome: a.Today}}, a.Remedies...) {
			text, err := a.DrillFile(row)
			if err != nil {
				t.Fatal(err)
			}
			back, attempts := play(t, text)
			if attempts != o.Attempts || (o.Recovers && event != Deploy && (back-o.Recover.duration()).Abs() > 400*time.Millisecond) {
				t.Errorf("%s, row %d %s after %d attempts; its drill took %s and %d:\n%s", event, row, o.describe(), o.Attempts, back, attempts, text)
			}
		}
	}
}

// play simulates a drill file, and returns the time from its first loss to its last new stream, and its attempts.
func play(t *testing.T, text string) (back time.Duration, attempts int64) {
	t.Helper()
	var seed uint64
	if _, err := fmt.Sscanf(text, "# Run it with: stormwatch drill FILE --simulate --seed %d", &seed); err != nil {
		t.Fatal(err)
	}
	d, err := drill.Options{Simulate: true, Seed: &seed}.Parse("plan.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	run := drill.NewRun(d, "")
	s, err := session.New(run.SessionOptions())
	if err != nil {
		t.Fatal(err)
	}
	run.Attach(s)
	var lost observe.Millis
	s.OnObservation(func(o observe.Observation) {
		for i := 0; o.Probe != nil && i < len(o.Probe.Events); i++ {
			switch e := o.Probe.Events[i]; e.Kind {
			case observe.EventEnd:
				lost = cmp.Or(lost, e.At)
			case observe.EventAttempt:
				attempts, back = attempts+1, (e.At - lost).Duration()
			}
		}
	})
	s.Start(nil)
	run.Perform(t.Context())
	_, _ = s.Stop()
	return back, attempts
}
