//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

func TestAgentsMergeAndOneKeyDropsThemAll(t *testing.T) {
	t.Parallel()
	stream := start(t, "serve", "--listen=0", "--control=0").Announced("listen") + "/flags/stream"
	one, two := start(t, "fleet", stream, "--clients=60", "--control=0"), start(t, "fleet", stream, "--clients=70", "--control=0")
	watch := startOnTerminal(t, 160, 48, "watch", "--probe", one.Announced("control"), "--probe", two.Announced("control"),
		"--interval=100ms", "--allow-actions")
	watch.await(`STEADY +130 clients`)
	watch.press("d")
	watch.await(`2 fleets`)
	watch.press("y")
	watch.await(`on 2 fleets: 130 affected`, `STEADY +recovered`)
	two.Kill()
	watch.await(`70 clients unknown`)
}

// tier is servers with an agent each, and a dashboard on them all.
type tier struct {
	b                *testing.B
	servers, sources []string
	watch            *testkit.Process
	streams          int
}

func startTier(b *testing.B, agents, each int, window, ramp time.Duration) *tier {
	b.Helper()
	t := &tier{b: b, streams: agents * each}
	for i := range agents {
		server := start(b, "serve", "--listen=0", "--control=0")
		fleet := start(b, "fleet", server.Announced("listen")+"/flags/stream", fmt.Sprint("--clients=", each), "--control=0",
			"--set=base="+window.String(), "--ramp="+ramp.String(), fmt.Sprint("--source-address=127.0.0.", i+2))
		t.servers = append(t.servers, server.Announced("control"))
		t.sources = append(t.sources, server.Announced("control"), "--probe", fleet.Announced("control"))
	}
	t.watch = start(b, append([]string{"watch", "--json", "--interval=250ms"}, t.sources...)...)
	t.allBack(0)
	return t
}

func (t *tier) allBack(storm int) *view.Snapshot {
	return awaitSnapshot(t.b, t.watch, "every stream", func(s *view.Snapshot) bool {
		return recoveredFrom(storm, t.streams)(s) && s.Streams.Active != nil && *s.Streams.Active == int64(t.streams)
	})
}

// drop cuts every stream at once, and publishes in mid-storm.
func (t *tier) drop() {
	for _, action := range []string{`{"kind": "drop", "fraction": 1}`, `{"kind": "publish"}`} {
		for _, control := range t.servers {
			post(t.b, control, action)
		}
	}
}

func (t *tier) reportRecovery(storm int) {
	s := t.allBack(storm)
	t.b.ReportMetric(float64(*s.Storm.Recovered)/1000, "s-to-recover")
	t.b.ReportMetric(float64(total(s.Arrivals.First)), "first-attempts")
	t.b.ReportMetric(*s.Arrivals.PeakPerSecond, "peak-arrivals/s")
	t.b.Logf("version %s, findings %v, doubts %v", s.Clients.Reference.Version, s.Findings, s.Doubts)
}

func BenchmarkThirtyThousandStreams(b *testing.B) {
	t := startTier(b, 3, 10_000, 8*time.Second, 10*time.Second)
	for storm := 1; b.Loop(); storm++ {
		t.drop()
		t.reportRecovery(storm)
	}
}

// BenchmarkHundredThousandStreams also times keys, on a second dashboard, for as long as the clients are
// coming back. Each process stays within 20,000 files.
func BenchmarkHundredThousandStreams(b *testing.B) {
	const agents, each, window = 8, 12_500, 30 * time.Second
	t := startTier(b, agents, each, window, window)
	term := startOnTerminal(b, 160, 48, append([]string{"watch"}, t.sources...)...)
	term.await(`STEADY`)
	term.press("c")
	var waits []time.Duration
	for storm := 1; b.Loop(); storm++ {
		t.drop()
		for began := time.Now(); time.Since(began) < window; time.Sleep(100 * time.Millisecond) {
			pressed := time.Now()
			term.press("R")
			term.await([]string{"status↑", "status↓"}[len(waits)%2])
			waits = append(waits, time.Since(pressed))
		}
		t.reportRecovery(storm)
	}
	slices.Sort(waits)
	b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "key-p50-ms")
	b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "key-p99-ms")
}
