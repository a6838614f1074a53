package e2e

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

// plainClients keep their own count, with none of Stormwatch's code.
type plainClients struct {
	url                  string
	open, accepted, shed atomic.Int64
}

// arrive makes n attempts at once, and returns when all have been answered.
func (c *plainClients) arrive(t *testing.T, n int) {
	t.Helper()
	var answered sync.WaitGroup
	for range n {
		answered.Go(func() {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, c.url, nil)
			request.Header.Set("Accept", "text/event-stream")
			request.Close = true
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Error(err)
				return
			}
			c.hold(response)
		})
	}
	answered.Wait()
}

func (c *plainClients) hold(response *http.Response) {
	if response.StatusCode != http.StatusOK {
		c.shed.Add(1)
		response.Body.Close()
		return
	}
	c.accepted.Add(1)
	c.open.Add(1)
	go func() {
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		c.open.Add(-1)
	}()
}

func TestAStormOnRealServersDirectlyAndThroughPrometheus(t *testing.T) {
	t.Parallel()
	const before, limit, returning = 100, 120, 150
	nchan := testkit.Nchan(t)
	proxy := testkit.StartHAProxy(t, nchan, limit)
	clients := &plainClients{url: "http://" + proxy.Front + "/sub"}
	clients.arrive(t, before)
	prometheus := testkit.StartPrometheus(t, map[string][]string{"edge": {proxy.Metrics}})
	prometheus.Await(t, "count_over_time(haproxy_server_current_sessions[1m]) >= 3")

	runExpecting(t, []string{"check", "--prometheus", string(prometheus)}, 0, proxy.Metrics+": haproxy, a proxy, job edge", "active 100", "max-streams 120")
	runExpecting(t, []string{"check", string(prometheus)}, 1, "give this address to --prometheus")

	watches := map[string]jsonWatch{
		"direct":     startJSONWatch(t, proxy.Metrics, nchan+"/status"),
		"Prometheus": startJSONWatch(t, "--prometheus", string(prometheus)),
		"both":       startJSONWatch(t, "--prometheus", string(prometheus), proxy.Metrics),
	}
	for _, w := range watches {
		w.shows(before, 0, 0)
		w.until("a steady state", func(s view.Snapshot) bool { return s.State == view.StateSteady && s.Shed.PerSecond != nil })
	}

	drop, _ := http.NewRequestWithContext(t.Context(), http.MethodDelete, "http://"+nchan+"/pub", nil)
	response, err := http.DefaultClient.Do(drop)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	testkit.Eventually(t, "the drop", func() bool { return clients.open.Load() == 0 })
	for _, w := range watches {
		w.shows(0, 0, 0)
	}
	clients.arrive(t, returning)
	open, accepted, shed := clients.open.Load(), clients.accepted.Load()-before, clients.shed.Load()
	if open != limit || shed != returning-limit {
		t.Fatalf("the clients hold %d streams and %d were refused", open, shed)
	}
	prometheus.Await(t, fmt.Sprint("haproxy_server_current_sessions == ", open))
	watches["late"] = startJSONWatch(t, "--prometheus", string(prometheus), "--match", "job=edge")

	for name, w := range watches {
		s := w.shows(open, accepted, shed)
		if s.Storm == nil || s.Storm.Number != 1 || *s.Storm.Baseline != before || *s.Storm.Low != 0 {
			t.Errorf("%s: the storm is %s", name, w.Stdout.String()[max(0, len(w.Stdout.String())-2000):])
		}
		if bin := s.Arrivals.Bin; (name == "late" || name == "Prometheus") && (bin < 450 || *s.Streams.Cap != limit) {
			t.Errorf("%s: bins of %v from scrapes 500ms apart, and a cap of %d", name, bin, *s.Streams.Cap)
		}
	}
}

func TestRestartsAndConvergenceThroughPrometheus(t *testing.T) {
	t.Parallel()
	const serverPage = "app_streams 40\napp_accepted_total 40\nprocess_start_time_seconds %d\napp_version 8\n"
	server := serveEditablePage(t, fmt.Sprintf(serverPage, 1_700_000_000))
	current, stale := serveEditablePage(t, "flags_version 8\n"), serveEditablePage(t, "flags_version 7\n")
	prometheus := testkit.StartPrometheus(t, map[string][]string{"server": {server.address}, "app": {current.address, stale.address}})
	prometheus.Await(t, `count(count_over_time({__name__=~"flags_version|app_streams"}[1m]) >= 3) == 3`)
	runExpecting(t, []string{"check", "--prometheus", string(prometheus)}, 1, "no known server", "# 40 now", "--active app_streams", "--server-version app_version (8 now)")

	w := startJSONWatch(t, "--prometheus", string(prometheus), "--active", "app_streams", "--accepted", "app_accepted_total",
		"--server-version", "app_version", "--client-version", "flags_version")
	w.shows(40, 0, nil)
	clients := func(converged, behind, unknown int) {
		t.Helper()
		w.until(fmt.Sprintln("converged, behind and unknown to be", converged, behind, unknown), func(s view.Snapshot) bool {
			return s.Clients.Converged == converged && s.Clients.Behind == behind && s.Clients.Unknown == unknown
		})
	}
	clients(1, 1, 0)
	stale.text.Store("")
	clients(1, 0, 1)
	stale.text.Store("flags_version 8\n")
	clients(2, 0, 0)

	// Every figure is as it was: only the start time shows that all 40 clients came back.
	server.text.Store(fmt.Sprintf(serverPage, 1_700_009_000))
	if s := w.shows(40, 40, nil); s.Instances[0].Restarts != 1 {
		t.Errorf("got %+v", s.Instances)
	}
}
