package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

// production is a real HAProxy in front of three pods, all scraped by a real Prometheus.
type production struct {
	t              *testing.T
	front, metrics string
	addresses      []string
	pods           []*pushPod
	prometheus     testkit.Prometheus
}

func startProduction(t *testing.T) *production {
	t.Helper()
	p := &production{t: t, front: testkit.FreeAddress(t), metrics: testkit.FreeAddress(t)}
	config := fmt.Sprintf(`
global
  maxconn 4000
defaults
  mode http
  timeout connect 5s
  timeout check 10s
  timeout client 10m
  timeout server 10m
frontend metrics
  bind %s
  http-request use-service prometheus-exporter
frontend clients
  bind %s
  default_backend push
backend push
  balance leastconn
  option httpchk GET /healthz
`, p.metrics, p.front)
	for i := range 3 {
		address := testkit.FreeAddress(t)
		p.addresses, p.pods = append(p.addresses, address), append(p.pods, startPushPod(t, address))
		config += fmt.Sprintf("  server pod%d %s check inter 500ms fall 2 rise 1\n", i, address)
	}
	testkit.Start(t, exec.Command(testkit.Program(t, "haproxy", "haproxy"), "-db", "-f", testkit.WriteFile(t, "haproxy.cfg", config)))
	testkit.AwaitPort(t, p.metrics)
	p.prometheus = testkit.StartPrometheus(t, map[string][]string{"edge": {p.metrics}, "push": p.addresses})
	return p
}

func (p *production) awaitProxySees(pod int, state string) {
	p.t.Helper()
	line := fmt.Sprintf(`haproxy_server_status{proxy="push",server="pod%d",state=%q} 1`, pod, state)
	testkit.Eventually(p.t, line, func() bool {
		response, err := http.Get("http://" + p.metrics + "/metrics?scope=server")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body) // a cut page is read again
		return strings.Contains(string(page), line)
	})
}

// deploy replaces each pod in turn. It waits for the clients, so that it is clean on a busy machine too.
func (p *production) deploy(clients *audience) {
	p.t.Helper()
	for i, old := range p.pods {
		old.draining.Store(true)
		p.awaitProxySees(i, "DOWN")
		for old.drop(1) {
			time.Sleep(120 * time.Millisecond)
			testkit.Eventually(p.t, "the drained clients", clients.back)
		}
		old.server.Close()
		time.Sleep(time.Second)
		p.pods[i] = startPushPod(p.t, p.addresses[i])
		p.awaitProxySees(i, "UP")
	}
}

func (p *production) setHandshake(cost time.Duration) {
	for _, pod := range p.pods {
		pod.handshake.Store(int64(cost))
	}
}

func TestARealRollingDeployAndOverloadAgainstTheClientsOwnCount(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	// noticeWithin is three scrapes and a read, with room for a busy machine.
	const wanted, patience, noticeWithin = 150, 2 * time.Second, 6 * time.Second
	p := startProduction(t)
	clients := startAudience(t, "http://"+p.front+"/events", wanted, patience, 2*time.Minute)
	testkit.Eventually(t, "the clients", clients.back)
	p.prometheus.Await(t, "count(count_over_time({__name__=~'push_open_streams|haproxy_process_start_time_seconds'}[1m]) >= 20) == 4")

	watches := map[string]jsonWatch{}
	for name, flags := range map[string][]string{"proxy": proxyAlone, "pods": podsAlone, "both": bothLayers} {
		watches[name] = startJSONWatch(t, append([]string{"--prometheus", string(p.prometheus), "--interval", "1s"}, flags...)...)
	}
	awaitGreen := func() {
		for name, w := range watches {
			w.until("green from "+name, isGreen)
		}
	}
	for _, w := range watches {
		defer func() { w.printed().logOnFailure(t) }()
	}
	awaitGreen()
	p.deploy(clients)
	time.Sleep(noticeWithin)
	awaitGreen()

	// The pods now admit 12 a second, and the clients who are out try over 50 times a second.
	dropped := time.Now()
	p.setHandshake(250 * time.Millisecond)
	for _, pod := range p.pods {
		pod.drop(wanted)
	}
	time.Sleep(20 * time.Second)
	overloaded := watches["proxy"].until("retry-overload", hasFinding("retry-overload"))
	if counted := int64(clients.now().connected); counted > wanted/3 || overloaded.Streams.Active == nil || *overloaded.Streams.Active > counted+wanted/5 {
		t.Errorf("%d clients are connected at %s", counted, describe(overloaded))
	}
	p.setHandshake(0)
	testkit.Eventually(t, "the clients' return", clients.back)
	returned := time.Now()
	awaitGreen()

	for name, w := range watches {
		t.Run(name, func(t *testing.T) {
			got := w.printed()
			if out, _ := got.agreeWith(t, clients.history(), noticeWithin, time.Minute); out < 10 {
				t.Errorf("the clients were out at only %d counts", out)
			}
			deploy := got.before(dropped)
			deploy.never(t, "an alarm in the deploy", func(s view.Snapshot) bool { return s.Storm != nil || len(s.Findings) > 0 })
			if !deploy.any(func(s view.Snapshot) bool { return s.Deploy != nil && s.Deploy.Done > 0 }) {
				t.Error("the deploy was not shown")
			}
			if got.storms() != 1 || !got.after(returned).before(returned.Add(time.Minute)).any(isGreen) {
				t.Errorf("want one storm, over within a minute of %s; got %d", returned.Format(time.TimeOnly), got.storms())
			}
			// The pods cannot see that a client has left before its answer.
			want := map[string][]string{"proxy": {"retry-overload"}, "both": {"retry-overload"}}[name]
			if findings, _ := got.raised(); !slices.Equal(findings, want) {
				t.Errorf("the findings are %v, want %v", findings, want)
			}
		})
	}
}
