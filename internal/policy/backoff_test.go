package policy

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"stormwatch/internal/testkit"

	"pgregory.net/rapid"
)

const ms = time.Millisecond

func doubling(jitter Jitter) Backoff {
	return Backoff{Base: 500 * ms, Multiplier: 2, Ceiling: 30 * time.Second, Jitter: jitter, Spread: 0.2}
}

func TestDelaysAreUniformInTheirRange(t *testing.T) {
	for name, c := range map[string]struct {
		policy              Backoff
		n                   int
		previous, low, high time.Duration
	}{
		"full, first":              {doubling(JitterFull), 0, 0, 0, 500 * ms},
		"full, fourth":             {doubling(JitterFull), 3, 0, 0, 4000 * ms},
		"full, at the ceiling":     {doubling(JitterFull), 20, 0, 0, 30000 * ms},
		"equal":                    {doubling(JitterEqual), 1, 0, 500 * ms, 1000 * ms},
		"proportional":             {doubling(JitterProportional), 1, 0, 800 * ms, 1200 * ms},
		"proportional, at ceiling": {doubling(JitterProportional), 20, 0, 24000 * ms, 36000 * ms},
		"decorrelated, first":      {doubling(JitterDecorrelated), 0, time.Hour, 500 * ms, 1500 * ms},
		"decorrelated, later":      {doubling(JitterDecorrelated), 5, 2000 * ms, 500 * ms, 6000 * ms},
		"steps with jitter":        {Backoff{Steps: []time.Duration{0, 2000 * ms}, Jitter: JitterEqual}, 7, 0, 1000 * ms, 2000 * ms},
	} {
		const draws = 10000
		random := rand.New(rand.NewPCG(1, 2))
		delays := make([]time.Duration, draws)
		for i := range delays {
			delays[i] = c.policy.Delay(c.n, c.previous, random.Float64())
		}
		slices.Sort(delays)
		// Kolmogorov-Smirnov: a uniform sample of this size strays this far once in a thousand seeds.
		var distance float64
		for i, d := range delays {
			distance = max(distance, math.Abs(float64(d-c.low)/float64(c.high-c.low)-float64(i)/draws))
		}
		if delays[0] < c.low || delays[draws-1] > c.high || distance > 0.0195 {
			t.Errorf("%s: %v to %v, %.3f from uniform; want %v to %v", name, delays[0], delays[draws-1], distance, c.low, c.high)
		}
	}
}

func TestExactSchedules(t *testing.T) {
	for name, c := range map[string]struct {
		policy Backoff
		u      float64
		wantMS []int64
	}{
		"no jitter":    {doubling(JitterNone), 0.3, []int64{500, 1000, 2000, 4000, 8000, 16000, 30000, 30000}},
		"no ceiling":   {Backoff{Base: time.Second, Multiplier: 10}, 0, []int64{1e3, 1e4, 1e5, 1e6, 1e7, Longest.Milliseconds()}},
		"steps":        {Backoff{Steps: []time.Duration{0, 10 * ms, 50 * ms}}, 0, []int64{0, 10, 50, 50}},
		"decorrelated": {doubling(JitterDecorrelated), 1, []int64{1500, 4500, 13500, 30000, 30000}},
		"hard ceiling": {
			Backoff{Base: time.Second, Multiplier: 2, Ceiling: 5 * time.Second, Jitter: JitterProportional, Spread: 0.5, HardCeiling: true},
			0, []int64{500, 1000, 2000, 4000, 5000, 5000},
		},
	} {
		var delay time.Duration
		for n, want := range c.wantMS {
			if delay = c.policy.Delay(n, delay, c.u); delay != time.Duration(want)*ms {
				t.Errorf("%s: delay %d is %v, want %dms", name, n, delay, want)
			}
		}
	}
}

func TestNoPolicyOverflows(t *testing.T) {
	span := rapid.Map(rapid.Int64Range(0, int64(Longest)), func(n int64) time.Duration { return time.Duration(n) })
	testkit.Property(t, func(t *rapid.T) {
		p := Backoff{
			Base: span.Draw(t, "base"), Multiplier: rapid.Float64Range(1, 1000).Draw(t, "multiplier"), Ceiling: span.Draw(t, "ceiling"),
			Jitter: Jitter(rapid.Uint8Max(uint8(JitterProportional)).Draw(t, "jitter")), Spread: rapid.Float64Range(0, 1).Draw(t, "spread"),
			HardCeiling: rapid.Bool().Draw(t, "hard"),
		}
		d := p.Delay(rapid.IntMin(0).Draw(t, "n"), span.Draw(t, "previous"), rapid.Float64Range(0, 1).Draw(t, "u"))
		if d < 0 || d > Longest || (p.Ceiling > 0 && p.Jitter != JitterProportional && d > p.Ceiling) {
			t.Fatalf("delay %v", d)
		}
	})
}
