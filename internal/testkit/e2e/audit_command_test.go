//go:build unix

package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

// fleetOfOne is a line of shell that runs one of our own clients.
func fleetOfOne(flags string) string {
	return binary + ` fleet "$STORMWATCH_URL" --clients 1 --control 127.0.0.1:0 ` + flags
}

// audited runs an audit to its end, and checks that the exit code tells its outcome.
func audited(t *testing.T, args ...string) (result audit.Result) {
	t.Helper()
	cmd := exec.Command(binary, append([]string{"audit", "--json"}, args...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, _ := cmd.Output()
	if err := json.Unmarshal(stdout, &result); err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	t.Logf("%s%s", &stderr, stdout)
	if code, want := cmd.ProcessState.ExitCode(), map[observe.Result]int{observe.Fail: 1, observe.Inconclusive: 3}[result.Outcome]; code != want {
		t.Errorf("exit code %d for %s", code, result.Outcome)
	}
	return result
}

func outcomeOf(result audit.Result, name string) observe.Result {
	for _, c := range result.Checks {
		if c.Name == name {
			return c.Outcome
		}
	}
	return ""
}

// noneRunning fails if a process whose id is in the file still runs, or if the file lists none.
func noneRunning(t *testing.T, idsFile string) {
	t.Helper()
	ids, err := os.ReadFile(idsFile)
	if err != nil || len(ids) == 0 {
		t.Fatalf("no process wrote its id: %v", err)
	}
	for text := range strings.FieldsSeq(string(ids)) {
		if id, _ := strconv.Atoi(text); syscall.Kill(id, 0) == nil {
			t.Errorf("process %d is still running", id)
		}
	}
}

func TestAuditSaysWhyACommandCannotBeAudited(t *testing.T) {
	t.Parallel()
	denies := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(denies.Close)
	testkit.Program(t, "curl", "curl")
	type failure struct {
		flags, script string
		want          []string
	}
	cases := map[string]failure{
		"exits at once":   {"", `echo "no such module" >&2; exit 7`, []string{"exited before it connected (exit status 7)", "no such module"}},
		"never connects":  {"--start-timeout=2s", `sleep 60 & echo $! >> "$0"; wait`, []string{"did not connect within", "$STORMWATCH_URL"}},
		"ignores SIGTERM": {"--start-timeout=2s", `trap "" TERM; sleep 60 & echo $! >> "$0"; wait`, []string{"after SIGTERM, so it was killed"}},
		"is refused":      {denies.URL + "/events?key=hunter2", fleetOfOne(""), []string{"refused the client with 403"}},
		"has no server":   {"http://" + testkit.FreeAddress(t), fleetOfOne(""), []string{"cannot be reached"}},
		"prints secrets":  {"", `echo "key $AUDITED_API_KEY at $AUDITED_DATABASE, --token swordfish"; exit 1`, []string{"key *** at postgres://***@db, --token ***"}},
		"tries TLS":       {"", strings.Replace(fleetOfOne(""), "$STORMWATCH_URL", "https${STORMWATCH_URL#http}", 1), []string{"tried TLS", "--tls"}},
		"tries no TLS":    {"--tls", strings.Replace(fleetOfOne(""), "$STORMWATCH_URL", "http${STORMWATCH_URL#https}", 1), []string{"did not use TLS"}},
		"distrusts us":    {"--tls", `env -u CURL_CA_BUNDLE -u SSL_CERT_FILE curl -sN "$STORMWATCH_URL"`, []string{"did not accept the audit's certificate", "$STORMWATCH_CA"}},
		"runs only once":  {"", `[ "$STORMWATCH_COPY" = 1 ] && exec ` + fleetOfOne(""), []string{"side by side", "--copies 1"}},
	}
	if runtime.GOOS == "linux" {
		cases["leaves its group"] = failure{"--start-timeout=2s", `setsid sleep 60 & echo $! >> "$0"; wait`, []string{"did not connect"}}
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ids := filepath.Join(t.TempDir(), "ids")
			cmd := exec.Command(binary, append(strings.Fields("audit "+c.flags), "--", "sh", "-c", `echo $$ >> "$0"; `+c.script, ids)...)
			cmd.Env = append(os.Environ(), "AUDITED_API_KEY=correct-horse", "AUDITED_DATABASE=postgres://app:battery-staple@db")
			output, _ := cmd.CombinedOutput()
			stderr, code := string(output), cmd.ProcessState.ExitCode()
			for _, want := range c.want {
				if code != 3 || !strings.Contains(stderr, want) || strings.Contains(stderr, "hunter2") {
					t.Errorf("exit code %d, and no %q in:\n%s", code, want, stderr)
				}
			}
			noneRunning(t, ids)
		})
	}
}

