package estimator_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/ledger"
)

const scrape = 15

// world is 10,000 visitors who stay for ten minutes, with its own count of those who are missing.
type world struct {
	estimator.Estimator
	rng           *rand.Rand
	open, missing float64
	// demand scales the arrivals. renewals and api add to both counters, for each stream and in all, in a second.
	demand, renewals, api float64
	bare, blocked         bool
}

const (
	visitors = 10_000
	visit    = 600
)

func calmWorld(seed uint64, set func(*world)) *world {
	w := &world{rng: rand.New(rand.NewPCG(seed, 1)), open: visitors, demand: 1}
	if set != nil {
		set(w)
	}
	w.pass(40)
	return w
}

func (w *world) about(mean float64) float64 {
	return math.Round(mean + math.Sqrt(mean)*w.rng.NormFloat64())
}

// round cuts some streams, of which some come back. With seen unset, the ledger has not noticed.
func (w *world) round(cut, back float64, seen bool) {
	come, leave := w.about(w.demand*visitors*scrape/visit), w.about(w.open*scrape/visit)
	both := w.about((w.renewals*w.open + w.api) * scrape)
	r := ledger.Round{Seconds: scrape, Gained: come + back - leave - cut, Held: w.open * scrape, Counted: !w.bare}
	if r.Opened, r.Closed = come+back+both, leave+cut+both; w.bare {
		r.Opened, r.Closed = 0, -r.Gained
	}
	if seen {
		r.Cut, r.CutFor = cut, scrape
	}
	w.open, w.missing = w.open+r.Gained, w.missing*(1-float64(scrape)/visit)+cut-back
	r.Open = w.open
	w.Estimator = w.Step(estimator.Round{Round: r, Blocked: w.blocked})
}

func (w *world) pass(rounds int) {
	for range rounds {
		w.round(0, 0, false)
	}
}

func (w *world) green() bool {
	m := w.Estimate()
	return m.High <= estimator.MarginOf(m.Open+m.Likely)
}

var counters = map[string]func(*world){
	"a counter of visitors":   nil,
	"a bare gauge":            func(w *world) { w.bare = true },
	"streams that are capped": func(w *world) { w.renewals = 1.0 / 120 },
	"an API on the counter":   func(w *world) { w.api = 100 },
}

func eachCounter(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	for name, set := range counters {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(20) {
				test(t, calmWorld(seed, set))
			}
		})
	}
}

func TestTheLengthOfAVisitIsLearnedWhateverTheCounterCounts(t *testing.T) {
	eachCounter(t, func(t *testing.T, w *world) {
		t.Helper()
		if got := 1 / w.Baseline.Leaving; got < visit/2.5 || got > visit*2.5 {
			t.Errorf("a visit lasts %.0f s", got)
		}
	})
}

func TestALossThatComesBackIsGreenAgain(t *testing.T) {
	eachCounter(t, func(t *testing.T, w *world) {
		t.Helper()
		w.round(6000, 1000, true)
		if m := w.Estimate(); m.Low < 4500 || m.High > 5500 {
			t.Errorf("with 5,000 out: %+v", m)
		}
		w.round(0, w.missing, false)
		if w.pass(2); !w.green() || w.Estimate().Low > 200 {
			t.Errorf("with all back: %+v", w.Estimate())
		}
	})
}

// When a queue is let go, the gauge counts for a while the attempts whose clients gave up waiting.
func TestABacklogThatIsServedAddsNoClients(t *testing.T) {
	const cut, backlog = 8000, 12_000
	for _, rounds := range []float64{1, 2, 4} {
		w := calmWorld(1, nil)
		w.blocked = true
		w.round(cut, 0, true)
		w.round(0, w.missing+backlog, false)
		w.blocked = false
		for range int(rounds) {
			w.round(backlog/rounds, 0, true)
		}
		if w.pass(8); !w.green() {
			t.Errorf("after a backlog that closed over %.0f scrapes: %+v", rounds, w.Estimate())
		}
	}
}

func TestStrandedClientsStayInTheRangeUntilTheyLeave(t *testing.T) {
	eachCounter(t, func(t *testing.T, w *world) {
		t.Helper()
		w.round(8000, 4000, true)
		for w.missing > 0.15*visitors {
			if w.pass(1); w.missing < w.Estimate().Low-200 || w.missing > w.Estimate().High+200 || w.green() {
				t.Fatalf("with %.0f out: %+v", w.missing, w.Estimate())
			}
		}
		if w.pass(120); !w.green() {
			t.Errorf("half an hour later: %+v", w.Estimate())
		}
	})
}

func TestNewClientsDoNotReduceTheHighEnd(t *testing.T) {
	eachCounter(t, func(t *testing.T, w *world) {
		t.Helper()
		w.round(4000, 0, true)
		w.pass(12)
		for w.demand = 2.5; w.open < visitors; {
			if w.pass(1); w.green() {
				t.Fatalf("green with %.0f out: %+v", w.missing, w.Estimate())
			}
		}
	})
}

func TestASlowLossThatNobodySawIsNeitherGreenNorCertain(t *testing.T) {
	eachCounter(t, func(t *testing.T, w *world) {
		t.Helper()
		for range 20 {
			w.round(150, 0, false)
		}
		if m := w.Estimate(); w.green() || m.Low > 0 || m.Doubt != estimator.DemandFell {
			t.Errorf("with %.0f out: %+v", w.missing, m)
		}
	})
}

