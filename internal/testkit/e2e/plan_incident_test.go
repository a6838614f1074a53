//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
)

// planFigures are the keys that a plan's observed and today share.
type planFigures struct {
	Recovers bool    `json:"recovers"`
	Settled  float64 `json:"settled_seconds"`
	Attempts float64 `json:"attempts"`
	Stranded float64 `json:"stranded"`
}

func (f planFigures) near(truth planFigures) bool {
	within := func(got, want, share float64) bool { return math.Abs(got-want) <= share*want }
	return f.Recovers == truth.Recovers && within(f.Stranded, truth.Stranded, 0.25) &&
		within(f.Settled, truth.Settled, 0.2) && within(f.Attempts, truth.Attempts, 0.2)
}

// The figures are from the clients' own count. The test's log is the table in docs/simulation.md.
func TestAPlanReplaysCapturedIncidents(t *testing.T) {
	t.Parallel()
	pods := "--match job=push --preset " + incidents + "push.yaml --client-id query:u "
	for name, c := range map[string]struct {
		flags string
		truth planFigures
		// remedy is one that must be among those that help.
		remedy string
	}{
		"mixed-clients": {
			"--match job=realtime --active rt_connected_clients --accepted rt_connects_total --shed rt_throttled_total --client-id query:user " +
				"--from 2026-12-31T00:38:00Z --to +23m",
			planFigures{false, 474, 4205, 90}, "proxy sends retry:",
		},
		"giveup":       {pods + "--from 2026-12-31T01:05:00Z --to +16m", planFigures{false, 30, 769, 104}, "keep retrying"},
		"outage-again": {pods + "--from 2026-12-31T01:05:00Z --to +16m", planFigures{true, 264, 3627, 0}, "ceiling"},
		"crash":        {pods + "--from 2026-12-26T09:15:29Z --to +12m", planFigures{true, 190, 3226, 0}, "admission rate"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := strings.Fields(fmt.Sprintf("plan --json --prometheus %s --access-log testdata/access-logs/%s.log.gz %s",
				testkit.LoadPrometheus(t, incidents+name+".om.gz"), name, c.flags))
			stdout, stderr, code := run(t, args...)
			var answer struct {
				Observed, Today planFigures
				Fitted          json.RawMessage
				Remedies        []struct {
					Name string
				}
			}
			if err := json.Unmarshal([]byte(stdout), &answer); err != nil || code != 0 {
				t.Fatalf("exit code %d, %v: %s%s", code, err, stdout, stderr)
			}
			if t.Logf("truth %+v, observed %+v, simulated %+v", c.truth, answer.Observed, answer.Today); !answer.Observed.near(c.truth) || !answer.Today.near(c.truth) {
				t.Error("too far from the clients' own count")
			}
			if !strings.Contains(fmt.Sprint(answer.Remedies), c.remedy) {
				t.Errorf("the remedies %v lack %q", answer.Remedies, c.remedy)
			}
			verdict := map[bool]int{false: 1, true: 0}[c.truth.Recovers]
			runExpecting(t, []string{"drill", testkit.WriteFile(t, "fitted.json", string(answer.Fitted)), "--simulate"}, verdict, "verdict")
		})
	}
}

func TestAPlanFromARecording(t *testing.T) {
	t.Parallel()
	tape := filepath.Join(t.TempDir(), "stranded.jsonl.gz")
	runExpecting(t, []string{"drill", "stranded", "--simulate", "--seed=77", "--record", tape}, 1, "verdict")
	plan := func(more string) []string { return append([]string{"plan", tape}, strings.Fields(more)...) }
	runExpecting(t, plan(""), 0, "they give up at a 503", "matches the incident", "shed with retry:", "•")
	runExpecting(t, plan("--shed-with retry --within 30s"), 0, "YES, this would have prevented it")
	runExpecting(t, plan("--retry-after 1s..2s --within 30s"), 1, "NO, this would not have prevented it")
	runExpecting(t, plan("--warmup-hold 0s"), 0, "{warmup_hold: 0s}")
	runExpecting(t, plan("--storm 2"), 2, "there is no storm 2")
	runExpecting(t, plan("--clients 310"), 2, "add --accept-rate")
	runExpecting(t, plan("--from now-1h"), 2, "one or the other")
	runExpecting(t, plan("--profile fixed --profile eventsource"), 2, "--cohort")
	text, _, _ := run(t, plan("--shed-with retry --print what-if")...)
	runExpecting(t, []string{"drill", testkit.WriteFile(t, "row.yaml", text), "--simulate"}, 0, "verdict")
}

// The manual's lines for nginx are what the remedy "proxy sends retry:" stands for.
func TestAProxyThatSendsRetryKeepsEventSourceAlive(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	nginx, front, plain, upstream := testkit.Program(t, "nginx", "nginx"), testkit.FreeAddress(t), testkit.FreeAddress(t), testkit.FreeAddress(t)
	serve := func() *testkit.Process {
		p := start(t, "serve", "--listen", upstream, "--control", "127.0.0.1:0")
		p.Announced("listen")
		return p
	}
	server := serve()
	advice := regexp.MustCompile("(?s)```nginx\n(.*?)```").FindStringSubmatch(testkit.Doc(t, "docs/plan.md"))[1]
	config := testkit.WriteFile(t, "nginx.conf", fmt.Sprintf(`
daemon off;
pid nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  proxy_buffering off;
  upstream pods { server %s; }
  server { listen %s; location / { proxy_pass http://pods; } }
  %s
}`, upstream, plain, strings.NewReplacer("/events", "/flags/stream", "listen 80;", "listen "+front+";").Replace(advice)))
	testkit.Start(t, exec.Command(nginx, "-e", "stderr", "-p", filepath.Dir(config), "-c", config))
	testkit.AwaitPort(t, front)
	const each = 10
	saved := startNode(t, "eventsource.js", "http://"+front+"/flags/stream", fmt.Sprint(each))
	lost := startNode(t, "eventsource.js", "http://"+plain+"/flags/stream", fmt.Sprint(each))
	awaitStreams := func(want int) {
		runExpecting(t, []string{"wait", upstream, "--min-streams", fmt.Sprint(want), "--interval=200ms", "--timeout=80s"}, 0)
	}
	awaitStreams(2 * each)
	server.Kill()
	awaitPrinted(t, lost, "gave up", each)
	serve()
	if awaitStreams(each); strings.Contains(saved.Stdout.String(), "gave up") {
		t.Error("a client behind the manual's lines gave up")
	}
}
