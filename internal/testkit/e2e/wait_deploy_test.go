//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
)

// startGate starts a wait whose command runs until finish is called.
func startGate(t *testing.T, args ...string) (gate *testkit.Process, finish func()) {
	t.Helper()
	command := exec.Command(binary, append(args, "--", "sh", "-c", "echo deploying; cat")...)
	stdin, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	return testkit.Start(t, command), func() { stdin.Close() }
}

func expectEnd(t *testing.T, p *testkit.Process, code int, says ...string) {
	t.Helper()
	got := p.Wait()
	text := p.Stdout.String() + p.Stderr.String()
	for _, want := range says {
		if got != code || !strings.Contains(text, want) {
			t.Errorf("exit code %d, want %d and %q:\n%s", got, code, want, text)
		}
	}
}

func TestWaitRunsACommand(t *testing.T) {
	t.Parallel()
	current := append(versionsPage(t, func(int64) map[string]int { return map[string]int{"a": 7} }), "--want=7")
	with := func(args ...string) *testkit.Process {
		return start(t, slices.Concat(current, args)...)
	}
	expectEnd(t, with("--timeout=80s", "--", "sh", "-c", "echo no quota >&2; exit 7"), 1, "no quota", "sh failed: exit status 7")
	expectEnd(t, with("--timeout=80s", "--", "no-such-deploy"), 2, "cannot run the command")
	expectEnd(t, with("--timeout=80s", "--"), 2, "give the deploy's command")
	expectEnd(t, with("--timeout=80s", "--recovered=95%"), 2, "needs to see the streams before the deploy")
	expectEnd(t, with("--timeout=80s", "--recovered=0", "--", "true"), 2, "would pass whatever happens")

	blind := start(t, "wait", testkit.FreeAddress(t), "--recovered=95%", "--timeout=1s", "--", "echo", "deployed")
	if expectEnd(t, blind, 3, "the command was not run"); strings.Contains(blind.Stdout.String(), "deployed") {
		t.Error("the command ran with no baseline")
	}

	interrupted, _ := startGate(t, append(current, "--timeout=80s")...)
	awaitPrinted(t, interrupted, "deploying", 1)
	interrupted.Stop()
	expectEnd(t, interrupted, 143, "terminated")
}

func TestTheTimeoutRunsFromTheCommandsEnd(t *testing.T) {
	t.Parallel()
	page := versionsPage(t, func(int64) map[string]int { return map[string]int{"a": 7} })
	expectEnd(t, start(t, append(page, "--want=7", "--timeout=5s", "--", "sleep", "6")...), 0, "done: 1 of 1 client")
}

// pushTier is three Node pods behind nginx, with 150 reconnecting-websocket and 50 eventsource clients.
type pushTier struct {
	t          *testing.T
	addresses  []string
	pods       []*testkit.Process
	audience   *testkit.Process
	prometheus testkit.Prometheus
}

func startPushTier(t *testing.T) *pushTier {
	t.Helper()
	nginx, front := testkit.Program(t, "nginx", "nginx"), testkit.FreeAddress(t)
	r := &pushTier{t: t, pods: make([]*testkit.Process, 3)}
	for i := range r.pods {
		r.addresses = append(r.addresses, testkit.FreeAddress(t))
		r.startPod(i)
	}
	config := testkit.WriteFile(t, "nginx.conf", fmt.Sprintf(`
daemon off;
pid nginx.pid;
events { worker_connections 1000; }
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream pods { server %s max_fails=0; }
  server {
    listen %s;
    proxy_http_version 1.1; proxy_buffering off; proxy_read_timeout 1h;
    location /events { proxy_pass http://pods; }
    location /ws { proxy_pass http://pods; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade; }
  }
}`, strings.Join(r.addresses, " max_fails=0; server "), front))
	testkit.Start(t, exec.Command(nginx, "-e", "stderr", "-p", filepath.Dir(config), "-c", config))
	testkit.AwaitPort(t, front)
	r.audience = startNode(t, "audience.js", front, "150", "50")
	r.awaitAudience("200 connected, 0 gave up")
	r.prometheus = testkit.StartPrometheus(t, map[string][]string{"push": r.addresses})
	r.prometheus.Await(t, "count(count_over_time(up[1m]) >= 10) == 3")
	return r
}

func (r *pushTier) startPod(i int) {
	_, port, _ := net.SplitHostPort(r.addresses[i])
	r.pods[i] = startNode(r.t, "pod.js", port)
	awaitPrinted(r.t, r.pods[i], "listening", 1)
}

// awaitAudience waits for the clients' own count, taken after the call.
func (r *pushTier) awaitAudience(count string) {
	from := len(r.audience.Stdout.String())
	testkit.Eventually(r.t, count, func() bool { return strings.Contains(r.audience.Stdout.String()[from:], count+"\n") })
}

// gates starts one gate that reads Prometheus, and one that reads the pods. It returns once their commands run.
func (r *pushTier) gates(timeout string) (gates []*testkit.Process, finish func()) {
	flags := []string{"wait", "--preset=testdata/incidents/push.yaml", "--by=transport", "--interval=500ms", "--recovered=95%", "--timeout=" + timeout}
	first, finishFirst := startGate(r.t, append(flags, "--prometheus", string(r.prometheus), "--match", `job="push"`)...)
	second, finishSecond := startGate(r.t, append(flags, r.addresses...)...)
	awaitPrinted(r.t, first, "deploying", 1)
	awaitPrinted(r.t, second, "deploying", 1)
	return []*testkit.Process{first, second}, func() { finishFirst(); finishSecond() }
}

func TestTheGateOnRealPodsBehindNginx(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	r := startPushTier(t)

	gates, finish := r.gates("80s")
	for i, pod := range r.pods {
		pod.Stop()
		r.startPod(i)
		r.awaitAudience("200 connected, 0 gave up")
	}
	finish()
	for _, gate := range gates {
		expectEnd(t, gate, 0, "baseline: 200 streams open", "done: ")
	}

	// With every pod replaced at once nginx answers 502, after which an EventSource does not retry.
	gates, finish = r.gates("15s")
	for _, pod := range r.pods {
		pod.Kill()
	}
	r.awaitAudience("0 connected, 50 gave up")
	for i := range r.pods {
		r.startPod(i)
	}
	r.awaitAudience("150 connected, 50 gave up")
	finish()
	for _, gate := range gates {
		expectEnd(t, gate, 1, "not recovered within 15s: 150 of ", "; transport sse: ")
		_, named, _ := strings.Cut(gate.Stderr.String(), "; transport sse: ")
		var estimate, low, high int
		if n, _ := fmt.Sscanf(named, "%d missing (%d to %d)", &estimate, &low, &high); n == 1 {
			low, high = estimate, estimate
		}
		if low > 50 || high < 50 || strings.Contains(named, "transport ws") {
			t.Errorf("50 EventSources gave up, and the gate says: %s", &gate.Stderr)
		}
	}
}
