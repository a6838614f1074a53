package model_test

import (
	"fmt"
	"testing"
	"time"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// targetReadings removes the targets from left up to first, and reads the 10,000 from first on.
func targetReadings(at time.Time, round, left, first int, stormy bool) (readings []observe.Reading) {
	for i := left; i < first; i++ {
		readings = append(readings, observe.Reading{Instance: fmt.Sprint("pod-", i), Removed: true})
	}
	for i := first; i < first+10_000; i++ {
		r := server(100, float64(1000+round), 0)
		if r.Started = sim.Start.Add(-time.Hour); stormy {
			age := (round + i) % 10
			r = server(int64(10*age), float64(10*age), float64(20*age))
			r.Started = at.Add(-time.Duration(age) * time.Second)
		}
		r.Instance = fmt.Sprint("pod-", i)
		readings = append(readings, r)
	}
	return readings
}

// BenchmarkTickWithTenThousandTargets times a round of readings with its tick. In the storm every target
// restarts in turn and sheds, and a hundred leave discovery for others at each tick.
func BenchmarkTickWithTenThousandTargets(b *testing.B) {
	for _, state := range []string{"calm", "storm"} {
		b.Run(state, func(b *testing.B) {
			f, round, first := model.NewFold(), 0, 0
			play := func(stormy bool) {
				b.StopTimer()
				round++
				at := sim.Start.Add(time.Duration(round) * time.Second)
				left := first
				if stormy {
					first += 100
				}
				readings := targetReadings(at, round, left, first, stormy)
				b.StartTimer()
				for i := range readings {
					f.Apply(observe.Observation{At: at, Source: "prometheus", Reading: &readings[i]})
				}
				f.Apply(observe.Observation{At: at, Source: "prometheus", Contact: &observe.Contact{State: observe.ContactUp}})
				f.Apply(observe.Observation{At: at, Tick: true})
			}
			for range 25 {
				play(false)
			}
			for b.Loop() {
				play(state == "storm")
			}
			if (f.Snapshot().Storm != nil) != (state == "storm") {
				b.Fatal(f.Snapshot().Reason)
			}
		})
	}
}
