package model_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const agentSize = 10_000

// recordStorms returns the observations of the start of some agents, and those of their next two storms.
func recordStorms(clients int) (start, storms []observe.Observation) {
	var all []observe.Observation
	w := sim.New(1, func(o observe.Observation) {
		if o.Source != "probe" {
			all = append(all, o)
			return
		}
		for agent := range clients / agentSize {
			all = append(all, fromAgent(fmt.Sprint("agent", agent, "-"), o))
		}
	}, sim.Cohort{Name: "sdk", Clients: agentSize, Delay: sim.Jittered(2000, 0)})
	w.Run(2 * time.Second)
	started := len(all)
	for range 2 {
		w.Outage(time.Second)
		w.Publish()
		w.Run(8 * time.Second)
	}
	return all[:started], all[started:]
}

func fromAgent(name string, o observe.Observation) observe.Observation {
	if o.Source = name; o.Probe == nil {
		return o
	}
	page := *o.Probe
	page.Clients, page.Events = slices.Clone(page.Clients), slices.Clone(page.Events)
	for i := range page.Clients {
		page.Clients[i].ID = name + page.Clients[i].ID
	}
	for i := range page.Events {
		page.Events[i].Client = name + page.Events[i].Client
	}
	o.Probe = &page
	return o
}

// BenchmarkFold counts each client report and client event as one observation.
func BenchmarkFold(b *testing.B) {
	for _, clients := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(clients), func(b *testing.B) {
			start, storms := recordStorms(clients)
			observations := 0
			for b.Loop() {
				b.StopTimer()
				f := model.NewFold()
				for _, o := range start {
					f.Apply(o)
				}
				runtime.GC()
				b.StartTimer()
				for _, o := range storms {
					f.Apply(o)
					if observations++; o.Probe != nil {
						observations += len(o.Probe.Clients) + len(o.Probe.Events)
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(observations), "ns/observation")
		})
	}
}

func heapInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkMemoryOverADay has a storm and a publish every ten minutes.
func BenchmarkMemoryOverADay(b *testing.B) {
	const clients = 10_000
	for b.Loop() {
		f := model.NewFold()
		w := sim.New(1, f.Apply, sim.Cohort{Name: "sdk", Clients: clients, Delay: sim.Jittered(2000, 0)})
		w.Interval = 1000
		empty := heapInUse()
		for storm := 1; storm <= 24*6; storm++ {
			w.Run(10 * time.Minute)
			if storm == 6 || storm == 24*6 {
				b.ReportMetric((heapInUse()-empty)/clients, fmt.Sprintf("B/client@%dh", storm/6))
			}
			w.Outage(time.Second)
			w.Publish()
		}
		runtime.KeepAlive(f)
	}
}
