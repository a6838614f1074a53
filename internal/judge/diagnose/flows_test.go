package diagnose_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"stormwatch/internal/run/monitor"
	"stormwatch/internal/testkit/production"
	"stormwatch/model/view"
)

// eachSize plays a calm start on tiers of several sizes and scrape intervals, and then a test.
func eachSize(t *testing.T, test func(t *testing.T, tier *production.Tier, fold *monitor.Analyzer)) {
	t.Helper()
	for _, streams := range []float64{50, 240, 5000, 300_000} {
		for _, scrape := range []int{1, 10, 15} {
			t.Run(fmt.Sprint(streams, " streams each ", scrape, "s"), func(t *testing.T) {
				fold := monitor.NewAnalyzer()
				tier := production.New(1, streams, 600, 2, scrape, fold.Apply)
				for range 180 {
					tier.Step()
				}
				test(t, tier, fold)
			})
		}
	}
}

// neverGreen plays some seconds, of which only the first three scrapes may be green.
func neverGreen(t *testing.T, tier *production.Tier, fold *monitor.Analyzer, seconds int) *view.Snapshot {
	t.Helper()
	alarmed := false
	for second := range seconds {
		tier.Step()
		s := fold.Snapshot()
		if s.AllClear && (alarmed || second > 3*tier.Scrape) {
			t.Fatalf("green after %ds: %s", second, s.Reason)
		}
		alarmed = alarmed || !s.AllClear
	}
	return fold.Snapshot()
}

func onlyFinding(t *testing.T, s *view.Snapshot, id string) {
	t.Helper()
	if len(s.Findings) != 1 || s.Findings[0].ID != id || slices.ContainsFunc(s.Undecided, func(f view.Finding) bool { return f.ID == "stranded" }) {
		t.Errorf("findings %+v and undecided %+v, want %s", s.Findings, s.Undecided, id)
	}
}

func TestTwoStreamsForEachLoss(t *testing.T) {
	for _, delay := range []float64{1, 3} {
		eachSize(t, func(t *testing.T, tier *production.Tier, fold *monitor.Analyzer) {
			t.Helper()
			tier.Opens, tier.Delay = 2, delay
			for range 2 {
				tier.Drop(1)
				neverGreen(t, tier, fold, 90)
			}
			onlyFinding(t, fold.Snapshot(), "duplicate-streams")
		})
	}
}

func TestFlappingIsOneStormForAsLongAsItLasts(t *testing.T) {
	eachSize(t, func(t *testing.T, tier *production.Tier, fold *monitor.Analyzer) {
		t.Helper()
		tier.Flapping = true
		s := neverGreen(t, tier, fold, 400)
		onlyFinding(t, s, "flapping")
		tier.Flapping = false
		for range 60 {
			tier.Step()
		}
		// Visitors came and went for 400 s meanwhile. Among a few hundred, chance alone could hide an eighth of them.
		if s = fold.Snapshot(); s.State != view.StateSteady || s.Streams.Missing.Low > 0 || s.Storm.Number != 1 || (!s.AllClear && tier.Streams > 1000) {
			t.Errorf("a minute later, storm %d: %s", s.Storm.Number, s.Reason)
		}
	})
}

// With no heartbeat, a server never learns that the clients whom it admits too late have left.
func TestAdmissionsThatFloodOnAreNoRecovery(t *testing.T) {
	a := &server{active: 150}
	p := newPool(t, map[string]*server{"a": a})
	p.run(60, func() { a.accepted++ })
	a.active = 0
	for second := range 200 {
		p.run(1, func() { a.active, a.accepted = a.active+12, a.accepted+12 })
		if s := p.fold.Snapshot(); s.AllClear || len(p.findings) > 0 {
			t.Fatalf("after %ds: %s, %+v", second, s.Reason, p.findings)
		}
	}
}

// progress returns the last that was said of a deploy in some seconds.
func progress(tier *production.Tier, fold *monitor.Analyzer, seconds int, last *view.Deploy) *view.Deploy {
	for range seconds {
		tier.Step()
		last = cmp.Or(fold.Snapshot().Deploy, last)
	}
	return last
}

func TestADeployCountsEveryOldInstanceAndNoSpare(t *testing.T) {
	for name, turn := range map[string]func(*production.Tier, *production.Server){
		"in place":       func(tier *production.Tier, s *production.Server) { tier.Drain(s, 30, 3, false) },
		"with new names": func(tier *production.Tier, s *production.Server) { tier.Drain(s, 30, 3, true) },
	} {
		for _, scrape := range []int{1, 5, 10} {
			fold := monitor.NewAnalyzer()
			tier := production.New(1, 3000, 36_000, 3, scrape, fold.Apply)
			last := progress(tier, fold, 120, nil)
			for _, s := range slices.Clone(tier.Servers) {
				if name == "with new names" {
					tier.Add()
				}
				last = progress(tier, fold, 15, last)
				turn(tier, s)
				last = progress(tier, fold, 45, last)
			}
			if last = progress(tier, fold, 30, last); last == nil || last.Done != 3 || last.Total != 3 || fold.Snapshot().Deploy != nil {
				t.Errorf("%s, each %ds: last %+v, and now %s", name, scrape, last, fold.Snapshot().Reason)
			}
		}
	}
}

func TestADeployCountsAnInstanceThatHadNothingToDrain(t *testing.T) {
	fold := monitor.NewAnalyzer()
	tier := production.New(1, 3000, 360_000, 2, 1, fold.Apply)
	idle := tier.Add()
	last := progress(tier, fold, 200, nil)
	tier.Drain(idle, 40, 3, false) // so that it takes none of the next one's
	tier.Drain(tier.Servers[0], 30, 3, false)
	last = progress(tier, fold, 50, last)
	tier.Drain(tier.Servers[1], 30, 3, false)
	if last = progress(tier, fold, 50, last); last == nil || last.Done != 3 || last.Total != 3 {
		t.Errorf("last %+v", last)
	}
}

func TestALossSeenOnOneInstanceFirstIsNoImbalance(t *testing.T) {
	for seed := range uint64(10) {
		fold := monitor.NewAnalyzer()
		tier := production.New(seed, 5000, 3600, 2, 30, fold.Apply)
		progress(tier, fold, 300, nil)
		for range 2 {
			tier.Delay = 2
			tier.Drop(1)
			progress(tier, fold, 200, nil)
		}
		tier.Delay = 1000
		tier.Drop(1)
		for range 30 {
			if tier.Step(); slices.ContainsFunc(fold.Snapshot().Findings, func(f view.Finding) bool { return f.ID == "imbalance" }) {
				t.Fatalf("seed %d: %+v", seed, fold.Snapshot().Findings)
			}
		}
	}
}

func TestTheChartStartsOnceEveryInstanceHasBeenRead(t *testing.T) {
	fold := monitor.NewAnalyzer()
	tier := production.New(1, 5000, 3600, 6, 30, fold.Apply)
	progress(tier, fold, 90, nil)
	measured := 0
	for _, p := range fold.Snapshot().History {
		if p.ActiveHigh < 4800 {
			t.Fatalf("%.0f streams at %s", p.ActiveHigh, p.To)
		} else if p.ActiveHigh >= 4800 {
			measured++
		}
	}
	if measured < 60 {
		t.Errorf("%d points have the streams", measured)
	}
}
