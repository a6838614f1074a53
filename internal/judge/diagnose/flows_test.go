package diagnose_test

import (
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
		if s = fold.Snapshot(); !s.AllClear || s.Storm.Number != 1 {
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
