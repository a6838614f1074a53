package diagnose_test

import (
	"fmt"
	"slices"
	"testing"

	"stormwatch/internal/run/monitor"
	"stormwatch/internal/testkit/production"
	"stormwatch/model/view"
)

// watched is a tier and the fold that reads it.
type watched struct {
	*production.Tier
	*monitor.Analyzer
}

// eachPhase plays a calm start and then a test, with the servers read at other moments each time.
func eachPhase(t *testing.T, servers int, scrapes []int, fromProxy bool, test func(t *testing.T, w watched, phase int)) {
	t.Helper()
	for _, scrape := range scrapes {
		for phase := range 12 {
			t.Run(fmt.Sprintf("%d servers each %ds, proxy %t, phase %d", servers, scrape, fromProxy, phase), func(t *testing.T) {
				fold := monitor.NewAnalyzer()
				w := watched{production.New(uint64(phase), 8000, 4000, servers, scrape, fold.Apply), fold} //nolint:gosec // not negative
				if fromProxy {
					w.View = production.HAProxy
				}
				w.play(150+4*scrape+phase, nil)
				test(t, w, phase)
			})
		}
	}
}

// play shows each second's snapshot to a check, if there is one.
func (w watched) play(seconds int, check func(*view.Snapshot)) {
	for range seconds {
		if w.Step(); check != nil {
			check(w.Snapshot())
		}
	}
}

func (w watched) deploy(check func(*view.Snapshot)) {
	for _, s := range w.Servers {
		w.Drain(s, 30, 5, false)
		w.play(50, check)
	}
}

func (w watched) crash(down int) {
	for _, s := range w.Servers {
		w.Crash(s, down)
	}
}

func (w watched) wantStorm(t *testing.T) {
	t.Helper()
	if s := w.Snapshot(); s.Storm == nil {
		t.Errorf("no storm: %s", s.Reason)
	}
}

// A deploy leaves the load uneven, so that in a crash some servers have little to lose and seem to take the others' streams.
func TestACrashSoonAfterADeployIsNoDrain(t *testing.T) {
	for _, servers := range []int{2, 5} {
		eachPhase(t, servers, []int{30, 60}, true, func(t *testing.T, w watched, phase int) {
			t.Helper()
			w.deploy(nil)
			w.play(15*phase, nil)
			w.GiveUp = 0.85
			w.crash(5)
			w.play(w.Scrape, nil)
			w.play(240, func(s *view.Snapshot) {
				if s.AllClear {
					t.Fatalf("green with %.0f%% out: %s", 100*w.Out(), s.Reason)
				}
			})
			w.wantStorm(t)
		})
	}
}

func TestALossOnEveryServerIsNoDeploy(t *testing.T) {
	for name, c := range map[string]struct {
		scrapes []int
		lose    func(watched)
	}{
		"a crash": {[]int{10, 15, 30, 60}, func(w watched) { w.crash(w.Scrape / 2) }},
		"a drop":  {[]int{2, 5, 10, 15}, func(w watched) { w.Delay = 15; w.Drop(0.6) }},
	} {
		t.Run(name, func(t *testing.T) {
			for _, servers := range []int{2, 5} {
				eachPhase(t, servers, c.scrapes, false, func(t *testing.T, w watched, _ int) {
					t.Helper()
					c.lose(w)
					w.play(240, func(s *view.Snapshot) {
						if s.Deploy != nil && s.Deploy.Done > 0 {
							t.Fatalf("a deploy, %+v: %s", s.Deploy, s.Reason)
						}
					})
					w.wantStorm(t)
				})
			}
		})
	}
}

// Discovery can list a server long after its end.
func TestServersThatAreGoneDoNotMakeACrashOfTheRestADrain(t *testing.T) {
	eachPhase(t, 4, []int{2, 5, 10}, false, func(t *testing.T, w watched, _ int) {
		t.Helper()
		for _, s := range slices.Clone(w.Servers) {
			w.Add()
			w.Drain(s, 30, 3600, false)
			w.play(50, nil)
		}
		w.play(120, nil)
		for _, s := range w.Servers[4:] {
			w.Crash(s, 25)
		}
		w.play(90, nil)
		w.wantStorm(t)
	})
}

func TestADeployInASteepFallOfDemand(t *testing.T) {
	fall := func(w watched) func(*view.Snapshot) {
		w.Hurried = true
		return func(*view.Snapshot) { w.Demand = max(0.5, w.Demand-0.5/300) }
	}
	for _, fromProxy := range []bool{false, true} {
		t.Run("is no storm", func(t *testing.T) {
			eachPhase(t, 6, []int{5, 15, 30}, fromProxy, func(t *testing.T, w watched, _ int) {
				t.Helper()
				w.deploy(fall(w))
				if w.play(200, nil); w.Snapshot().Storm != nil {
					t.Errorf("a storm: %s", w.Snapshot().Storm.Cause)
				}
			})
		})
		t.Run("is one if it strands its clients", func(t *testing.T) {
			eachPhase(t, 6, []int{5, 15, 30}, fromProxy, func(t *testing.T, w watched, _ int) {
				t.Helper()
				w.GiveUp = 0.8
				w.deploy(fall(w))
				if w.play(100, nil); w.Snapshot().AllClear {
					t.Errorf("green with %.0f%% out", 100*w.Out())
				}
				w.wantStorm(t)
			})
		})
	}
}

// staysAmiss is a check that fails on green once over a fifth of the clients have been out for three scrapes.
func (w watched) staysAmiss(t *testing.T) func(*view.Snapshot) {
	t.Helper()
	outFor := 0
	return func(s *view.Snapshot) {
		if outFor++; w.Out() <= 0.2 {
			outFor = 0
		}
		if s.AllClear && outFor > 3*w.Scrape {
			t.Fatalf("green at %ds with %.0f%% out: %s", w.Second, 100*w.Out(), s.Reason)
		}
	}
}

func TestWhatEachDrainLosesAddsUp(t *testing.T) {
	for _, fromProxy := range []bool{false, true} {
		eachPhase(t, 8, []int{2, 15}, fromProxy, func(t *testing.T, w watched, phase int) {
			t.Helper()
			check, drain := w.staysAmiss(t), 20+15*phase
			w.GiveUp = 0.4
			for _, s := range w.Servers {
				w.Drain(s, drain, 5, false)
				w.play(drain+45, check)
			}
			if w.play(120, check); w.Out() <= 0.2 {
				t.Errorf("only %.0f%% are out, so nothing was checked", 100*w.Out())
			}
		})
	}
}

func TestALaterCrashDoesNotExcuseTheStranded(t *testing.T) {
	eachPhase(t, 3, []int{2, 15}, true, func(t *testing.T, w watched, phase int) {
		t.Helper()
		check := w.staysAmiss(t)
		w.GiveUp = 0.4
		w.crash(10)
		w.GiveUp = 0
		w.play(80+10*phase, check)
		w.crash(20)
		w.play(300, check)
		s := w.Snapshot().Streams
		if missing := float64(*s.Expected - *s.Active); missing < 0.8*w.Stranded() || missing > 1.2*w.Stranded() {
			t.Errorf("%.0f streams are shown as missing, and %.0f clients gave up", missing, w.Stranded())
		}
	})
}
