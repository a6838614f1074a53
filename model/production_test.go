package model_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit/production"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func says(t *testing.T, s *view.Snapshot, allClear bool, words string) {
	t.Helper()
	if s.AllClear != allClear || !strings.Contains(s.Reason, words) {
		t.Errorf("%s, all clear %t: %q; want %t and %q", s.State, s.AllClear, s.Reason, allClear, words)
	}
}

func play(tier *production.Tier, seconds int) {
	for range seconds {
		tier.Step()
	}
}

func TestRollingDeployIsLoggedAndNoStorm(t *testing.T) {
	for _, scrape := range []int{1, 5, 15} {
		f := model.NewFold()
		tier := production.New(1, 3000, 600, 3, scrape, f.Apply)
		play(tier, 120)
		for _, server := range slices.Clone(tier.Servers) {
			tier.Drain(server, 40, 3, false)
			play(tier, 60)
		}
		play(tier, 60)
		unknown(t, "storm", f.Snapshot().Storm)
		if !slices.ContainsFunc(f.Snapshot().Log, func(e view.LogEntry) bool { return e.Text == "deploy ended: 3 of 3 instances drained" }) {
			t.Errorf("scrapes of %ds: %v", scrape, f.Snapshot().Log)
		}
	}
}

func TestStrandingIsNotHiddenByRisingDemand(t *testing.T) {
	f := model.NewFold()
	tier := production.New(1, 5000, 7200, 2, 5, f.Apply)
	tier.Demand = 6
	play(tier, 200)
	before := tier.Connected()
	tier.GiveUp = 0.3
	tier.Drop(1)
	for tier.Connected() < before*1.05 || tier.Second < 260 {
		tier.Step()
	}
	says(t, f.Snapshot(), false, "missing")
	if got := f.Evidence().Flows.Absence; got == nil || got.Doubt != 0 || float64(got.Missing.Estimate) < 0.85*tier.Stranded() || float64(got.Missing.Estimate) > 1.15*tier.Stranded() {
		t.Errorf("shortfall %+v, with %.0f stranded", got, tier.Stranded())
	}
}

func TestAcceptingTheLevelEndsAStormAndNotTheNext(t *testing.T) {
	s := newScript(t)
	s.hold(20, server(1000, 1000, 0))
	equal(t, "state", s.hold(60, server(600, 1000, 0)).State, view.StateStuck)
	s.Apply(observe.Observation{At: s.now, AcceptLevel: true})
	got := s.hold(20, server(600, 1000, 0))
	says(t, got, true, "600 streams open")
	known(t, "expected", got.Streams.Expected, 600)
	equal(t, "logged", got.Log[len(got.Log)-1].Text, "600 streams accepted as normal")
	equal(t, "storms", s.hold(1, server(100, 1000, 0)).Storm.Number, 2)
}

func TestCounterThatSlipsBackCountsNothing(t *testing.T) {
	s := newScript(t)
	s.hold(10, server(5000, 100_000, 0))
	says(t, s.hold(1, server(5000, 99_999, 0)), false, "went back")
	got := s.hold(70, server(5000, 100_000, 0))
	known(t, "accepted", got.Accepted.Total, 0)
	says(t, got, true, "5,000 streams open")
	equal(t, "doubts a minute later", len(got.Doubts), 0)
}

func TestLogIsInOrderOfTime(t *testing.T) {
	f := model.NewFold()
	tier := production.New(1, 3000, 600, 3, 10, f.Apply)
	play(tier, 100)
	for _, server := range tier.Servers {
		tier.Crash(server, 25)
	}
	play(tier, 200)
	if log := f.Snapshot().Log; len(log) < 8 || !slices.IsSortedFunc(log, func(a, b view.LogEntry) int { return a.At.Compare(b.At) }) {
		t.Errorf("%v", log)
	}
}

// tenants is a reading with 80 streams of acme at most, and 300 for each of 30 other tenants.
func tenants(acme int64) observe.Reading {
	r := observe.Reading{Active: new(acme + 30*300), Parts: []observe.Part{{Label: "tenant", Value: "acme", Active: &acme}}}
	for i := range 30 {
		r.Parts = append(r.Parts, observe.Part{Label: "tenant", Value: fmt.Sprint("t", i), Active: new(int64(300))})
	}
	return r
}

func TestLossOfASmallGroupIsAStorm(t *testing.T) {
	s := newScript(t)
	s.hold(20, tenants(80))
	got := s.hold(30, tenants(19))
	says(t, got, false, "tenant acme: 61 of 80")
	equal(t, "rows", len(got.Groups), 21)
	equal(t, "worst", got.Groups[0].Value, "acme")
	equal(t, "the rest", got.Groups[20].Rest, true)
	var active, expected int64
	for _, g := range got.Groups {
		active, expected = active+*g.Active, expected+*g.Expected
	}
	known(t, "open streams", got.Streams.Active, active)
	known(t, "expected streams", got.Streams.Expected, expected)
	says(t, s.hold(15, tenants(80)), true, "recovered")
}

func TestTimeToRecovery(t *testing.T) {
	s := newScript(t)
	s.hold(20, server(1000, 1000, 0))
	unknown(t, "with no trend", s.hold(2, server(0, 1000, 0)).Storm.ETA)
	for second := range int64(30) {
		s.hold(1, server(10*second, float64(1000+10*second), float64(100*second)))
	}
	got := s.Snapshot().Storm
	if got.ETA == nil || (got.ETA.Duration()-70*time.Second).Abs() > 5*time.Second || !strings.Contains(got.Outlook, "the accept rate, 10/s") {
		t.Errorf("%v: %s", got.ETA, got.Outlook)
	}
	for second := range 40 {
		s.hold(1, server(290, 1290, float64(3000+100*second)))
	}
	unknown(t, "with no gain", s.Snapshot().Storm.ETA)
	says(t, s.Snapshot(), false, "no recovery at this rate")
}

func TestTimeToRecoveryUnderACapThatBeginsToRise(t *testing.T) {
	for _, rise := range []int64{3, 5, 8, 20} {
		s, shed, estimates := newScript(t), 0.0, 0
		s.hold(20, server(1000, 1000, 0))
		s.hold(2, server(0, 1000, 0))
		atCap := func(open int64) *observe.Millis {
			shed += 100
			r := server(open, float64(1000+open), shed)
			r.Cap = &open
			return s.hold(1, r).Storm.ETA
		}
		for range 8 {
			atCap(600)
		}
		for open := 600 + rise; open < 900; open += rise {
			if eta, left := atCap(open), time.Duration((970-open)/rise)*time.Second; eta != nil {
				estimates++
				if (eta.Duration() - left).Abs() > max(5*time.Second, left*40/100) {
					t.Errorf("rising by %d a second, at %d: back in %v, want %v", rise, open, eta, left)
				}
			}
		}
		if estimates < 10 {
			t.Errorf("rising by %d a second: only %d estimates", rise, estimates)
		}
	}
}

func TestQueryBesideKeepsItsSpikeAndGoesStale(t *testing.T) {
	s := newScript(t)
	for _, value := range []float64{1, 90, 2} {
		s.Apply(observe.Observation{At: s.now, Beside: &observe.Beside{Name: "db", Value: &value, Every: 1000}})
	}
	s.tick()
	got := s.tick().Beside[0]
	known(t, "value", got.Value, 2)
	equal(t, "highest", slices.MaxFunc(got.History, func(a, b view.Point) int { return int(a.ActiveHigh - b.ActiveHigh) }).ActiveHigh, 90)
	unknown(t, "after a silence", s.hold(20, server(1, 1, 0)).Beside[0].Value)
}
