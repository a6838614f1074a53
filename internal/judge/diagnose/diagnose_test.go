package diagnose_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/judge/diagnose"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// casebook judges every tick, and remembers whatever was raised.
type casebook struct {
	t               *testing.T
	fold            *model.Fold
	findings, hints []view.Finding
	ever            map[string]bool
}

func newCasebook(t *testing.T) *casebook {
	t.Helper()
	return &casebook{t: t, fold: model.NewFold(), ever: map[string]bool{}}
}

func (c *casebook) apply(o observe.Observation) {
	if c.fold.ApplyWith(o, diagnose.Judge); !o.Tick {
		return
	}
	c.findings, c.hints = c.fold.Snapshot().Findings, c.fold.Snapshot().Undecided
	for _, f := range c.findings {
		c.ever[f.ID] = true
		if f.Fix == "" || !strings.ContainsAny(f.Evidence, "0123456789") || strings.Contains(f.Evidence, "%!") {
			c.t.Errorf("finding lacks a fix or numbers: %+v", f)
		}
	}
}

func (c *casebook) everRaised() string { return strings.Join(slices.Sorted(maps.Keys(c.ever)), " ") }

// expect takes the ids in order, each undecided one with a question mark.
func (c *casebook) expect(want string) {
	c.t.Helper()
	var got []string
	for _, f := range c.findings {
		got = append(got, f.ID)
	}
	for _, f := range c.hints {
		got = append(got, f.ID+"?")
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		c.t.Errorf("want %q, got %+v and undecided %+v", want, c.findings, c.hints)
	}
}

func (c *casebook) evidence(id string) string {
	for _, f := range slices.Concat(c.findings, c.hints) {
		if f.ID == id {
			return f.Evidence
		}
	}
	return ""
}

var fullJitter = sim.Jittered(500, 0)

func drop(w *sim.World) {
	w.Drop()
	w.Run(8 * time.Second)
}

func outage(retryAfter sim.Delay) func(*sim.World) {
	return func(w *sim.World) {
		w.RetryAfter = retryAfter
		w.Outage(6 * time.Second)
		w.Run(time.Minute)
	}
}

func atTap(queueing observe.Millis, then func(*sim.World)) func(*sim.World) {
	return func(w *sim.World) {
		w.Probe, w.Queueing = observe.ProbeTap, queueing
		w.Run(10 * time.Second)
		then(w)
	}
}

func atFleet(steps ...func(*sim.World)) func(*sim.World) {
	return func(w *sim.World) {
		w.Run(10 * time.Second)
		for _, step := range steps {
			step(w)
		}
	}
}

func TestClientFaults(t *testing.T) {
	for name, c := range map[string]struct {
		cohort sim.Cohort
		play   func(*sim.World)
		want   string
	}{
		"fixed delay":               {sim.Cohort{Clients: 100, Delay: sim.Fixed(1000)}, atFleet(drop), "lockstep"},
		"no delay":                  {sim.Cohort{Clients: 100, Delay: sim.Fixed(0)}, atFleet(drop), "lockstep"},
		"too few to tell":           {sim.Cohort{Clients: 30, Delay: sim.Fixed(1000)}, atFleet(drop), "lockstep?"},
		"too few to tell at a tap":  {sim.Cohort{Clients: 200, Delay: sim.Fixed(3000)}, atTap(200, drop), "lockstep?"},
		"far too few":               {sim.Cohort{Clients: 10, Delay: sim.Fixed(1000)}, atFleet(drop), ""},
		"equal jitter":              {sim.Cohort{Clients: 100, Delay: sim.Jittered(500, 0.5)}, atFleet(drop), "narrow-jitter"},
		"short window in a fleet":   {sim.Cohort{Clients: 400, Delay: fullJitter}, atFleet(drop), ""},
		"short window at a tap":     {sim.Cohort{Clients: 400, Delay: fullJitter}, atTap(100, drop), "burst"},
		"wide window at a tap":      {sim.Cohort{Clients: 400, Delay: sim.Jittered(5000, 0)}, atTap(500, drop), ""},
		"counter never resets":      {sim.Cohort{Clients: 400, Delay: fullJitter, NeverResets: true}, atFleet(drop, drop, drop), "backoff-ratchet"},
		"counter resets":            {sim.Cohort{Clients: 400, Delay: fullJitter}, atFleet(drop, drop, drop), ""},
		"ignores Retry-After":       {sim.Cohort{Clients: 100, Delay: fullJitter, IgnoresRetryAfter: true}, atFleet(outage(sim.Fixed(10_000))), "retry-after-ignored"},
		"constant Retry-After":      {sim.Cohort{Clients: 100, Delay: fullJitter}, atFleet(outage(sim.Fixed(7000))), "retry-after-echo"},
		"random Retry-After":        {sim.Cohort{Clients: 100, Delay: fullJitter}, atFleet(outage(sim.Jittered(5000, 0.2))), ""},
		"stops on a 503":            {sim.Cohort{Clients: 100, Delay: fullJitter, StopsOnRefusal: true}, atFleet(outage(nil)), "stranded"},
		"forgets its cursor":        {sim.Cohort{Clients: 100, Delay: fullJitter, ForgetsCursor: true}, atFleet(drop), "no-resume"},
		"a fleet that runs late":    {sim.Cohort{Clients: 100, Delay: fullJitter}, atFleet(func(w *sim.World) { w.Queueing = 2000 }, drop), "generator-limited"},
		"window that does not grow": {sim.Cohort{Clients: 400, Delay: func(r *rand.Rand, _ int) observe.Millis { return fullJitter(r, 1) }}, atFleet(outage(nil)), "no-backoff"},
		"skips deltas": {sim.Cohort{Clients: 100, Delay: fullJitter, SkipsDeltas: true},
			atFleet((*sim.World).Publish, func(w *sim.World) { w.Run(7 * time.Second) }), "split-brain"},
	} {
		t.Run(name, func(t *testing.T) {
			book := newCasebook(t)
			c.play(sim.New(1, book.apply, c.cohort))
			book.expect(c.want)
			if want := strings.TrimSuffix(c.want, "lockstep?"); book.everRaised() != want {
				t.Errorf("raised along the way: %q, want %q", book.everRaised(), want)
			}
		})
	}
}