func TestAuditRefusesBadUsageAtOnce(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"-- no-such-program":                              `"no-such-program" was not found`,
		"node client.js":                                  "put -- before",
		"./client":                                        "put -- before",
		"--profile-out /no/such/dir.yaml -- x":            "--profile-out",
		"--listen 127.0.0.1:8082 -- x":                    "--copies 1",
		"--waive retry-aftr -- x":                         "retry-after",
		"--only nothing -- x":                             "--only",
		"--browser nowhere.html":                          "cannot be found",
		"--browser http://127.0.0.1:1 -- x":               "not both",
		"mqtt://127.0.0.1:1 --browser http://127.0.0.1:1": "ws://",
		"nats://127.0.0.1:1 --tls -- x":                   "--tls does not work",
		"--protocol mqtt -- x":                            "need UPSTREAM_URL",
	} {
		if _, stderr, code := run(t, strings.Fields("audit "+args)...); code != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit code %d, and no %q in %s", args, code, want, stderr)
		}
	}
}

func TestAnInterruptedAuditLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	ids := filepath.Join(t.TempDir(), "ids")
	cmd := exec.Command(binary, "audit", "--copies=3", "--", "sh", "-c", `echo $$ >> "$0"; exec `+fleetOfOne(""), ids)
	p := testkit.Start(t, cmd)
	testkit.Eventually(t, "three copies", func() bool {
		text, _ := os.ReadFile(ids)
		return len(strings.Fields(string(text))) >= 3
	})
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if code := p.Wait(); code != 130 {
		t.Errorf("exit code %d: %s", code, p.Stderr.String())
	}
	noneRunning(t, ids)
}

func TestAuditWaitsForAClientThatItDidNotStart(t *testing.T) {
	t.Parallel()
	p := start(t, "audit", "--time=4s", "--websocket", "--only=reconnect")
	var url string
	testkit.Eventually(t, "the URL", func() (found bool) {
		_, url, found = strings.Cut(p.Stderr.String(), "point one client at ")
		return found && strings.HasSuffix(url, "\n")
	})
	start(t, "fleet", strings.TrimSpace(url), "--clients=1", "--control=127.0.0.1:0", "--profile=fixed", "--set=base=100ms")
	if code, table := p.Wait(), p.Stdout.String(); code != 0 || !strings.Contains(table, "came back after 1 of 1 reset") {
		t.Errorf("exit code %d:\n%s%s", code, table, p.Stderr.String())
	}
}

func TestAuditSeesAClientHoldTwoStreams(t *testing.T) {
	testkit.Slow(t)
	result := audited(t, "--time=12s", "--", "sh", "-c", "exec "+fleetOfOne("--set base=100ms --set duplicate=100%"))
	if outcomeOf(result, "one-stream") != observe.Fail {
		t.Error("it was not seen")
	}
	agrees(t, result, "", "retry_on=429,502,503,504 retry_after=honour on_wrong_type=stop connect_timeout=10s")
}

func TestAnAuditsFilesAreRead(t *testing.T) {
	testkit.Slow(t)
	profile, junit := filepath.Join(t.TempDir(), "sdk.yaml"), filepath.Join(t.TempDir(), "audit.xml")
	const settings = "base=500ms multiplier=2 ceiling=2s connect_timeout=2s read_timeout=3s on_close=stop retry_after=honour"
	result := audited(t, "--time=20s", "--profile-out", profile, "--junit", junit, "--", "sh", "-c",
		"exec "+fleetOfOne("--profile fixed --set "+strings.ReplaceAll(settings, " ", " --set ")))
	agrees(t, result, "base=500ms connect_timeout=2s read_timeout=3s resume=true", "multiplier=2 ceiling=2s jitter=none on_close=stop retry_after=honour")
	if xml, _ := os.ReadFile(junit); strings.Count(string(xml), "<testcase") != len(result.Checks) || !strings.Contains(string(xml), "<failure") {
		t.Errorf("the JUnit file is:\n%s", xml)
	}
	server := start(t, "serve", "--listen=127.0.0.1:0", "--control=127.0.0.1:0")
	if _, stderr, code := run(t, "fleet", server.Announced("listen")+"/flags/stream", "--clients=2", "--control=127.0.0.1:0", "--for=300ms", "--profile", profile); code != 0 {
		t.Errorf("the fleet exits with %d: %s", code, stderr)
	}
}

func TestAClientThatNeverReconnectsIsNotPlannedToRecover(t *testing.T) {
	t.Parallel()
	profile := filepath.Join(t.TempDir(), "sdk.yaml")
	curl := testkit.Program(t, "curl", "curl")
	result := audited(t, "--only=clean-close", "--copies=6", "--profile-out", profile, "--", "sh", "-c", "exec "+curl+` -sN "$STORMWATCH_URL"`)
	agrees(t, result, "stop_on_reset=100% on_close=stop", "")
	stdout, stderr, code := run(t, "plan", "--clients=200", "--instances=2", "--accept-rate=100", "--profile", profile, "--within=2m")
	if code == 0 || !strings.Contains(stdout, "stranded") {
		t.Errorf("plan exits with %d:\n%s%s", code, stdout, stderr)
	}
}
