//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

var suggestedCommand = regexp.MustCompile(`(?m)^stormwatch watch .*`)

// pasteFirst runs the first command of some output in a shell, as a person would.
func pasteFirst(t *testing.T, output string) jsonWatch {
	t.Helper()
	command := suggestedCommand.FindString(output)
	if command == "" {
		t.Fatalf("no command in:\n%s", output)
	}
	shell := exec.Command("sh", "-c", "exec "+command+" --json --interval 100ms")
	shell.Env = append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	return jsonWatch{testkit.Start(t, shell), t}
}

// through puts a gateway before a Prometheus. It answers by itself when intercept returns true.
func through(tb testing.TB, p testkit.Prometheus, intercept func(http.ResponseWriter, *http.Request) bool) string {
	tb.Helper()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: string(p)})
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	tb.Cleanup(gateway.Close)
	return gateway.Listener.Addr().String()
}

func TestFromAPrometheusAddressToTheRightCount(t *testing.T) {
	t.Parallel()
	const page = `rt_clients{transport="ws"} %d
rt_clients{transport="sse"} %d
rt_connects_total{transport="ws"} 900
db_pool_active_connections 10
`
	pods := []*editablePage{serveEditablePage(t, fmt.Sprintf(page, 70, 50)), serveEditablePage(t, fmt.Sprintf(page, 80, 40))}
	staging := serveEditablePage(t, fmt.Sprintf(page, 9, 8)+"rt_throttled_total 3\n")
	prometheus := testkit.StartPrometheus(t, map[string][]string{"live": {pods[0].address, pods[1].address}, "staging": {staging.address}})
	prometheus.Await(t, `count(count_over_time(rt_connects_total[1m]) >= 3) == 3`)

	const flags = `--active rt_clients --accepted rt_connects_total --shed rt_throttled_total --by transport`
	output := runExpecting(t, []string{"check", "--prometheus", string(prometheus)}, 1, "# 240 now in job live.", "# 17 now in job staging.", flags)
	w := pasteFirst(t, output)
	w.shows(240, 0, nil)
	runExpecting(t, append([]string{"check", "--prometheus", string(prometheus), "--match", `job="live"`}, strings.Fields(flags)...), 0, "shed none yet")
	runExpecting(t, []string{"check", "--prometheus", string(prometheus), "--active", "rt_clients", "--shed", "rt_throtled_total"}, 1,
		"Did you mean rt_throttled_total?", "The streams of 2 jobs are added up")
	pods[0].text.Store(fmt.Sprintf(page, 70, 50) + "rt_throttled_total 25\n")
	w.shows(240, 0, 25)

	stdout, stderr, code := run(t, "watch", "--prometheus", string(prometheus))
	if code != 2 || suggestedCommand.FindString(stdout) != suggestedCommand.FindString(output) {
		t.Errorf("without a terminal, watch exits with %d:\n%s%s", code, stdout, stderr)
	}

	mistyped := startJSONWatch(t, "--prometheus", string(prometheus), "--active", "rt_client")
	mistyped.until("a Prometheus that is up, and has nothing", func(s view.Snapshot) bool {
		return len(s.Sources) == 1 && s.Sources[0].Up && strings.Contains(s.Reason, "has no recent series")
	})

	exactNames := through(t, prometheus, func(w http.ResponseWriter, r *http.Request) bool {
		refused := strings.Contains(r.FormValue("query"), "__name__=~") || strings.Contains(r.FormValue("query"), "__name__!~")
		if refused {
			w.WriteHeader(http.StatusNotImplemented)
		}
		return refused
	})
	runExpecting(t, []string{"check", "--prometheus", exactNames}, 1, "# 240 now", flags)
}

func TestThePickerSavesAndThenWatches(t *testing.T) {
	t.Parallel()
	// The first answer is late, so that the dashboard is already open when the picker takes over.
	var answers atomic.Int64
	late := time.After(2 * time.Second)
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if answers.Add(1) == 1 {
			<-late
		}
		_, _ = io.WriteString(w, "app_open_streams 40\napp_sessions 7\n")
	}))
	t.Cleanup(page.Close)
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "stormwatch.yaml"), []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	screen := startOnTerminalIn(t, dir, 80, 24, "watch", page.URL, "--record", "run.jsonl.gz", "--source-header", "X-Scope-OrgID: a")
	screen.await("CHOOSE", `> app_open_streams +40 +▇▇`, `app_sessions +7`)
	screen.press("js")
	screen.await(`> app_sessions`, "--config stormwatch-2.yaml")
	screen.press("k\r")
	screen.await("40 streams")
	screen.press("q")
	screen.awaitExit(0)

	if mine, _ := os.ReadFile(filepath.Join(dir, "stormwatch.yaml")); string(mine) != "mine" {
		t.Errorf("an existing file now holds %q", mine)
	}
	runExpecting(t, []string{"check", "--config", filepath.Join(dir, "stormwatch-2.yaml")}, 0, "active 7 app_sessions")
	runExpecting(t, []string{"replay", "--json", filepath.Join(dir, "run.jsonl.gz")}, 0, `"active":40`)
}

func TestCheckOffersAnApplicationsOwnGaugeBesideItsFrameworks(t *testing.T) {
	t.Parallel()
	page := serveEditablePage(t, "http_server_active_requests 47\napp_open_streams 40\n")
	runExpecting(t, []string{"check", page.address}, 0, "otel-http", "# 40 now", "--active app_open_streams")
}

func TestSuggestedCommandsHoldNoSecret(t *testing.T) {
	t.Parallel()
	page := serveEditablePage(t, "app_open_streams 40\n")
	output := runExpecting(t, []string{"check", "http://me:hunter2@" + page.address + "/metrics?key=hunter2", "--source-header", "X-Api-Key: hunter2"}, 1,
		"stormwatch watch http://"+page.address+"/metrics --source-header 'X-Api-Key: ${X_API_KEY}' --active app_open_streams", "STORMWATCH_BASIC_AUTH")
	if strings.Contains(output, "hunter2") {
		t.Error(output)
	}
}
