package diagnose_test

import (
	"slices"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/production"
)

// roll drains a quarter of the servers at a time, until so many have had their turn.
func (h *history) roll(servers, drain int) {
	for batch := range slices.Chunk(h.Servers[:servers], max(1, len(h.Servers)/4)) {
		for _, s := range batch {
			h.Drain(s, drain, 8, false)
		}
		h.run(drain + 18)
	}
}

// strand crashes some servers, and a share of their clients give up.
func (h *history) strand(servers int, share float64) {
	h.GiveUp = share
	for _, s := range h.Servers[:servers] {
		h.Crash(s, 20)
	}
	h.GiveUp = 0
}

// flatHistory has a steady demand, and in one case of three from 8 to 19 servers.
func flatHistory(seed uint64) *history {
	h := newHistory(seed)
	if few := h.Tier; seed%3 == 0 {
		h.Tier = production.New(seed, max(few.Streams, 1000), few.Visit, 8+h.rng.IntN(12), few.Scrape, h.Apply)
		h.Delay, h.FromProxy, h.LostScrapes = few.Delay, few.FromProxy, few.LostScrapes
	}
	h.demand, h.Hurried = func() {}, false
	h.run(150 + 4*h.Scrape)
	return h
}

// A loss beside a drain is what metrics show worst, and some of these histories are green with clients out.
// The ceilings, out of 100, keep that from growing.
func TestLossesBesideDrains(t *testing.T) {
	testkit.Slow(t)
	for name, c := range map[string]struct {
		ceiling int
		play    func(h *history, servers int)
	}{
		"a crash after a deploy":  {4, func(h *history, n int) { h.roll(n, 30); h.run(h.rng.IntN(90)); h.strand(n, 0.5) }},
		"a deploy after a crash":  {8, func(h *history, n int) { h.strand(n, 0.5); h.run(30 + h.rng.IntN(200)); h.roll(n, 30) }},
		"half the servers crash":  {8, func(h *history, n int) { h.strand(n/2, 0.8) }},
		"a deploy strands":        {13, func(h *history, n int) { h.GiveUp = 0.6; h.roll(n, 30) }},
		"a slow deploy strands":   {38, func(h *history, n int) { h.GiveUp = 0.5; h.roll(n, 180) }},
		"a drop after a deploy":   {16, func(h *history, n int) { h.roll(n, 30); h.run(h.rng.IntN(90)); h.GiveUp = 0.7; h.Drop(0.6) }},
		"an overload in a deploy": {8, func(h *history, n int) { h.roll(n/2, 30); h.Overloaded = true; h.roll(1, 200); h.Overloaded = false }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			green := 0
			for seed := *firstSeed; seed < *firstSeed+100; seed++ {
				h := flatHistory(seed)
				c.play(h, len(h.Servers))
				if h.run(400); h.broken["green with clients out"] != "" {
					green++
				}
			}
			if t.Logf("%d of 100 were green at some time with over 15%% out", green); green > c.ceiling {
				t.Errorf("want at most %d", c.ceiling)
			}
		})
	}
}
