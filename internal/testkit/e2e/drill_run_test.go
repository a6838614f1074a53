//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func startDrill(t *testing.T, text string, args ...string) *testkit.Process {
	t.Helper()
	return start(t, append([]string{"drill", testkit.WriteFile(t, "drill.yaml", text), "--json", "--allow-actions"}, args...)...)
}

// runDrill runs a drill that can be repeated, to its end.
func runDrill(t *testing.T, text string, wantCode int) view.Snapshot {
	t.Helper()
	last, _ := unstarved(t, func() *testkit.Process { return startDrill(t, text) }).expect(t, wantCode)
	return last
}

func checkNamed(t *testing.T, s view.Snapshot, name string, outcome observe.Result, measured string) {
	t.Helper()
	if !slices.ContainsFunc(s.Verdict.Checks, func(c observe.Check) bool {
		return c.Name == name && c.Outcome == outcome && strings.Contains(c.Measured, measured)
	}) {
		t.Errorf("no check %s is %s with %q in %+v", name, outcome, measured, s.Verdict.Checks)
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestDrillLeavesOneVerdictEverywhere(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	junit, page, tape := filepath.Join(dir, "a.xml"), filepath.Join(dir, "a.md"), filepath.Join(dir, "a.gz")
	p := unstarved(t, func() *testkit.Process {
		_ = os.Remove(tape)
		return startDrill(t, `
fleet: [{clients: 60, profile: fixed}]
steps: [drop: {fraction: 1}, publish]
expect: {converged_within: 60s, streams_at_most: 59}`, "--junit", junit, "--report", page, "--record", tape)
	})
	last, _ := p.expect(t, 1)
	checkNamed(t, last, "converged_within", observe.Pass, "60 clients in")
	checkNamed(t, last, "streams_at_most", observe.Fail, "peak 60")

	if text := readText(t, junit); strings.Count(text, "<testcase") != 2 || strings.Count(text, "<failure") != 1 {
		t.Errorf("JUnit:\n%s", text)
	}
	if text := readText(t, page); !strings.Contains(text, "peak 60") || !strings.Contains(text, "lockstep") {
		t.Errorf("report:\n%s", text)
	}
	replayed, _, _ := run(t, "replay", tape, "--json")
	if live := slices.Collect(strings.Lines(p.Stdout.String())); !strings.HasSuffix(replayed, live[len(live)-1]) {
		t.Errorf("the replay does not end on %s", live[len(live)-1])
	}
}

func TestDrillOnATerminalShowsItsStepsAndVerdict(t *testing.T) {
	t.Parallel()
	file := testkit.WriteFile(t, "mine.yaml", "fleet: [{clients: 20}]\nsteps: [drop: {fraction: 1}]\nexpect: {converged_within: 5s}")
	term := startOnTerminal(t, 160, 48, "drill", file)
	term.await(`drill mine`, `get ready`, `drop 100%`)
	term.awaitExit(3)
	term.await(`converged_within +5s +inconclusive +no publish after the drop`, `verdict: INCONCLUSIVE`)
}

func TestDrillDoesNothingOutsideWithoutPermission(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "ran")
	file := testkit.WriteFile(t, "d.yaml", "fleet: [{clients: 5}]\nsteps: [exec: touch "+trace+"]")
	runExpecting(t, []string{"drill", file}, 2, "--allow-actions")
	runExpecting(t, []string{"drill", file, "--dry-run", "--allow-actions"}, 0, "step 2 exec touch")
	if _, err := os.Stat(trace); err == nil {
		t.Error("the command ran")
	}
}

func TestDrillLiftsFaultsAndCleansUpHoweverItEnds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		step, guard string
		signal      syscall.Signal
		code        int
		check, why  string
	}{
		"Ctrl-C":         {step: "sleep: 10m", signal: syscall.SIGINT, code: 130},
		"SIGHUP":         {step: "sleep: 10m", signal: syscall.SIGHUP, code: 129},
		"SIGTERM":        {step: "exec: {command: sleep 600, background: true}", signal: syscall.SIGTERM, code: 143},
		"abort_if":       {step: "sleep: 10m", guard: "abort_if: {streams_at_most: 5}", code: 1, check: "abort_if", why: "aborted at streams 0"},
		"unmet wait":     {step: "wait_until: {streams_at_least: 20, timeout: 3s}", code: 1, check: "step 3", why: "not within 3s: streams 0"},
		"failed command": {step: "exec: exit 7", code: 3, check: "step 3", why: "exit status 7"},
		"hung command":   {step: "exec: {command: sleep 600, timeout: 100ms}", code: 3, check: "step 3", why: "timeout of 100ms"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, trace := start(t, "serve", "--listen=0", "--control=0"), filepath.Join(t.TempDir(), "cleaned")
			stream, control := server.Announced("listen")+"/flags/stream", server.Announced("control")
			p := startDrill(t, fmt.Sprintf(`
target: {stream: '%s', metrics: '%s', server_control: '%[2]s'}
fleet: [{clients: 20}]
steps:
  - outage: {status: 503, for: 30m}
  - %s
cleanup: [exec: touch %s]
expect: {streams_at_most: 20}
%s`, stream, control, c.step, trace, c.guard))
			if c.signal != 0 {
				awaitSnapshot(t, p, "the outage", func(s *view.Snapshot) bool { return len(s.Faults) > 0 })
				_ = p.Cmd.Process.Signal(c.signal)
			}
			last, _ := drilled(t, p, c.code)
			if c.signal == 0 {
				checkNamed(t, last, c.check, map[int]observe.Result{1: observe.Fail, 3: observe.Inconclusive}[c.code], c.why)
				checkNamed(t, last, "streams_at_most", observe.Inconclusive, "")
			} else if last.Verdict != nil {
				t.Errorf("an interrupted drill has the verdict %+v", last.Verdict)
			}
			readText(t, trace)
			start(t, "fleet", stream, "--clients=1", "--control=0")
			testkit.Eventually(t, "a stream after the outage", func() bool { return counted(t, control, "stormwatch_streams_active") == 1 })
		})
	}
}

