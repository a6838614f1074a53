//go:build unix

package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// pageWithSwitch serves metrics that change once /switch has been called, and returns its URL.
func pageWithSwitch(t *testing.T, page func(switched bool) string) string {
	t.Helper()
	var switched atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/switch" {
			switched.Store(true)
		}
		fmt.Fprint(w, page(switched.Load()))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestACounterThatTurnsNaNSatisfiesNoLimit(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	stream := start(t, "serve", "--listen=0", "--control=0").Announced("listen") + "/flags/stream"
	page := pageWithSwitch(t, func(switched bool) string {
		return "open 20\nrefused{why=\"rate\"} 0\nrefused{why=\"cap\"} " + map[bool]string{false: "0\n", true: "NaN\n"}[switched]
	})
	last := runDrill(t, fmt.Sprintf(`
target: {stream: '%s', metrics: '%s', active: open, shed: refused}
fleet: [{clients: 20}]
steps: [http: {url: '%[2]s/switch'}, drop: {fraction: 1}]
expect: {shed_at_most: 0}`, stream, page), 3)
	checkNamed(t, last, "shed_at_most", observe.Inconclusive, "0 shed, but")
}

func TestConvergenceIsNotJudgedOnARolloutsOldPods(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--listen=0", "--control=0")
	var reads atomic.Int64
	page := pageWithSwitch(t, func(published bool) string {
		switch {
		case !published:
			return "held{pod=\"old\"} 1\n"
		case reads.Add(1) < 5:
			return "held{pod=\"old\"} 2\n"
		}
		return "held{pod=\"old\"} 2\nheld{pod=\"new\"} 1\n"
	})
	last := runDrill(t, fmt.Sprintf(`
target:
  stream: '%s/flags/stream'
  metrics: '%s'
  client_version: held
  client_label: pod
  server_control: '%s'
fleet: [{clients: 5}]
steps: [drop: {fraction: 1}, publish, http: {url: '%[2]s/switch'}]
expect: {converged_within: 5s}`, server.Announced("listen"), page, server.Announced("control")), 1)
	checkNamed(t, last, "converged_within", observe.Fail, "6 of 7 clients")
}

func TestTheOnlyClientNeverReturningIsNoPass(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	server := start(t, "serve", "--listen=0", "--control=0")
	tap := start(t, "tap", server.Announced("listen"), "--listen=0", "--control=0")
	start(t, "fleet", tap.Announced("listen")+"/flags/stream", "--clients=1", "--profile=eventsource", "--set=base=100ms", "--control=0")
	testkit.Eventually(t, "the stream", func() bool { return counted(t, server.Announced("control"), "stormwatch_streams_active") == 1 })
	out := awaitDrill(t, startDrill(t, "target: {probe: '"+tap.Announced("control")+"'}\nsteps: [outage: {status: 503, for: 3s}]\nexpect: {no_findings: all}"))
	if out.code == 0 || out.last.Verdict == nil {
		t.Errorf("exit code %d, verdict %+v", out.code, out.last.Verdict)
	}
}

func TestAFaultIsLiftedOnATapThatLeftDiscovery(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--listen=0", "--control=0")
	tap, other := start(t, "tap", server.Announced("listen"), "--listen=0", "--control=0"), start(t, "tap", server.Announced("listen"), "--listen=0", "--control=0")
	listing := func(p *testkit.Process) string {
		return fmt.Sprintf(`[{"targets": [%q]}]`, strings.TrimPrefix(p.Announced("control"), "http://"))
	}
	targets := testkit.WriteFile(t, "taps.json", listing(tap))
	p := startDrill(t, "target: {probe: 'file:"+targets+"'}\nsteps: [outage: {status: 503, for: 10m}, sleep: 10m]")
	awaitSnapshot(t, p, "the outage", func(s *view.Snapshot) bool { return len(s.Faults) > 0 })
	if err := os.WriteFile(targets, []byte(listing(other)), 0o600); err != nil {
		t.Fatal(err)
	}
	awaitSnapshot(t, p, "the other tap alone", func(s *view.Snapshot) bool {
		return len(s.Sources) == 1 && s.Sources[0].Up && strings.Contains(other.Announced("control"), s.Sources[0].Name)
	})
	_ = p.Cmd.Process.Signal(os.Interrupt)
	drilled(t, p, 130)
	response, err := http.Get(tap.Announced("listen") + "/flags/stream")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("the tap still answers %s", response.Status)
	}
}

