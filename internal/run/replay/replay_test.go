package replay

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stormwatch/internal/run/monitor"
	"stormwatch/internal/run/recording"
	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// record writes what play observes to a new file, and returns its path.
func record(tb testing.TB, play func(put func(observe.Observation))) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "run.jsonl.gz")
	w, err := recording.Create(path, func(error) {})
	if err != nil {
		tb.Fatal(err)
	}
	play(w.Append)
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
	return path
}

// everything spells out a snapshot with the parts that its JSON leaves out.
func everything(s *view.Snapshot) string {
	line, err := json.Marshal([]any{s, s.Log, s.EarlierArrivals, s.Settings})
	return fmt.Sprint(string(line), err, len(s.History), s.History[max(0, len(s.History)-1):])
}

// anyText is text from outside, which need not even be UTF-8.
var anyText = rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"<b>&\"'", "\x1b[2J", "two\nlines", "latin-1 \xe9", "\u2028", "7"}))

// anyObservation is of the kinds that a simulated world does not make.
func anyObservation(t *rapid.T, at time.Time) observe.Observation {
	text := func() string { return anyText.Draw(t, "text") }
	count := func() *int64 { return rapid.Ptr(rapid.Int64Range(0, 1<<40), true).Draw(t, "count") }
	counters := func() observe.Counters {
		return rapid.SampledFrom([]observe.Counters{nil, {}, {`a{b="c"}`: rapid.Float64Range(0, 1e18).Draw(t, "counter")}}).Draw(t, "counters")
	}
	o := rapid.SampledFrom([]func() observe.Observation{
		func() observe.Observation { return observe.Observation{Mark: "a mark " + text()} },
		func() observe.Observation { return observe.Observation{Warning: "a warning " + text()} },
		func() observe.Observation {
			return observe.Observation{Settings: &observe.Settings{Target: text(), Want: text(), ForgetAfter: 2000, Shown: map[string]string{text(): text()}}}
		},
		func() observe.Observation {
			states := []observe.ContactState{observe.ContactPending, observe.ContactUp, observe.ContactDown, observe.ContactRemoved}
			return observe.Observation{Contact: &observe.Contact{State: rapid.SampledFrom(states).Draw(t, "state"), Error: text()}}
		},
		func() observe.Observation {
			return observe.Observation{Reading: &observe.Reading{
				Instance: text(), Active: count(), Cap: count(), Accepted: counters(), Shed: counters(), Polls: counters(),
				Version: text(), Hash: text(), Started: at.Add(-time.Duration(rapid.Int64Range(0, 1e11).Draw(t, "uptime"))),
			}}
		},
		func() observe.Observation {
			return observe.Observation{Census: &observe.Census{Clients: []observe.Holding{{ID: text(), Cohort: text(), Version: text()}, {ID: "app", Error: text()}}}}
		},
		func() observe.Observation { return observe.Observation{Census: &observe.Census{}} },
		func() observe.Observation { return observe.Observation{Health: &observe.Health{}} },
		func() observe.Observation {
			share, lifetime := rapid.Float64Range(0, 1).Draw(t, "share"), rapid.Int64Range(0, 1e10).Draw(t, "lifetime")
			return observe.Observation{Acted: &observe.Acted{Target: text(), Action: observe.Action{Kind: observe.ActionBlackhole, Fraction: new(observe.Share(share)), For: observe.Duration(lifetime)}}}
		},
		func() observe.Observation {
			return observe.Observation{Drill: &observe.Drill{Name: text(), Steps: []observe.Step{{Name: text(), State: observe.StepDone}}}}
		},
		func() observe.Observation {
			return observe.Observation{Verdict: &observe.Verdict{Outcome: observe.Fail, Checks: []observe.Check{{Name: text(), Measured: text(), Outcome: observe.Fail}}}}
		},
	}).Draw(t, "kind")()
	o.Source = rapid.SampledFrom([]string{"", "apps", "<other>"}).Draw(t, "source")
	o.At = at.Add(-time.Duration(rapid.Int64Range(0, 2e9).Draw(t, "age"))).In(time.FixedZone("", 19800))
	return o
}