func TestDrillOnAgentsIsInconclusiveWhenOneDies(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--listen=0", "--control=0")
	stream := server.Announced("listen") + "/flags/stream"
	one, two := start(t, "fleet", stream, "--clients=30", "--control=0"), start(t, "fleet", stream, "--clients=40", "--control=0")
	text := fmt.Sprintf(`
target:
  metrics: %s
  probe: ['%s', '%s']
  publish: {http: {url: '%[1]s/v1/actions', body: '{"kind": "publish"}'}}
expect: {converged_within: 60s}
steps:
  - drop: {fraction: 1}
  - publish
`, server.Announced("control"), one.Announced("control"), two.Announced("control"))
	last := runDrill(t, text, 0)
	checkNamed(t, last, "converged_within", observe.Pass, "70 clients in")

	last, _ = drilled(t, startDrill(t, text+fmt.Sprintf(`
  - exec: kill -9 %d
  - wait_until: {converged_at_least: 100%%, for: 2s, timeout: 3s}`, two.Cmd.Process.Pid)), 3)
	if last.Clients.Unknown != 40 {
		t.Errorf("clients %+v", last.Clients.Tally)
	}
}

func TestDrillPassesAgainstNchanBehindHAProxy(t *testing.T) {
	t.Parallel()
	nchan := testkit.Nchan(t)
	proxy := testkit.StartHAProxy(t, nchan, 1000)
	last := runDrill(t, fmt.Sprintf(`
target:
  stream: %s/sub
  metrics: ['%s', '%s/status']
  health: %[1]s/healthz
  publish: {http: {url: '%[3]s/pub', body: flip}}
fleet: [{name: sdk, clients: 300, base: 2s, read_timeout: 0}]
steps:
  - publish
  - wait_until: {converged_at_least: 100%%}
  - drop: {fraction: 100%%}
  - publish
expect:
  converged_within: 60s
  shed_at_most: 0
  clients_gone_at_most: 0
  stayed_healthy: true
  no_findings: [lockstep, stranded, no-resume, split-brain]`, proxy.Front, proxy.Metrics, nchan), 0)
	checkNamed(t, last, "converged_within", observe.Pass, "300 clients in")
	if got := total(last.Arrivals.First); got != 300 || last.Clients.Streaming != 300 {
		t.Errorf("%d first attempts, %d clients streaming", got, last.Clients.Streaming)
	}
}

func TestDrillsThroughOneTapAreEachJudgedAlone(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--listen=0", "--control=0")
	tap := start(t, "tap", server.Announced("listen"), "--listen=0", "--control=0")
	target := fmt.Sprintf("target: {stream: '%s/flags/stream', probe: '%s', metrics: '%s'}\n", tap.Announced("listen"), tap.Announced("control"), server.Announced("control"))

	last := runDrill(t, target+`
fleet: [{clients: 60, profile: fixed}]
steps: [outage: {status: 503, for: 1m}, sleep: 1m]
abort_if: {shed_per_second_at_least: 10}
expect: {shed_at_most: 0}`, 1)
	checkNamed(t, last, "abort_if", observe.Fail, "shed per second")
	checkNamed(t, last, "shed_at_most", observe.Fail, "shed")

	last = runDrill(t, target+`
fleet: [{clients: 40}]
steps: [drop: {fraction: 1}]
expect: {shed_at_most: 0, no_findings: [stranded]}`, 0)
	if last.Clients.Total != 40 {
		t.Errorf("clients %+v", last.Clients.Tally)
	}
}

func TestADrillIsNotJudgedOnAnAgentsPast(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--listen=0", "--control=0")
	agent := start(t, "fleet", server.Announced("listen")+"/flags/stream", "--clients=200", "--profile=fixed", "--control=0")
	text := "target: {probe: '" + agent.Announced("control") + "'}\nexpect: {no_findings: lockstep}\n"
	runDrill(t, text+"steps: [drop: {fraction: 1}]", 1)
	runDrill(t, text+"steps: [profile: {profile: recommended}, drop: {fraction: 1}]", 0)
}
