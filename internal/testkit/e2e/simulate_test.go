//go:build unix

package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"stormwatch/internal/testkit"
)

func TestOneSeedGivesOneSimulationAndEverythingSaysThatItIsOne(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	junit, page, tape := filepath.Join(dir, "a.xml"), filepath.Join(dir, "a.md"), filepath.Join(dir, "a.gz")
	first, _, code := run(t, "drill", "restart", "--simulate", "--seed=7", "--json", "--junit", junit, "--report", page, "--record", tape)
	again, _, _ := run(t, "drill", "restart", "--simulate", "--seed=7", "--json")
	other, _, _ := run(t, "drill", "restart", "--simulate", "--seed=8", "--json")
	if code != 0 || first != again || first == other {
		t.Errorf("exit code %d; the same seed agrees: %v; another does: %v", code, first == again, first == other)
	}
	lines := strings.Split(strings.TrimSpace(first), "\n")
	if n := strings.Count(first, `"simulated":true`); n != len(lines) {
		t.Errorf("%d of %d lines say that they are simulated", n, len(lines))
	}
	if replayed, _, _ := run(t, "replay", tape, "--json"); !strings.HasSuffix(replayed, lines[len(lines)-1]+"\n") {
		t.Error("the replay ends on another snapshot")
	}
	for _, path := range []string{junit, page} {
		if !strings.Contains(strings.ToLower(readText(t, path)), "simulat") {
			t.Errorf("%s does not say that it is simulated", filepath.Ext(path))
		}
	}
}

func TestADrillTakesAProfileFromAFile(t *testing.T) {
	t.Parallel()
	profile := testkit.WriteFile(t, "mine.yaml", "base: 2s\njitter: none\n")
	runExpecting(t, []string{"drill", "lockstep", "--repaired", "--simulate", "--profile", profile}, 1, "raised: lockstep")
	last := runDrill(t, "fleet: {clients: 20, profile: '"+profile+"'}\nsteps: [drop: {fraction: 1}]\nexpect: {clients_gone_at_most: 0}", 0)
	if took := *last.Storm.Recovered; took < 2000 {
		t.Errorf("real clients were back in %s", took)
	}
}

func TestPlanAnswersAndGates(t *testing.T) {
	t.Parallel()
	plan := func(more string) []string {
		return strings.Fields("plan --clients 1000 --instances 2 --accept-rate 50 --profile eventsource " + more)
	}
	runExpecting(t, plan(""), 0, "DOES NOT RECOVER: 990 clients give up")
	runExpecting(t, plan("--within 1m"), 1, "The least change that meets it is row")
	runExpecting(t, plan("--within 1m --shed-with retry"), 0, "met today")
	runExpecting(t, plan("--clients 2000001"), 2, "2,000,000")
	runExpecting(t, plan("--event reboot"), 2, "zone-loss")
	runExpecting(t, plan("--print 99"), 2, "number of a row")

	var answer struct {
		Floor    float64 `json:"floor_seconds"`
		Today    struct{ Stranded int }
		Remedies []struct{ Set map[string]string }
	}
	text, _, _ := run(t, plan("--json")...)
	if err := json.Unmarshal([]byte(text), &answer); err != nil || answer.Floor != 10 || answer.Today.Stranded != 990 || len(answer.Remedies[0].Set) == 0 {
		t.Errorf("%v: %s", err, text)
	}
	for row, code := range map[string]int{"today": 1, "1": 0} {
		text, _, _ = run(t, plan("--print "+row)...)
		runExpecting(t, []string{"drill", testkit.WriteFile(t, "row.yaml", text), "--simulate"}, code, "verdict")
	}
}

// BenchmarkAtScale runs the two commands whose time and memory are promised.
func BenchmarkAtScale(b *testing.B) {
	million := testkit.WriteFile(b, "million.yaml", "server: {instances: 20}\nfleet: {clients: 1000000, base: 10s}\n"+
		"steps: [drop: {fraction: 1}, sleep: 2s, publish]\nexpect: {converged_within: 1m}")
	for name, args := range map[string][]string{
		"million": {"drill", million, "--simulate"},
		"plan":    strings.Fields("plan --clients 400000 --instances 20 --accept-rate 300 --profile socket.io --event restart --within 2m"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				command := exec.Command(binary, args...)
				if output, err := command.CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, output)
				}
				b.ReportMetric((command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), "cpu-s")
				if usage, ok := command.ProcessState.SysUsage().(*syscall.Rusage); ok && runtime.GOOS == "linux" {
					b.ReportMetric(float64(usage.Maxrss)*1024/1e6, "peak-MB")
				}
			}
		})
	}
}
