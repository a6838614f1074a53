package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"stormwatch/internal/policy"
	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

// See release_test.go about the files in testdata/release.

func TestEveryKeyOfAReleasedProfileCounts(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/release/profile.yaml")
	if err != nil {
		t.Fatal(err)
	}
	whole, err := policy.ParseProfile("profile.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		without, err := policy.ParseProfile("profile.yaml", []byte(strings.Replace(string(text), line, "", 1)))
		if err != nil || reflect.DeepEqual(without, whole) {
			t.Errorf("%q makes no difference: %v", line, err)
		}
	}
}

func TestAReleasedSimulatedDrillStillPasses(t *testing.T) {
	t.Parallel()
	runExpecting(t, []string{"drill", "testdata/release/simulated-drill.yaml", "--simulate"}, 0, "900 clients in", "verdict: PASS")
}

func TestAReleasedProtocolIsStillSpoken(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var heard strings.Builder
	// The server is busy at first. Its second stream ends after the client's ping, and its third stays open.
	connections := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"house.v1"}})
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }() // the client may have left
		say := func(messages ...string) {
			for _, message := range messages {
				_ = conn.Write(r.Context(), websocket.MessageText, []byte(message)) // the next read fails too
			}
		}
		mu.Lock()
		connections++
		nth := connections
		mu.Unlock()
		for ponged := false; ; {
			_, data, err := conn.Read(r.Context())
			if err != nil {
				return
			}
			mu.Lock()
			fmt.Fprintln(&heard, conn.Subprotocol(), string(data))
			mu.Unlock()
			switch message := string(data); {
			case nth == 1:
				say(`{"op": "error", "code": "busy"}`)
			case strings.Contains(message, "hello"):
				say(`{"op": "welcome"}`)
			case strings.Contains(message, `"sub"`):
				say(`{"op": "subscribed"}`, fmt.Sprintf(`{"op": "update", "seq": %d, "data": {"flags": {"version": %d}}}`, 40+nth, nth), `{"op": "ping"}`)
			case strings.Contains(message, "pong"):
				ponged = true
			case nth == 2 && ponged:
				return
			}
		}
	}))
	defer server.Close()
	fleet := start(t, "fleet", "ws://"+server.Listener.Addr().String(), "--protocol=testdata/release/protocol.yaml", "--subscribe=flags",
		"--clients=1", "--id-prefix=", "--control=0", "--profile=fixed", "--set=base=50ms")
	defer fleet.Stop()
	startJSONWatch(t, "--probe", fleet.Announced("control"), "--want=3").until("version 3", func(s view.Snapshot) bool { return s.Clients.Converged == 1 })
	for _, want := range []string{
		`{"op": "hello", "user": "sdk-1"}`, `{"op": "sub", "channel": "flags"}`, `{"op": "pong"}`, `{"op": "alive"}`, `{"op": "sub", "channel": "flags", "after": 42}`,
	} {
		testkit.Eventually(t, want, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return strings.Contains(heard.String(), "house.v1 "+want)
		})
	}
}