func TestARunThatEndsEarlyLeavesNoEarlierResult(t *testing.T) {
	t.Parallel()
	good := testkit.WriteFile(t, "good.yaml", "fleet: [{clients: 5}]\nsteps: [sleep: 10m, exec: 'true']")
	for name, args := range map[string][]string{
		"bad file":      {testkit.WriteFile(t, "bad.yaml", "stepz: []")},
		"no file":       {},
		"no permission": {good},
		"unknown flag":  {"--colour=red", good},
		"bad theme":     {good, "--allow-actions", "--theme=nope"},
		"killed":        {good, "--allow-actions", "--json"},
	} {
		junit, page := testkit.WriteFile(t, "drill.xml", "green"), testkit.WriteFile(t, "drill.html", "green")
		p := start(t, append(append([]string{"drill"}, args...), "--junit", junit, "--report", page)...)
		if name == "killed" {
			awaitSnapshot(t, p, "the start", func(*view.Snapshot) bool { return true })
			p.Kill()
		}
		p.Wait()
		if _, err := os.Stat(page); err == nil || !strings.Contains(readText(t, junit), "<error") {
			t.Errorf("%s: the report is still there, or the JUnit file is %s", name, readText(t, junit))
		}
	}
}

func TestAFailedCommandShowsItsLastLinesAndRecordsNone(t *testing.T) {
	t.Parallel()
	tape := filepath.Join(t.TempDir(), "run.jsonl")
	p := startDrill(t, `
fleet: [{clients: 5}]
steps: [exec: 'TOKEN=hunter2; seq 100000; echo "no such $(echo deployment) for $TOKEN" >&2; exit 7']`, "--record", tape)
	drilled(t, p, 3)
	if said := p.Stderr.String(); !strings.Contains(said, "| 100000\n  | no such deployment for ***\n") {
		t.Errorf("stderr:\n%s", said)
	}
	if kept := p.Stdout.String() + recordedText(t, tape); strings.Contains(kept, "such deployment") || strings.Contains(kept, "hunter2") {
		t.Error("the output was recorded")
	}
}

func recordedText(t *testing.T, path string) string {
	t.Helper()
	text := readText(t, path)
	if unpacked, err := gzip.NewReader(strings.NewReader(text)); err == nil {
		data, _ := io.ReadAll(unpacked)
		return string(data)
	}
	return text
}

// A clean drain is no storm, and a drill still has to follow its clients until they are back.
func TestADrainThatACommandCausesIsJudged(t *testing.T) {
	t.Parallel()
	server := start(t, "serve", "--listen=0", "--control=0")
	text := fmt.Sprintf(`
target: {stream: '%s/flags/stream', metrics: '%s', server_control: '%[2]s'}
fleet: [{clients: 40, base: 1s}]
steps: [http: {url: '%[2]s/v1/actions', body: '{"kind": "drain", "over": "3s"}'}, sleep: 2s, publish]
expect: {converged_within: 30s, clients_gone_at_most: 0}`, server.Announced("listen"), server.Announced("control"))
	last := runDrill(t, text, 0)
	if checkNamed(t, last, "converged_within", observe.Pass, "40 clients in"); last.Clients.Streaming != 40 {
		t.Errorf("it ended with %+v", last.Clients.Tally)
	}
}

func TestWaitDoesNotTakePrivateFeedsForConverged(t *testing.T) {
	t.Parallel()
	feeds := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "id: %s\ndata: mine\n\n", r.URL.Query().Get("id"))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(feeds.Close)
	tap := start(t, "tap", feeds.URL, "--listen=0", "--control=0")
	for _, id := range []string{"41", "1041"} {
		start(t, "fleet", tap.Announced("listen")+"/?id="+id, "--clients=1", "--control=0")
	}
	gate := []string{"wait", "--probe", tap.Announced("control"), "--min-clients=2", "--interval=100ms", "--timeout=4s"}
	plain, wanting := start(t, gate...), start(t, append(gate, "--want=1041")...)
	if plain.Wait() == 0 || wanting.Wait() == 0 {
		t.Errorf("a gate opened:\n%s%s", plain.Stdout.String(), wanting.Stdout.String())
	}
}
