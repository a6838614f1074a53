package e2e

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const (
	nodeClients  = "testdata/node"
	eventSources = 300
)

var installNodeClients = sync.OnceValues(func() ([]byte, error) {
	if exec.Command("npm", "ls", "--prefix", nodeClients).Run() == nil {
		return nil, nil
	}
	return exec.Command("npm", "ci", "--prefix", nodeClients, "--ignore-scripts", "--no-audit", "--no-fund").CombinedOutput()
})

func startNode(t *testing.T, script string, args ...string) *testkit.Process {
	t.Helper()
	node := testkit.Program(t, "node", "nodejs npm")
	if output, err := installNodeClients(); err != nil {
		testkit.Missing(t, "the npm clients", "npm ci in internal/e2e/"+nodeClients+" failed: "+err.Error()+"\n"+string(output))
	}
	return testkit.Start(t, exec.Command(node, append([]string{nodeClients + "/" + script}, args...)...))
}

func awaitPrinted(t *testing.T, p *testkit.Process, line string, times int) {
	t.Helper()
	testkit.Eventually(t, model.Count(times)+" × "+line, func() bool { return strings.Count(p.Stdout.String(), line+"\n") == times })
}

// awaitClients returns the tap's page once every EventSource matches.
func (f frontProcess) awaitClients(what string, matches func(observe.ClientReport) bool) (page observe.ProbePage) {
	f.t.Helper()
	testkit.Eventually(f.t, "every client to be "+what, func() bool {
		text, _ := streamtest.Get(f.t, f.control+"/v1/clients").Rest()
		page = observe.ProbePage{}
		if err := json.Unmarshal([]byte(text), &page); err != nil || page.Ambiguous != "" {
			f.t.Fatalf("%v %s", err, page.Ambiguous)
		}
		return len(page.Clients) == eventSources && !slices.ContainsFunc(page.Clients, func(c observe.ClientReport) bool { return !matches(c) })
	})
	return page
}

func streamingAt(version string) func(observe.ClientReport) bool {
	return func(c observe.ClientReport) bool { return c.Transport == observe.Streaming && c.Version == version }
}

func tapEventSources(t *testing.T, flags ...string) (server, tap frontProcess, clients *testkit.Process) {
	t.Helper()
	server = startFront(t, "serve")
	tap = startFront(t, append([]string{"tap", server.url, "--client-id", "query:user"}, flags...)...)
	clients = startNode(t, "eventsource.js", tap.url+"/flags/stream", strconv.Itoa(eventSources))
	tap.awaitClients("connected", streamingAt("1"))
	return server, tap, clients
}

// firstDelays returns, in order, each client's wait between losing its stream and its next attempt.
func firstDelays(t *testing.T, page observe.ProbePage) (delays []observe.Millis) {
	t.Helper()
	lost := map[string]observe.Millis{}
	for _, e := range page.Events {
		if at, away := lost[e.Client]; away && e.Kind == observe.EventAttempt {
			delays = append(delays, e.At-at)
			delete(lost, e.Client)
			if e.Cursor != "1" {
				t.Errorf("client %s resumed from %q", e.Client, e.Cursor)
			}
		} else if e.Kind == observe.EventEnd {
			lost[e.Client] = e.At
		}
	}
	if len(delays) != eventSources {
		t.Fatalf("%d clients came back", len(delays))
	}
	slices.Sort(delays)
	t.Logf("first delays: least %s, quartiles %s %s %s, most %s", delays[0], delays[75], delays[150], delays[225], delays[299])
	return delays
}

func TestTapShowsEventSourcesReturningTogetherAfterThreeSeconds(t *testing.T) {
	t.Parallel()
	server, tap, clients := tapEventSources(t)
	tap.act(`{"kind": "drop", "fraction": 1}`)
	server.act(`{"kind": "publish"}`)
	delays := firstDelays(t, tap.awaitClients("back", streamingAt("2")))
	awaitPrinted(t, clients, "delta 2", eventSources)
	// A loaded machine can only delay arrivals, so the early edge is the sharp one.
	if delays[0] < 2900 || delays[eventSources/2] > 9000 {
		t.Errorf("there is no spike near 3 s: %v", delays)
	}
}

func TestTapShowsEveryEventSourceGoneAfterA503(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	_, tap, clients := tapEventSources(t)
	tap.act(`{"kind": "outage", "status": 503, "retry_after": "1s", "for": "1h"}`)
	awaitPrinted(t, clients, "gave up", eventSources)
	tap.act(`{"kind": "heal"}`)
	page := tap.awaitClients("gone", func(c observe.ClientReport) bool { return c.Transport == observe.Gone })
	if page.Shed != eventSources || page.Streams != 0 {
		t.Errorf("%d shed, %d streams", page.Shed, page.Streams)
	}
}

func TestTapRemediesBringEveryEventSourceBackSpreadOut(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	server, tap, clients := tapEventSources(t, "--shed-with", "retry", "--retry-after", "1s..3s", "--retry-hint", "1s..5s")
	tap.act(`{"kind": "outage", "status": 503, "retry_after": "1s", "for": "1h"}`)
	server.act(`{"kind": "publish"}`)
	tap.awaitClients("shed", func(c observe.ClientReport) bool { return c.Attempts > 1 })
	tap.act(`{"kind": "heal"}`)
	delays := firstDelays(t, tap.awaitClients("back", streamingAt("2")))
	awaitPrinted(t, clients, "delta 2", eventSources)
	if spread := delays[eventSources*3/4] - delays[eventSources/4]; spread < 1000 {
		t.Errorf("the middle half came back within %s", spread)
	}
}

func TestTapCarriesAndDropsARealWebSocket(t *testing.T) {
	t.Parallel()
	server := startFront(t, "serve")
	tap := startFront(t, "tap", server.url, "--heartbeat", "50ms")
	client := startNode(t, "websocket.js", strings.Replace(tap.url, "http", "ws", 1)+"/flags/ws")
	awaitPrinted(t, client, "snapshot 1", 1)
	awaitPrinted(t, client, "ping", 1)
	server.act(`{"kind": "publish"}`)
	awaitPrinted(t, client, "delta 2", 1)
	for i, step := range [][2]string{{"reset", "close 1006"}, {"close", "close 1001"}} {
		if hit := tap.act(`{"kind": "drop", "fraction": 1, "mode": "` + step[0] + `"}`); hit != 1 {
			t.Errorf("the drop hit %d", hit)
		}
		awaitPrinted(t, client, step[1], 1)
		awaitPrinted(t, client, "snapshot 2", i+1)
	}
}
