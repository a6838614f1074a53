package diagnose_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"stormwatch/internal/run/monitor"
	"stormwatch/internal/testkit/production"
	"stormwatch/model/view"
)

var (
	firstSeed = flag.Uint64("first-seed", 0, "where the seeded histories begin, to score the estimator on new ones")
	seeds     = flag.Uint64("seeds", 0, "how many seeded histories to play")
	traced    = flag.Bool("trace-history", false, "log every change of state beside the truth")
)

// history is one stretch of production, read from metrics alone and checked against its own count.
type history struct {
	*production.Tier
	*monitor.Analyzer
	t     *testing.T
	rng   *rand.Rand
	about string
	// demand moves it every second.
	demand func()

	// outFor and wellFor count the seconds in a row with over 15% out, and with 95% connected.
	outFor, wellFor int
	recent          []float64
	gaveUp          bool
	said            string
	score
}

// score is how a history was read. The texts say when each fault was first seen.
type score struct {
	falseGreen, falseAlarm, falseStranded string
	// well counts the seconds in which 95% had been connected for a while, and green those of them that were.
	well, green int
	// out counts the seconds with 10% or more out, and inRange those in which the range held the truth.
	out, inRange int
	named        map[string]bool
}

func newHistory(t *testing.T, seed uint64, streams, visit float64, servers, scrape int) *history {
	t.Helper()
	h := &history{t: t, Analyzer: monitor.NewAnalyzer(), rng: rand.New(rand.NewPCG(seed, 11)), demand: func() {}}
	h.Tier, h.named = production.New(seed, streams, visit, servers, scrape, h.Apply), map[string]bool{}
	return h
}

// drawHistory draws a system, its traffic, what is scraped of it, and how its demand moves.
func drawHistory(t *testing.T, seed uint64) *history {
	t.Helper()
	rng := rand.New(rand.NewPCG(seed, 13))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, rng.Float64()) }
	sometimes := func(value float64) float64 { return value * float64(rng.IntN(3)/2) }
	h := newHistory(t, seed, between(200, 1e6), between(180, 4*3600), []int{2, 3, 3, 4, 6, 12}[rng.IntN(6)], []int{1, 2, 5, 10, 15, 15, 30, 60}[rng.IntN(8)])
	h.View, h.Delay, h.Delists = production.Views[rng.IntN(len(production.Views))], between(1, 4), rng.IntN(2) == 0
	h.LostScrapes, h.API = sometimes(0.01), between(0.002, 0.05)
	h.Traffic = production.Traffic{HeavyTail: rng.IntN(3) == 0, Bursts: sometimes(between(0.15, 0.4)), MaxLife: int(sometimes(between(300, 1800)))}

	shape, phase, at := rng.IntN(6), 2*math.Pi*rng.Float64(), 400+rng.IntN(1200)
	step := []float64{0.5, 0.7, 1.5, 2.5}[rng.IntN(4)]
	h.Hurried = shape != 4 && shape != 0 && rng.IntN(2) == 0
	day := map[int]float64{1: 86_400, 2: 86_400, 3: 7200}[shape]
	h.demand = func() {
		switch elapsed := float64(h.Second - at); {
		case day > 0:
			h.Demand = 1 + 0.4*(math.Sin(phase+float64(h.Second)/day*2*math.Pi)-math.Sin(phase))
		case shape == 4 && elapsed == 0:
			h.Demand = step
		case shape == 5:
			h.Demand = 1 + (step-1)*min(1, max(0, elapsed/300))
		}
	}
	demand := []string{"flat", "on a day's curve", "on a day's curve", "on a day's curve in two hours", "stepping to %.1f at %ds", "sliding to %.1f from %ds"}[shape]
	if shape >= 4 {
		demand = fmt.Sprintf(demand, step, at)
	}
	h.about = fmt.Sprintf("seed %d: %.0f streams on %d servers, %s each %ds, visits of %.0fs %+v, demand %s (hurried %t)",
		seed, h.Streams, len(h.Servers), h.View, h.Scrape, h.Visit, h.Traffic, demand, h.Hurried)
	return h
}