func anyRun(t *rapid.T, put func(observe.Observation)) {
	world := sim.New(rapid.Uint64().Draw(t, "seed"), put,
		sim.Cohort{Name: "sdk", Clients: rapid.IntRange(0, 40).Draw(t, "sdk"), Delay: sim.Jittered(500, 0)},
		sim.Cohort{Name: "legacy", Clients: rapid.IntRange(0, 40).Draw(t, "legacy"), Delay: sim.Fixed(1000), StopsOnRefusal: rapid.Bool().Draw(t, "stops")})
	world.Probe = rapid.SampledFrom([]observe.ProbeKind{"", observe.ProbeFleet, observe.ProbeTap}).Draw(t, "probe")
	world.Interval, world.Cap = 500, rapid.IntRange(0, 100).Draw(t, "cap")
	world.Run(2 * time.Second)
	steps := []func(){world.Drop, world.Publish, func() { world.Outage(time.Second) }, func() { world.Crash(0.6) }, func() {}}
	for range rapid.IntRange(1, 8).Draw(t, "steps") {
		rapid.SampledFrom(steps).Draw(t, "step")()
		for range rapid.IntRange(0, 3).Draw(t, "others") {
			put(anyObservation(t, world.Now()))
		}
		world.Run(time.Duration(rapid.IntRange(1, 3).Draw(t, "seconds")) * time.Second)
	}
}

func TestReplayEqualsLive(outer *testing.T) {
	testkit.Property(outer, func(t *rapid.T) {
		var want []string
		live := monitor.NewAnalyzer()
		path := record(outer, func(write func(observe.Observation)) {
			anyRun(t, func(o observe.Observation) {
				live.Apply(o)
				if write(o); o.Tick {
					want = append(want, everything(live.Snapshot()))
				}
			})
		})
		ticks := 0
		cut, err := Each(t.Context(), path, func(s *view.Snapshot) error {
			if got := everything(s); got != want[ticks] {
				return fmt.Errorf("tick %d\nreplay %s\nlive   %s", ticks, got, want[ticks])
			}
			ticks++
			return nil
		})
		if err != nil || cut || ticks != len(want) {
			t.Fatalf("%d of %d ticks, cut %v: %v", ticks, len(want), cut, err)
		}
	})
}

func TestLargePagesReplayAlikeThoughTheirListsAreReused(t *testing.T) {
	for _, kind := range []observe.ProbeKind{observe.ProbeFleet, observe.ProbeTap, observe.ProbeLog} {
		var want, got []string
		live := monitor.NewAnalyzer()
		path := record(t, func(write func(observe.Observation)) {
			world := sim.New(1, func(o observe.Observation) {
				live.Apply(o)
				if write(o); o.Tick {
					want = append(want, everything(live.Snapshot()))
				}
			}, sim.Cohort{Name: "sdk", Clients: 1000, Delay: sim.Jittered(500, 0)}, sim.Cohort{Name: "legacy", Clients: 500, Delay: sim.Fixed(1000)})
			world.Probe, world.Interval, world.RetryAfter = kind, 1000, sim.Fixed(1000)
			world.Run(2 * time.Second)
			world.Outage(2 * time.Second)
			world.Publish()
			world.Run(6 * time.Second)
		})
		if _, err := Each(t.Context(), path, func(s *view.Snapshot) error {
			got = append(got, everything(s))
			return nil
		}); err != nil || !slices.Equal(got, want) {
			t.Errorf("the replay of a %s differs from the live run (%v)", kind, err)
		}
	}
}

// tenMinutes is the run of the size and speed budget: 10,000 clients read four times a second, three
// storms with sheds, and a new version for everyone every 20 seconds.
func tenMinutes(put func(observe.Observation)) { busyRun(put, 10*time.Minute) }

func busyRun(put func(observe.Observation), length time.Duration) {
	world := sim.New(1, put,
		sim.Cohort{Name: "sdk", Clients: 9000, Delay: sim.Jittered(500, 0)},
		sim.Cohort{Name: "legacy", Clients: 1000, Delay: sim.Fixed(1000), IgnoresRetryAfter: true})
	world.RetryAfter, world.Queueing = sim.Jittered(5000, 0.2), 20
	for i := range length / (20 * time.Second) {
		world.Run(10 * time.Second)
		if i%10 == 4 {
			world.Outage(10 * time.Second)
		}
		world.Publish()
		world.Run(10 * time.Second)
	}
}

func BenchmarkTenMinuteRun(b *testing.B) {
	path := record(b, tenMinutes)
	info, err := os.Stat(path)
	if err != nil {
		b.Fatal(err)
	}
	var last *view.Snapshot
	for b.Loop() {
		if _, err := Each(b.Context(), path, func(s *view.Snapshot) error {
			last = s
			return json.NewEncoder(io.Discard).Encode(s)
		}); err != nil {
			b.Fatal(err)
		}
	}
	megabytes, speed := float64(info.Size())/1e6, float64(b.N)*last.Time.Sub(sim.Start).Seconds()/b.Elapsed().Seconds()
	b.ReportMetric(megabytes, "MB")
	b.ReportMetric(speed, "x-real-time")
	if last.Storm.Number != 3 || last.Clients.Converged != 10_000 || megabytes > 20 || speed < 100 {
		b.Errorf("%d storms, %d converged, %.1f MB (budget 20), %.0f times real time (budget 100)", last.Storm.Number, last.Clients.Converged, megabytes, speed)
	}
}
