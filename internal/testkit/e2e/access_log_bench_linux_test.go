package e2e

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"stormwatch/internal/testkit"
)

// writeNginxLog writes 1,000 lines a second, all for streams: each of 100,000 addresses is refused as often as
// it is accepted. With unique set, no two lines have the same address.
func writeNginxLog(b *testing.B, lines int, unique bool) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), "access.log")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	agents := []string{"okhttp/4.12.0", "node", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"}
	w, rng := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 1))
	for i := range lines {
		end := time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC).Add(time.Duration(i) * time.Millisecond)
		client, status, lasted := i%100_000, 503, 2
		if unique {
			client = i
		}
		if rng.IntN(2) == 0 {
			status, lasted = 200, rng.IntN(95_000)
		}
		fmt.Fprintf(w, "10.%d.%d.%d - - [%s] \"GET /events HTTP/1.1\" %d 512 \"-\" %q %.3f %.3f\n", client>>16, client>>8&255, client&255,
			end.Format("02/Jan/2006:15:04:05 -0700"), status, agents[client%len(agents)], float64(end.UnixMilli())/1000, float64(lasted)/1000)
	}
	if err := w.Flush(); err != nil {
		b.Fatal(err)
	}
	return path
}

// cost runs a program to its end, and returns its CPU time in seconds, its peak memory in MB and its output.
func cost(b *testing.B, program string, args ...string) (cpu, peak float64, output string) {
	b.Helper()
	p := testkit.Start(b, exec.Command(program, args...))
	for process, err := procfs.NewProc(p.Cmd.Process.Pid); err == nil; time.Sleep(10 * time.Millisecond) {
		var status procfs.ProcStatus
		status, err = process.NewStatus()
		peak = max(peak, float64(status.VmHWM)/1e6)
	}
	if code := p.Wait(); code != 0 {
		b.Fatalf("%s: exit code %d", program, code)
	}
	return (p.Cmd.ProcessState.UserTime() + p.Cmd.ProcessState.SystemTime()).Seconds(), peak, p.Stdout.String()
}

func reportOnLog(b *testing.B, path string) (cpu, peak float64) {
	b.Helper()
	cpu, peak, report := cost(b, binary, "report", "--access-log", path, "--stream-path", "/events")
	if !strings.Contains(report, "okhttp") {
		b.Fatalf("the report has no cohorts:\n%s", report)
	}
	return cpu, peak
}

func BenchmarkAccessLogBesideGoAccess(b *testing.B) {
	goaccess := testkit.Program(b, "goaccess", "goaccess")
	path := writeNginxLog(b, 1_000_000, false)
	var ours, theirs float64
	for b.Loop() {
		cpu, _ := reportOnLog(b, path)
		ours += cpu
		cpu, _, _ = cost(b, goaccess, path, "--log-format=COMBINED", "--no-global-config", "--no-progress", "-o", path+".html")
		theirs += cpu
	}
	b.ReportMetric(ours/float64(b.N), "cpu-s/op")
	b.ReportMetric(theirs/float64(b.N), "goaccess-cpu-s/op")
	b.ReportMetric(theirs/ours, "times-as-fast")
}

func BenchmarkAccessLogOfTenMillionLines(b *testing.B) {
	for name, unique := range map[string]bool{"100k clients": false, "10M clients": true} {
		b.Run(name, func(b *testing.B) {
			path := writeNginxLog(b, 10_000_000, unique)
			for b.Loop() {
				cpu, peak := reportOnLog(b, path)
				b.ReportMetric(cpu, "cpu-s/op")
				b.ReportMetric(peak, "MB-peak")
			}
		})
	}
}
