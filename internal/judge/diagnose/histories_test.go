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

var firstSeed = flag.Uint64("first-seed", 0, "where the seeded histories begin, to try the rules on new ones")

// history is one seeded stretch of production, read from metrics alone and checked against its own count.
type history struct {
	*production.Tier
	*monitor.Analyzer
	rng   *rand.Rand
	about string
	// demand moves it every second.
	demand func()

	outFor, backFor, green int
	gaveUp                 bool
	// broken holds the first breach of each property.
	broken map[string]string
}

func newHistory(seed uint64) *history {
	rng := rand.New(rand.NewPCG(seed, 11))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, rng.Float64()) }
	h := &history{Analyzer: monitor.NewAnalyzer(), rng: rng, broken: map[string]string{}}
	scrape := []int{1, 2, 5, 10, 15, 15, 30, 60}[rng.IntN(8)]
	h.Tier = production.New(seed, between(100, 1e6), between(180, 4*3600), 2+rng.IntN(5), scrape, h.Apply)
	h.Delay, h.FromProxy, h.LostScrapes = between(1, 4), rng.IntN(2) == 0, float64(rng.IntN(2))*0.02
	if rng.IntN(4) == 0 {
		h.APIErrors = new(0.0)
	}
	shape, phase, at := rng.IntN(4), 2*math.Pi*rng.Float64(), 200+rng.IntN(600)
	step := []float64{0.5, 0.7, 1.5, 2.5}[rng.IntN(4)]
	h.Hurried = shape != 2 && rng.IntN(2) == 0
	h.demand = func() {
		switch elapsed := float64(h.Second - at); shape {
		case 1: // a day in two hours
			h.Demand = 1 + 0.4*(math.Sin(phase+float64(h.Second)/7200*2*math.Pi)-math.Sin(phase))
		case 2: // all at once
			if elapsed == 0 {
				h.Demand = step
			}
		case 3: // over five minutes
			h.Demand = 1 + (step-1)*min(1, max(0, elapsed/300))
		}
	}
	h.about = fmt.Sprintf("seed %d: %.0f streams on %d servers, visits of %.0fs, scrapes of %ds, proxy %t, demand %d (%.1f at %ds, hurried %t)",
		seed, h.Streams, len(h.Servers), h.Visit, scrape, h.FromProxy, shape, step, at, h.Hurried)
	return h
}

func (h *history) run(seconds int) {
	for range seconds {
		h.demand()
		h.Step()
		h.check()
	}
}

func (h *history) check() {
	s := h.Snapshot()
	if h.outFor++; h.Out() <= 0.15 {
		h.outFor = 0
	}
	if h.backFor++; h.Out() > 0.05 || h.Flapping {
		h.backFor = 0
	}
	if s.AllClear {
		h.green++
	}
	h.gaveUp = h.gaveUp || h.Stranded > 0
	for property, broken := range map[string]bool{
		"green with clients out": s.AllClear && h.outFor > 3*h.Scrape,
		"alarm with all back":    h.backFor > max(60, 3*h.Scrape) && s.State != view.StateSteady && s.State != view.StateNoData,
		"stranded, and none are": !h.gaveUp && slices.ContainsFunc(s.Findings, func(f view.Finding) bool { return f.ID == "stranded" }),
	} {
		if broken && h.broken[property] == "" {
			h.broken[property] = fmt.Sprintf("at %ds, %.0f%% out: %s, %s", h.Second, 100*h.Out(), s.State, s.Reason)
		}
	}
}

// routine does something that happens on an ordinary day.
func (h *history) routine() {
	drain := 20 + h.rng.IntN(40)
	switch h.rng.IntN(4) {
	case 0:
		h.about += ", deploy"
		for _, s := range slices.Clone(h.Servers) {
			down := 2 + h.rng.IntN(10)
			h.Drain(s, drain, down, false)
			h.run(drain + down + 2 + h.rng.IntN(30))
		}
	case 1:
		h.about += ", deploy with new names"
		for _, s := range slices.Clone(h.Servers) {
			h.Add()
			h.run(10)
			h.Drain(s, drain, h.rng.IntN(20), true)
			h.run(drain + 20)
		}
	case 2:
		h.about += ", autoscaling"
		h.Add()
		h.run(120)
		h.Drain(h.Servers[0], drain, 5, true)
		h.run(drain + 70)
	default:
		if h.APIErrors != nil {
			h.about += ", API errors"
			*h.APIErrors = math.Round(h.Streams / 10)
			h.run(40)
			*h.APIErrors = 0
		}
	}
}

