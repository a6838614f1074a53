package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

func TestAPortThroughADropAgainstTheClientsOwnCount(t *testing.T) {
	t.Parallel()
	const before, returning = 100, 70
	nchan := testkit.Nchan(t)
	_, port, _ := net.SplitHostPort(nchan)
	clients := &plainClients{url: "http://" + nchan + "/sub"}
	clients.arrive(t, before)
	runExpecting(t, []string{"check", "--port", port, "--port", port}, 0, "active 100", "1 source ready")
	runExpecting(t, []string{"wait", "--port", port, "--min-streams", "100", "--interval", "100ms", "--timeout", "1m"}, 0)

	recording, export := filepath.Join(t.TempDir(), "port.jsonl.gz"), testkit.FreeAddress(t)
	w := startJSONWatch(t, "--port", port, "--record", recording, "--export", export)
	if s := w.shows(before, 0, 0); s.Target != "port "+port || !s.Sources[0].Advice {
		t.Errorf("got %q and %+v", s.Target, s.Sources)
	}
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodDelete, "http://"+nchan+"/pub", nil)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	testkit.Eventually(t, "the drop", func() bool { return clients.open.Load() == 0 })
	// The request that dropped them may or may not have been open at a read.
	dropped := w.until("no streams", func(s view.Snapshot) bool { return s.Streams.Active != nil && *s.Streams.Active == 0 })
	clients.arrive(t, returning)
	if s := w.shows(clients.open.Load(), *dropped.Accepted.Total+returning, 0); s.Storm == nil || s.AllClear {
		t.Errorf("with %d of %d back: %s", returning, before, describe(s))
	}

	testkit.Eventually(t, "the exported streams", func() bool {
		response, err := http.Get("http://" + export + "/snapshot.json")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		var s view.Snapshot
		return json.NewDecoder(response.Body).Decode(&s) == nil && s.Streams.Active != nil && *s.Streams.Active == returning
	})
	w.Stop()
	runExpecting(t, []string{"replay", "--json", recording}, 0, `"active":70`)
}

func TestAPortIsADrillsTarget(t *testing.T) {
	t.Parallel()
	nchan := testkit.Nchan(t)
	_, port, _ := net.SplitHostPort(nchan)
	clients := &plainClients{url: "http://" + nchan + "/sub"}
	clients.arrive(t, 30)
	drill := start(t, "drill", "--allow-actions", testkit.WriteFile(t, "drill.yaml", fmt.Sprintf(`
target: {port: %s, interval: 100ms}
steps:
  - sleep: 2s
  - http: {url: "http://%s/pub", method: DELETE}
  - wait_until: {streams_at_most: 1}
  - wait_until: {streams_at_least: 30}
expect: {streams_at_most: 31, shed_at_most: 0}
`, port, nchan)))
	testkit.Eventually(t, "the drill to see the drop", func() bool { return strings.Contains(drill.Stdout.String(), "running: wait until streams at least") })
	clients.arrive(t, 30)
	if code := drill.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}

func TestAPortThatIsWrongSaysSo(t *testing.T) {
	t.Parallel()
	_, port, _ := net.SplitHostPort(testkit.FreeAddress(t))
	runExpecting(t, []string{"check", "--port", port}, 3, "nothing listens on TCP port "+port)
	startJSONWatch(t, "--port", port).until("the reason", func(s view.Snapshot) bool {
		return s.State == view.StateNoData && strings.Contains(s.Reason, "nothing listens")
	})
	for _, wrong := range []string{"0", "65536", "http", "example.com:80"} {
		runExpecting(t, []string{"check", "--port", wrong}, 2, "is not a port")
	}
}
