package calm

import (
	"math"
	"math/rand/v2"
	"testing"
)

const steps, length = 210, 15

func signal(kind Kind, value func(minute float64) float64) []Signal {
	s := Signal{Kind: kind}
	for i := range steps {
		s.Values = append(s.Values, value(float64(i)))
	}
	return []Signal{s}
}

// between is value from one minute until another, and otherwise usual.
func between(from, to, value, usual float64) func(float64) float64 {
	return func(minute float64) float64 {
		if minute >= from && minute < to {
			return value
		}
		return usual
	}
}

func daily(minute float64) float64 { return 100_000 * (1 + 0.5*math.Sin(2*math.Pi*minute/1440)) }

func TestTheLastCalm(t *testing.T) {
	const recent = steps - length
	for name, c := range map[string]struct {
		signals          []Signal
		earliest, latest int
	}{
		"nothing is known":         {nil, recent, recent},
		"nothing happens":          {signal(Streams, between(0, 0, 0, 240)), recent, recent},
		"the morning's growth":     {signal(Streams, func(m float64) float64 { return daily(m - 60) }), recent, recent},
		"the evening's decline":    {signal(Streams, func(m float64) float64 { return daily(m + 600) }), recent, recent},
		"a storm that is over":     {signal(Streams, between(60, 70, 0, 240)), recent, recent},
		"a storm that just ended":  {signal(Streams, between(190, 200, 0, 240)), 175, 175},
		"stranded for three hours": {signal(Streams, between(30, steps, 150, 240)), 15, 15},
		"a twentieth is stranded":  {signal(Streams, between(100, steps, 228, 240)), 85, 85},
		"duplicates that stay":     {signal(Streams, between(100, steps, 400, 240)), 85, 85},
		"every pod is gone":        {signal(Streams, between(100, steps, math.NaN(), 240)), 85, 85},
		"a new system":             {signal(Streams, between(0, 100, math.NaN(), 240)), recent, recent},
		"refusals that go on":      {signal(Shed, between(100, steps, 5, math.NaN())), 85, 85},
		"a burst of refusals":      {signal(Shed, between(198, 201, 5, 0)), recent, recent},
		"a reconnect loop":         {signal(Accepted, between(100, steps, 50, 3)), 85, 85},
		"a slow deploy that strands": {
			signal(Streams, func(m float64) float64 { return 10_000 - 20*min(90, max(0, m-80)) }), 30, 65,
		},
		"a loss that growth covers": {
			signal(Streams, func(m float64) float64 { return daily(m-60) - between(100, steps, 8000, 0)(m) }), 85, 85,
		},
		"a second storm on top of a loss": {
			signal(Streams, func(m float64) float64 { return between(150, 155, 0, between(50, steps, 150, 240)(m))(m) }), 35, 35,
		},
	} {
		if got := Last(c.signals, steps, length); got < c.earliest || got > c.latest {
			t.Errorf("%s: the last calm begins at minute %d, want %d to %d", name, got, c.earliest, c.latest)
		}
	}
}

// Visitors stay for five minutes. A loss must always be found, and a healthy system seldom read for long.
func TestAmongVisitorsWhoComeAndGo(t *testing.T) {
	const runs = 100
	for _, clients := range []float64{1000, 100_000} {
		long := 0
		for seed := range uint64(runs) {
			rng, off := rand.New(rand.NewPCG(seed, 1)), 0.0
			healthy := signal(Streams, func(float64) float64 {
				off = 0.82*off + rng.NormFloat64()*math.Sqrt(clients*(1-0.82*0.82))
				return clients + off
			})
			if Last(healthy, steps, length) < steps-60 {
				long++
			}
			for i := 100; i < steps; i++ {
				healthy[0].Values[i] *= 0.75
			}
			if got := Last(healthy, steps, length); got > 85 {
				t.Errorf("%g clients, seed %d: a quarter were lost at minute 100, and the last calm begins at %d", clients, seed, got)
			}
		}
		if long > runs/10 {
			t.Errorf("%g clients: %d of %d healthy runs are read for over an hour", clients, long, runs)
		}
	}
}