func TestADeployThatLostClientsGoesOnLosingThemWhenDemandRises(t *testing.T) {
	eachCounter(t, func(t *testing.T, w *world) {
		t.Helper()
		for round := range 16 {
			if round == 4 { // From here, new clients come as fast as the old ones are lost.
				w.demand = 1.8
			}
			if w.round(600, 380, true); w.missing > 0.15*(w.open+w.missing) && w.green() {
				t.Fatalf("green with %.0f out: %+v", w.missing, w.Estimate())
			}
		}
	})
}

func TestAGentleRiseOfDemandDoesNotBringBackThoseWhomADeployLost(t *testing.T) {
	eachCounter(t, func(t *testing.T, w *world) {
		t.Helper()
		for round := range 60 {
			if round == 12 {
				w.demand = 1.3
			}
			w.round(300, 230, true)
		}
		for w.missing > 0.15*(w.open+w.missing) {
			if w.pass(1); w.green() {
				t.Fatalf("green with %.0f out: %+v", w.missing, w.Estimate())
			}
		}
	})
}

func TestClientsWhomADeployLostCanAllComeBack(t *testing.T) {
	for _, rounds := range []int{6, 16} {
		eachCounter(t, func(t *testing.T, w *world) {
			t.Helper()
			for range 8 {
				w.round(1200, 600, true)
			}
			w.pass(rounds)
			w.round(0, w.missing, false)
			if w.pass(4); !w.green() {
				t.Errorf("with all back after %d rounds: %+v", rounds, w.Estimate())
			}
		})
	}
}

func TestClientsWhoAreOnlySlowToReturnFromADeployAreNotLost(t *testing.T) {
	eachCounter(t, func(t *testing.T, w *world) {
		t.Helper()
		for range 8 {
			w.round(800, w.missing, true)
		}
		w.round(0, w.missing, false)
		if w.pass(6); !w.green() {
			t.Errorf("with all back: %+v", w.Estimate())
		}
	})
}

func TestARushThatOvershootsWasNewClients(t *testing.T) {
	eachCounter(t, func(t *testing.T, w *world) {
		t.Helper()
		w.round(4000, 0, true)
		for w.demand = 5; w.missing > 0.15*(w.open+w.missing); {
			if w.pass(1); w.green() {
				t.Fatalf("green with %.0f out: %+v", w.missing, w.Estimate())
			}
		}
	})
}

func TestABurstOfNewVisitorsIsNoReturn(t *testing.T) {
	eachCounter(t, func(t *testing.T, w *world) {
		t.Helper()
		w.round(2800, 0, true)
		w.pass(6)
		w.demand = 2.4
		w.pass(4)
		for w.demand = 1; w.missing > 0.15*(w.open+w.missing); {
			if w.pass(1); w.green() {
				t.Fatalf("green with %.0f out: %+v", w.missing, w.Estimate())
			}
		}
	})
}

func TestClientsWhoAreBackAtOnceAfterALongTimeAreNoLongerMissing(t *testing.T) {
	eachCounter(t, func(t *testing.T, w *world) {
		t.Helper()
		w.round(6000, 0, true)
		w.pass(16)
		w.round(0, w.missing, false)
		if w.pass(4); !w.green() {
			t.Errorf("with all back: %+v", w.Estimate())
		}
	})
}

func TestADoubtIsLetGoAfterAnHour(t *testing.T) {
	w := calmWorld(1, counters["a bare gauge"])
	w.demand = 0.4
	if w.pass(1800 / scrape); w.green() {
		t.Errorf("half an hour after demand fell: %+v", w.Estimate())
	}
	if w.pass(5400 / scrape); !w.green() {
		t.Errorf("two hours after: %+v", w.Estimate())
	}
}

func TestFewerArrivalsAreFallingDemand(t *testing.T) {
	for seed := range uint64(20) {
		w := calmWorld(seed, nil)
		for w.demand = 0.4; w.open > visitors/2; {
			if w.pass(1); !w.green() {
				t.Fatalf("at %.0f streams: %+v", w.open, w.Estimate())
			}
		}
	}
}

func TestAnyRoundsGiveAnOrderedRange(t *testing.T) {
	count := rapid.SampledFrom([]float64{0, 0, 1, 7, 300, 1e6})
	testkit.Property(t, func(r *rapid.T) {
		var e estimator.Estimator
		var open float64
		for range rapid.IntRange(1, 40).Draw(r, "rounds") {
			n := func() float64 { return count.Draw(r, "") }
			so := func() bool { return rapid.Bool().Draw(r, "") }
			round := ledger.Round{
				Seconds: rapid.SampledFrom([]float64{0, 1, 5, 60, 30_000}).Draw(r, "seconds"), Open: n(), Opened: n(), Cut: n(), CutFor: n(),
				Unread: n(), Delisted: n(), Found: n(), Dead: n(), Counted: so(), Staggered: so(), Compared: so(), Emptied: so(),
			}
			if so() {
				round.Cut, round.Unread, round.Delisted, round.Found = 0, 0, 0, 0
			}
			round.Gained, round.Held, open = round.Open-open, round.Open*round.Seconds, round.Open
			round.Closed = round.Opened - round.Gained
			before := e.Estimate()
			seldom := func() bool { return !slices.Contains([]bool{so(), so()}, false) }
			next := e.Step(estimator.Round{Round: round, Blocked: seldom(), Rotating: seldom()})
			if m := next.Estimate(); !(0 <= m.Low && m.Low <= m.Likely && m.Likely <= m.High) || math.IsInf(m.High, 0) || e.Estimate() != before {
				r.Fatalf("%+v gave %+v", round, m)
			}
			e = next
		}
	})
}
