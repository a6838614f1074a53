//go:build unix

package e2e

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit"
)

// BenchmarkKeyToFrame times keys from the pty to an emulated screen, with the client table open in a
// storm of 10,000 clients. Run it with -benchtime 300x, which the storm outlasts.
func BenchmarkKeyToFrame(b *testing.B) {
	term := startOnTerminal(b, 160, 48, "demo", "--clients", "10000")
	term.await(allClear)
	term.press("cdy")
	term.await(`STORM`)
	var waits []time.Duration
	for b.Loop() {
		time.Sleep(rand.N(20 * time.Millisecond)) // a key falls anywhere between two frames
		pressed := time.Now()
		term.press("R")
		term.await([]string{"status↑", "status↓"}[len(waits)%2])
		waits = append(waits, time.Since(pressed))
	}
	if strings.Contains(term.screen(), allClear) {
		b.Fatal("the storm ended before the keys did: use a smaller -benchtime")
	}
	slices.Sort(waits)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "p99-ms")
}

// BenchmarkCalmDashboard gives the share of a core that watching ten idle servers takes, start included.
// Each iteration is a second: run it with -benchtime 30x.
func BenchmarkCalmDashboard(b *testing.B) {
	args := []string{"watch"}
	for range 10 {
		server := testkit.Start(b, exec.Command(binary, "serve", "--listen", "127.0.0.1:0", "--control", "127.0.0.1:0"))
		args = append(args, server.Announced("control"))
	}
	began := time.Now()
	term := startOnTerminal(b, 160, 48, args...)
	term.await(`10/10 up`)
	for b.Loop() {
		time.Sleep(time.Second)
	}
	term.press("q")
	term.awaitExit(0)
	used := term.Cmd.ProcessState.UserTime() + term.Cmd.ProcessState.SystemTime()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*used.Seconds()/time.Since(began).Seconds(), "%core")
}
