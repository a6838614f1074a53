package diagnose_test

import (
	"fmt"
	"testing"

	"stormwatch/internal/testkit/production"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// These histories turn on when a server is read, or on a figure that a named scenario does not check.

func TestBareGaugesThatFallAtOnceInventNobody(t *testing.T) {
	h := newHistory(t, 1, 20_000, 7200, 3, 15)
	h.View, h.Delay = production.PodGauges, 1.1
	h.run(300)
	h.step("overload 60")
	clients, s := h.Connected()+h.Missing(), h.Snapshot()
	if m := s.Streams.Missing; float64(m.High) < h.Missing() || float64(m.High) > 1.01*clients {
		t.Errorf("%v, with %.0f of %.0f out", m, h.Missing(), clients)
	}
	if top := s.History[len(s.History)-1].ExpectedHigh; top > 1.01*clients {
		t.Errorf("the band reaches %.0f, of %.0f clients", top, clients)
	}
}

func TestOneOfTwoServersCrashesAtAnyMomentBetweenScrapes(t *testing.T) {
	for _, scrape := range []int{2, 10} {
		for moment := range 10 {
			for _, down := range []int{2, 30} {
				h := newHistory(t, uint64(moment), 5000, 1800, 2, scrape)
				h.run(300 + moment)
				h.step(fmt.Sprint("crash-one ", down))
				if h.run(200); h.falseAlarm+h.falseStranded != "" || h.Snapshot().Streams.Missing.High > h.Snapshot().Streams.Margin {
					t.Errorf("each %ds, down for %ds from %ds: %+v, and ends %s", scrape, down, moment, h.score, h.Snapshot().Reason)
				}
			}
		}
	}
}

func TestAStormLastsUntilItsClientsAreBackWhateverIsScraped(t *testing.T) {
	for _, v := range production.Views {
		for _, scrape := range []int{5, 15} {
			h := newHistory(t, 1, 5000, 1800, 3, scrape)
			h.View, h.API, h.Delay = v, 0.02, 40
			h.run(300)
			for h.Drop(0.8); h.Out() > 0.125; {
				h.run(1)
			}
			out := observe.Millis(h.Second-300) * 1000
			if h.run(400); h.Snapshot().Storm == nil || h.Snapshot().Storm.Recovered == nil || *h.Snapshot().Storm.Recovered < out {
				t.Errorf("%s each %ds: %s, with over an eighth out for %s", v, scrape, h.Snapshot().Reason, out)
			}
		}
	}
}

func TestALostScrapeOfAPodDoesNotExcuseThoseWhoWereAlreadyMissing(t *testing.T) {
	h := newHistory(t, 1, 20_000, 1200, 12, 5)
	h.View, h.API, h.GiveUp = production.PodsAndProxy, 0.05, 0.25
	h.run(300)
	h.demand = func() { // The rise hides the last of the loss from the proxy.
		if h.Second == 600 {
			h.Demand = 2
		}
	}
	h.step("deploy 100")
	h.LostScrapes = 0.05
	for range 600 {
		before := h.Snapshot().Streams.Missing.High
		if h.run(1); h.Snapshot().Streams.Missing.High < min(before*9/10, int64(h.Missing())) {
			t.Fatalf("at %ds, with %.0f out, the high end fell from %d to %v", h.Second, h.Missing(), before, h.Snapshot().Streams.Missing)
		}
	}
}

func TestALostScrapeDoesNotBringAnUndecidedStormBack(t *testing.T) {
	h := newHistory(t, 1, 20_000, 300, 3, 15)
	h.View = production.ProxyGauge
	h.run(300)
	h.step("give-up 50")
	h.step("crash 10")
	for h.run(90); h.Snapshot().State != view.StateSteady && h.Second < 3000; {
		h.run(15)
	}
	if s := h.Snapshot(); s.State != view.StateSteady || s.Storm.Recovered != nil {
		t.Fatalf("the storm was never undecided: %s, %s", s.State, s.Reason)
	}
	h.LostScrapes = 1
	h.run(15)
	if s := h.Snapshot(); s.State != view.StateSteady || s.AllClear || s.Storm.Recovered != nil {
		t.Errorf("%s, green %t: %s", s.State, s.AllClear, s.Reason)
	}
}
