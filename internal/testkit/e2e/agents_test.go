//go:build unix

package e2e

import (
	"fmt"
	"testing"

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

// BenchmarkThirtyThousandStreams drops three servers' streams at once and publishes in mid-storm.
func BenchmarkThirtyThousandStreams(b *testing.B) {
	const agents, each = 3, 10_000
	var servers []string
	watchArgs := []string{"watch", "--json", "--interval=250ms"}
	for i := range agents {
		server := start(b, "serve", "--listen=0", "--control=0")
		fleet := start(b, "fleet", server.Announced("listen")+"/flags/stream", fmt.Sprint("--clients=", each), "--control=0",
			"--set=base=8s", "--ramp=10s", fmt.Sprint("--source-address=127.0.0.", i+2))
		servers = append(servers, server.Announced("control"))
		watchArgs = append(watchArgs, server.Announced("control"), "--probe", fleet.Announced("control"))
	}
	watch := start(b, watchArgs...)
	allBack := func(storm int) *view.Snapshot {
		return awaitSnapshot(b, watch, "every stream", func(s *view.Snapshot) bool {
			return recoveredFrom(storm, agents*each)(s) && s.Streams.Active != nil && *s.Streams.Active == agents*each
		})
	}
	allBack(0)
	for storm := 1; b.Loop(); storm++ {
		for _, action := range []string{`{"kind": "drop", "fraction": 1}`, `{"kind": "publish"}`} {
			for _, control := range servers {
				post(b, control, action)
			}
		}
		s := allBack(storm)
		b.ReportMetric(float64(*s.Storm.Recovered)/1000, "s-to-recover")
		b.ReportMetric(float64(total(s.Arrivals.First)), "first-attempts")
		b.ReportMetric(*s.Arrivals.PeakPerSecond, "peak-arrivals/s")
		b.Logf("version %s, findings %v, doubts %v", s.Clients.Reference.Version, s.Findings, s.Doubts)
	}
}