func (h *history) run(seconds int) {
	for range seconds {
		h.demand()
		h.Step()
		h.check(h.Snapshot())
	}
}

// check scores one second. "A while" is three scrapes, and at least 35 s for green and 75 s for an alarm.
func (h *history) check(s *view.Snapshot) {
	if h.outFor++; h.Out() <= 0.15 {
		h.outFor = 0
	}
	if h.wellFor++; h.Out() > 0.05 || h.Flapping {
		h.wellFor = 0
	}
	note := func(first *string, seen bool) {
		if seen && *first == "" {
			*first = fmt.Sprintf("at %ds, with %.0f%% out: %s, %s", h.Second, 100*h.Out(), s.State, s.Reason)
		}
	}
	well := h.wellFor > max(75, 3*h.Scrape)
	h.gaveUp = h.gaveUp || h.Stranded() > 0
	for _, f := range s.Findings {
		h.named[f.ID] = true
	}
	note(&h.falseGreen, s.AllClear && h.outFor > max(35, 3*h.Scrape))
	note(&h.falseAlarm, well && s.State != view.StateSteady && s.State != view.StateNoData)
	note(&h.falseStranded, !h.gaveUp && h.named["stranded"])
	if well {
		if h.well++; s.AllClear {
			h.green++
		}
	}
	// The range is as of the latest readings, so it is held against the truth over two scrapes.
	h.recent = append(h.recent[max(0, len(h.recent)-2*h.Scrape-5):], h.Missing())
	if m, slack := s.Streams.Missing, 0.02*(h.Connected()+h.Missing()); h.Out() >= 0.1 {
		if h.out++; m != nil && float64(m.Low)-slack <= slices.Max(h.recent) && slices.Min(h.recent) <= float64(m.High)+slack {
			h.inRange++
		}
	}
	if *traced {
		if said := fmt.Sprint(s.State, s.AllClear, h.Second/30); said != h.said {
			h.said = said
			h.t.Logf("%4ds %.0f out of %.0f | %v | %s %t: %s", h.Second, h.Missing(), h.Connected()+h.Missing(), s.Streams.Missing, s.State, s.AllClear, s.Reason)
		}
	}
}

// roll replaces the servers, a quarter of them at a time. With fresh set, the new ones have new names.
func (h *history) roll(drain int, fresh bool) {
	old := slices.Clone(h.Servers)
	for batch := range slices.Chunk(old, max(1, len(old)/4)) {
		down := 2 + h.rng.IntN(10)
		for range batch {
			if fresh {
				h.Add()
			}
		}
		h.run(10)
		for _, s := range batch {
			h.Drain(s, drain, down, fresh)
		}
		h.run(drain + down + 2 + h.rng.IntN(20))
	}
}

func (h *history) crash(servers []*production.Server, down int) {
	for _, s := range servers {
		h.Crash(s, down)
	}
}

// routine does something that happens on an ordinary day.
func (h *history) routine() {
	switch drain, kind := 20+h.rng.IntN(60), h.rng.IntN(4); kind {
	case 0, 1:
		h.about += fmt.Sprintf(", a deploy at %ds (new names %t)", h.Second, kind == 1)
		h.roll(drain, kind == 1)
	case 2:
		h.about += ", autoscaling"
		h.Add()
		h.run(120)
		h.Drain(h.Servers[0], drain, 5, true)
		h.run(drain + 70)
	default:
		h.about += ", API errors"
		h.APIFails = true
		h.run(40)
		h.APIFails = false
	}
}

