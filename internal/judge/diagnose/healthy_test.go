package diagnose_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func boundedAge(r *rand.Rand, _ int) observe.Millis {
	return observe.Millis(10_000 + r.Int64N(110_000))
}

// healthyWorld has sound clients, with or without each of the habits of real ones.
func healthyWorld(seed uint64, r *rand.Rand, book *casebook) (w *sim.World, clients int) {
	clients, base := 20+r.IntN(480), observe.Millis(500+r.IntN(4000))
	probe := []observe.ProbeKind{observe.ProbeFleet, observe.ProbeTap, ""}[r.IntN(3)]
	queueing := r.IntN(400)
	if probe == observe.ProbeTap { // a window under two seconds is rightly called a burst there
		base, queueing = base+2000, r.IntN(1100)
	}
	if r.IntN(4) == 0 {
		base = observe.Millis(14_000 + r.IntN(16_000))
	}
	w = sim.New(seed, book.apply, sim.Cohort{Clients: clients, Delay: sim.Jittered(base, 0)})
	w.Probe, w.Queueing, w.Interval, w.Cap = probe, observe.Millis(queueing), 1000, clients*12/10
	if r.IntN(2) == 0 {
		w.RetryAfter = sim.Jittered(5000, 0.2)
	}
	if r.IntN(2) == 0 && probe != observe.ProbeFleet {
		w.Stay = observe.Millis(60_000 + r.IntN(540_000))
	}
	if r.IntN(3) == 0 {
		w.Age = boundedAge
	}
	w.PrivateFeeds = r.IntN(3) == 0
	return w, clients
}

func TestHealthyStormsRaiseUnderOnePercentFalseAlarms(t *testing.T) {
	t.Parallel()
	const storms = 1000
	alarms, unrecovered := 0, 0
	for seed := range uint64(storms) {
		r, book := rand.New(rand.NewPCG(seed, 3)), newCasebook(t)
		w, clients := healthyWorld(seed, r, book)
		w.Run(time.Duration(7+r.IntN(30)) * time.Second)
		switch r.IntN(3) {
		case 0:
			w.Crash(observe.Share(0.3 + 0.7*r.Float64()))
		case 1:
			w.Outage(time.Duration(1+r.IntN(8)) * time.Second)
		default:
			w.Drop()
			w.Cap /= 2
		}
		w.Run(2 * time.Second)
		w.Publish()
		w.Run(4 * time.Second)
		w.Cap = clients * 12 / 10
		w.Run(90 * time.Second)
		if s := book.fold.Snapshot(); w.Probe != "" && s.State != view.StateSteady {
			unrecovered++
			t.Logf("seed %d is still %s: %s", seed, s.State, s.Reason)
		}
		if len(book.ever) > 0 {
			alarms++
			t.Logf("seed %d raised %s: %d clients, %q probe, visits of %s, bounded ages %t", seed, book.everRaised(), clients, w.Probe, w.Stay, w.Age != nil)
		}
	}
	if t.Logf("%d false alarms in %d storms, and %d not over", alarms, storms, unrecovered); max(alarms, unrecovered)*100 >= storms {
		t.Fail()
	}
}

func TestCalmTimesAreGreen(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		clients int
		set     func(*sim.World)
	}{
		"visitors":           {300, func(w *sim.World) { w.Stay = 100_000 }},
		"a few visitors":     {10, func(w *sim.World) { w.Stay = 100_000 }},
		"private feeds":      {50, func(w *sim.World) { w.PrivateFeeds = true }},
		"bounded ages":       {300, func(w *sim.World) { w.Age = boundedAge }},
		"a few bounded ages": {20, func(w *sim.World) { w.Age = boundedAge }},
		"short ages":         {200, func(w *sim.World) { w.Age = func(r *rand.Rand, n int) observe.Millis { return boundedAge(r, n) / 3 } }},
		"all of them":        {300, func(w *sim.World) { w.Stay, w.PrivateFeeds, w.Age = 100_000, true, boundedAge }},
	} {
		green, ticks, reason := 0, 0, ""
		for seed := range uint64(5) {
			book := newCasebook(t)
			w := sim.New(seed, book.apply, sim.Cohort{Clients: c.clients, Delay: sim.Jittered(3000, 0)})
			w.Probe, w.Interval, w.Unscraped = observe.ProbeTap, 1000, seed%2 == 0
			c.set(w)
			for w.Run(2 * time.Second); w.Now().Sub(sim.Start) < 5*time.Minute; ticks++ {
				w.Run(time.Second)
				if s := book.fold.Snapshot(); s.AllClear {
					green++
				} else {
					reason = s.Reason
				}
			}
			if book.everRaised() != "" {
				t.Errorf("%s raised %s", name, book.everRaised())
			}
		}
		// The first client to be between streams has nothing usual to be held against.
		if t.Logf("%s: green in %d of %d ticks", name, green, ticks); green*100 < ticks*97 {
			t.Errorf("%s: not green, the last time for %q", name, reason)
		}
	}
}

func TestStrandedClientsAreNamedAmongVisitors(t *testing.T) {
	book := newCasebook(t)
	w := sim.New(1, book.apply, sim.Cohort{Name: "sdk", Clients: 270, Delay: sim.Jittered(3000, 0)},
		sim.Cohort{Name: "sdk", Clients: 30, Delay: sim.Jittered(1000, 0), StopsOnRefusal: true})
	w.Probe, w.Interval, w.Stay = observe.ProbeTap, 1000, 300_000
	w.Run(time.Minute)
	w.Outage(2 * time.Second)
	for range 60 {
		if w.Run(time.Second); book.fold.Snapshot().AllClear {
			t.Fatal("green while clients are missing")
		}
	}
	if book.evidence("stranded") == "" || !book.ever["stranded"] {
		t.Errorf("findings %v, undecided %v", book.findings, book.hints)
	}
}
