package session

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
)

// BenchmarkLockHeldByAStormPage is how long the monitor is held up by 10,000 clients that drop at once.
func BenchmarkLockHeldByAStormPage(b *testing.B) {
	var page observe.Observation
	world := sim.New(1, func(o observe.Observation) {
		if o.Probe != nil {
			page = o
		}
	}, sim.Cohort{Name: "sdk", Clients: 10_000, Delay: sim.Jittered(500, 0)})
	world.Run(2 * time.Second)
	world.Drop()
	world.Run(250 * time.Millisecond)
	for _, recorded := range []bool{false, true} {
		b.Run(fmt.Sprint("recorded=", recorded), func(b *testing.B) {
			o := Options{Clock: world.Now, Remember: recorded}
			if recorded {
				o.RecordTo = filepath.Join(b.TempDir(), "run.jsonl.gz")
			}
			s, err := New(o)
			if err != nil {
				b.Fatal(err)
			}
			s.Start(nil)
			var held time.Duration
			for b.Loop() {
				began := time.Now()
				s.Observe(page)
				held += time.Since(began)
				s.recorders.Wait()
			}
			if _, err := s.Stop(); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(held.Seconds()*1000/float64(b.N), "ms-held/op")
		})
	}
}
