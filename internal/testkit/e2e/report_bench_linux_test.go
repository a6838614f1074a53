package e2e

import (
	"fmt"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"stormwatch/internal/run/recording"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
)

// recordMillion records ten agents of 100,000 clients each through two drops and a new version.
func recordMillion(b *testing.B) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), "million.jsonl.gz")
	w, err := recording.Create(path, func(error) {})
	if err != nil {
		b.Fatal(err)
	}
	agents := make([]*sim.World, 10)
	for i := range agents {
		agents[i] = sim.New(uint64(i), func(o observe.Observation) {
			if o.Source != "" {
				o.Source += fmt.Sprint(i)
			}
			if o.Source != "" || (o.Tick && i == len(agents)-1) || (o.Acted != nil && i == 0) {
				w.Append(o)
			}
		}, sim.Cohort{Name: fmt.Sprint("agent", i), Clients: 100_000, Delay: sim.Jittered(4000, 0)})
		agents[i].Interval = 1000
	}
	for second := range 40 {
		for _, agent := range agents {
			switch second {
			case 5, 25:
				agent.Drop()
			case 7:
				agent.Publish()
			}
			agent.Run(time.Second)
		}
	}
	if err := w.Close(); err != nil {
		b.Fatal(err)
	}
	return path
}

func BenchmarkReportOnAMillionClients(b *testing.B) {
	path := recordMillion(b)
	debug.FreeOSMemory()
	var peak uint64
	var cpu time.Duration
	for b.Loop() {
		report := start(b, "report", path)
		// The peak that wait4 reports would include that of this process, from before the exec.
		for process, err := procfs.NewProc(report.Cmd.Process.Pid); err == nil; time.Sleep(10 * time.Millisecond) {
			var status procfs.ProcStatus
			status, err = process.NewStatus()
			peak = max(peak, status.VmHWM)
		}
		if code := report.Wait(); code != 0 || !strings.Contains(report.Stdout.String(), "1,000,000") {
			b.Fatalf("exit code %d: %s", code, &report.Stdout)
		}
		cpu += report.Cmd.ProcessState.UserTime() + report.Cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(float64(peak)/1e6, "MB-peak")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
}