func (h *history) incident() {
	kinds := []struct {
		name string
		play func(down int)
	}{
		{"one server crashes", func(down int) { h.crash(h.Servers[:1], down) }},
		{"all crash", func(down int) { h.crash(h.Servers, down) }},
		{"all crash and admit slowly", func(down int) {
			h.crash(h.Servers, down)
			h.AcceptRate = h.Streams * h.Demand * (1/(30+120*h.rng.Float64()) + 6/h.Visit) / float64(len(h.Servers))
			h.run(200)
		}},
		{"a drop", func(int) { h.Delay = 1 + 20*h.rng.Float64(); h.Drop(0.3 + 0.7*h.rng.Float64()) }},
		{"an overload", func(down int) { h.Overloaded = true; h.Drop(0.8); h.run(60 + 4*down) }},
		{"a crash strands", func(down int) { h.GiveUp = 0.3 + 0.7*h.rng.Float64(); h.crash(h.Servers, down) }},
		{"a drop strands", func(int) { h.GiveUp = 0.7; h.Drop(0.6) }},
		{"a deploy strands", func(down int) { h.GiveUp = 0.3 + 0.5*h.rng.Float64(); h.roll(20+4*down, down%2 == 0) }},
	}
	kind := kinds[h.rng.IntN(len(kinds))]
	h.about, h.wellFor = h.about+fmt.Sprintf(", at %ds %s", h.Second, kind.name), 0
	kind.play(1 + h.rng.IntN(40))
	h.AcceptRate, h.Overloaded, h.GiveUp = 0, false, 0
}

// playHistory plays half an hour or more. An even seed has an incident.
func playHistory(t *testing.T, seed uint64) *history {
	t.Helper()
	h := drawHistory(t, seed)
	h.run(300 + h.rng.IntN(300))
	if h.routine(); seed%2 == 0 {
		h.run(h.rng.IntN(200))
		h.incident()
	}
	h.run(max(600, 1800-h.Second))
	return h
}

// The limits are those for 2,000 histories. With fewer, one case is allowed where the limit would allow none,
// and the large systems are too few to hold them to their share of green.
func TestSeededHistoriesFromMetricsAlone(t *testing.T) {
	t.Parallel()
	histories := *seeds
	if histories == 0 {
		if histories = 60; os.Getenv("STORMWATCH_SLOW") != "" {
			histories = 200
		}
	}
	var falseGreen, falseAlarm, falseStranded, healthy, falseStorms int
	var all, large score
	for seed := *firstSeed; seed < *firstSeed+histories; seed++ {
		h := playHistory(t, seed)
		count := func(n *int, fault, seen string) {
			if seen != "" {
				*n++
				t.Logf("%s: %s %s", h.about, fault, seen)
			}
		}
		count(&falseGreen, "FALSE GREEN", h.falseGreen)
		count(&falseAlarm, "FALSE ALARM", h.falseAlarm)
		count(&falseStranded, "FALSE STRANDED", h.falseStranded)
		if storm := h.Snapshot().Storm; seed%2 == 1 {
			if healthy++; storm != nil {
				count(&falseStorms, "FALSE STORM", fmt.Sprintf("at %s: %s", storm.Onset.Sub(production.Start), storm.Cause))
			}
			if h.Streams >= 10_000 {
				large.well, large.green = large.well+h.well, large.green+h.green
			}
			all.well, all.green = all.well+h.well, all.green+h.green
		}
		if testing.Verbose() && h.out-h.inRange > 100 {
			t.Logf("%s: OUT OF RANGE for %d of %ds", h.about, h.out-h.inRange, h.out)
		}
		all.out, all.inRange = all.out+h.out, all.inRange+h.inRange
	}
	share := func(part, of int) float64 { return 100 * float64(part) / float64(max(1, of)) }
	t.Logf("of %d histories, %d had a false green, %d a false alarm and %d a false stranded; the truth was in range for %.1f%% of the time with clients out",
		histories, falseGreen, falseAlarm, falseStranded, share(all.inRange, all.out))
	t.Logf("of %d healthy ones, %d raised a storm; they were green for %.1f%% of the time, and those of 10,000 clients or more for %.1f%%",
		healthy, falseStorms, share(all.green, all.well), share(large.green, large.well))
	if (falseGreen > 1 && share(falseGreen, int(histories)) >= 0.2) || (falseStorms > 1 && share(falseStorms, healthy) >= 1) ||
		share(all.inRange, all.out) < 90 || (histories >= 2000 && share(large.green, large.well) < 95) {
		t.Fail()
	}
}