func (h *history) incident() {
	h.about += fmt.Sprintf(", at %ds ", h.Second)
	h.backFor = 0
	crash := func(servers []*production.Server) {
		down := 1 + h.rng.IntN(40)
		for _, s := range servers {
			h.Crash(s, down)
		}
	}
	switch h.rng.IntN(6) {
	case 0:
		h.about += "one crash"
		crash(h.Servers[:1])
	case 1:
		h.about += "a crash and slow admission"
		crash(h.Servers)
		h.AcceptRate = h.Streams * h.Demand * (1/(30+120*h.rng.Float64()) + 3/h.Visit) / float64(len(h.Servers))
		h.run(200)
	case 2:
		h.about += "a drop"
		h.Delay = 1 + 20*h.rng.Float64()
		h.Drop(0.3 + 0.7*h.rng.Float64())
	case 3:
		h.about += "an overload"
		h.Overloaded = true
		h.Drop(0.8)
		h.run(60 + h.rng.IntN(180))
	case 4:
		h.about += "stranding"
		h.GiveUp = 0.3 + 0.7*h.rng.Float64()
		crash(h.Servers)
	default:
		h.about += "a crash"
		crash(h.Servers)
	}
	h.AcceptRate, h.Overloaded, h.GiveUp = 0, false, 0
}

// playHistory checks the properties of one history. An even seed has an incident.
func playHistory(t *testing.T, seed uint64) *history {
	t.Helper()
	h := newHistory(seed)
	h.run(150 + 4*h.Scrape)
	if h.routine(); seed%2 == 0 {
		h.run(h.rng.IntN(200))
		h.incident()
	}
	h.run(400)
	for property, how := range h.broken {
		t.Errorf("%s: %s %s", h.about, property, how)
	}
	return h
}

func TestRareHistories(t *testing.T) {
	for name, seeds := range map[string][]uint64{
		"a scrape is lost just before a crash":        {6126, 7408},
		"a deploy skews the sum before a crash":       {5336, 6476, 7014, 7320},
		"a deploy skews the sum before a drain":       {6463},
		"a scrape is lost as a drain begins":          {5224, 5378},
		"a steep ebb goes on through a storm":         {5008, 6160},
		"the one loaded server ebbs":                  {6107, 6134},
		"an ebb has ended by the time of a stranding": {7326},
		"a rise of demand fills in for the stranded":  {6462, 8238},
		"the first instance read had a quiet moment":  {6254},
		"a drop hits a server that seemed to drain":   {20322},
		"demand was rising before a stranding":        {21596, 23866},
		"a rise of demand ends after a stranding":     {20112, 21678},
		"a crash follows the end of a deploy's sums":  {46334, 48448, 50488},
		"clients are slow to return beside a drain":   {45722, 46000},
		"a suspicion begins before anything is usual": {47078},
		"demand jumps long after a stranding":         {22964},
	} {
		t.Run(name, func(t *testing.T) {
			for _, seed := range seeds {
				playHistory(t, seed)
			}
		})
	}
}

func TestSeededHistoriesFromMetricsAlone(t *testing.T) {
	histories := uint64(60)
	if os.Getenv("STORMWATCH_SLOW") != "" {
		histories = 500
	}
	var healthy, falseStorms, seconds, green int
	for seed := *firstSeed; seed < *firstSeed+histories; seed++ {
		h := playHistory(t, seed)
		if seed%2 == 0 {
			continue
		}
		healthy, seconds, green = healthy+1, seconds+h.Second, green+h.green
		if storm := h.Snapshot().Storm; storm != nil {
			falseStorms++
			t.Logf("%s: a storm at %s: %s", h.about, storm.Onset.Sub(production.Start), storm.Cause)
		}
	}
	t.Logf("%d of %d healthy histories raised a storm, and they were green for %.1f%% of the time", falseStorms, healthy, 100*float64(green)/float64(seconds))
	if falseStorms*100 >= max(healthy, 1) {
		t.Fail()
	}
}