func TestFindingNamesItsCohortAndIsWithdrawnWhenContradicted(t *testing.T) {
	book, delay := newCasebook(t), sim.Fixed(1000)
	w := sim.New(1, book.apply,
		sim.Cohort{Name: "sdk", Clients: 900, Delay: fullJitter},
		sim.Cohort{Name: "legacy", Clients: 100, Delay: func(r *rand.Rand, n int) observe.Millis { return delay(r, n) }})
	atFleet(drop)(w)
	if book.expect("lockstep"); book.findings[0].Cohort != "legacy" {
		t.Errorf("cohort = %q", book.findings[0].Cohort)
	}
	delay = fullJitter
	drop(w)
	book.expect("")
}

func TestIdleTimeoutIsToldFromRepeatedCrashes(t *testing.T) {
	book := newCasebook(t)
	w := sim.New(1, book.apply, sim.Cohort{Clients: 200, Delay: fullJitter})
	w.IdleTimeout = 20_000
	w.Run(45 * time.Second)
	book.expect("periodic-drop")
	w.IdleTimeout = 0
	w.Run(70 * time.Second)
	book.expect("")

	book = newCasebook(t)
	w = sim.New(1, book.apply, sim.Cohort{Clients: 200, Delay: fullJitter})
	for _, pause := range []time.Duration{20 * time.Second, 31 * time.Second, 12 * time.Second} {
		w.Run(pause)
		w.Crash(1)
	}
	if w.Run(5 * time.Second); book.everRaised() != "" {
		t.Errorf("crashes raised %q", book.everRaised())
	}
}

func TestAFindingOutlastsTheWavesThatProvedIt(t *testing.T) {
	book := newCasebook(t)
	w := sim.New(1, book.apply, sim.Cohort{Clients: 100, Delay: fullJitter, IgnoresRetryAfter: true})
	atFleet(outage(sim.Fixed(10_000)))(w)
	for range 40 {
		drop(w)
	}
	book.expect("retry-after-ignored")
}

func TestQueueingDoesNotTurnAFixedDelayIntoNarrowJitter(t *testing.T) {
	for seed := range uint64(20) {
		book := newCasebook(t)
		w := sim.New(seed, book.apply, sim.Cohort{Clients: 300, Delay: sim.Fixed(1000)})
		w.Probe = observe.ProbeTap
		w.Run(10 * time.Second)
		for _, w.Queueing = range []observe.Millis{2500, 700, 1500, 400} {
			if drop(w); book.evidence("lockstep")+book.evidence("narrow-jitter") == "" || book.ever["narrow-jitter"] {
				t.Fatalf("seed %d, queueing %s: %+v, undecided %+v", seed, w.Queueing, book.findings, book.hints)
			}
		}
	}
}

func TestNarrowJitterAtATapTakesThreeDrops(t *testing.T) {
	book := newCasebook(t)
	w := sim.New(1, book.apply, sim.Cohort{Clients: 300, Delay: sim.Jittered(1000, 0.5)})
	atTap(20, drop)(w)
	book.expect("narrow-jitter?")
	drop(w)
	drop(w)
	book.expect("narrow-jitter")
}
