package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

const customProtocol = "send: '{\"op\": \"sub\", \"key\": \"{token}\"}'\r\nLive: {op: ok}\r\nrefused: {op: error}\r\nversion: v\r\n"

// serveCustom has a login at /token, and lets in the tokens that it gave out for as long as admits is set.
func serveCustom(t *testing.T, admits *atomic.Bool) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			fmt.Fprint(w, `{"token": "hunter2"}`)
			return
		}
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		_, request, _ := conn.Read(r.Context())
		answer := `{"op": "error", "message": "hunter2 is banned"}`
		if admits.Load() && strings.Contains(string(request), "hunter2") {
			answer = `{"op": "ok", "v": 7}`
		}
		_ = conn.Write(r.Context(), websocket.MessageText, []byte(answer))
		_, _, _ = conn.Read(r.Context())
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestACustomProtocolIsLiveOnlyWhenTheServerSaysSo(t *testing.T) {
	t.Parallel()
	var admits atomic.Bool
	admits.Store(true)
	args := []string{
		"--stream", serveCustom(t, &admits), "--clients=20", "--protocol", testkit.WriteFile(t, "custom.yaml", customProtocol),
		"--login=/token", "--token-from=json:token",
	}
	startJSONWatch(t, args...).until("version 7", holding("7", 20))

	admits.Store(false)
	s := startJSONWatch(t, args...).until("every refusal", func(s view.Snapshot) bool { return s.Clients.Gone == 20 })
	if s.AllClear || s.Clients.Streaming != 0 || s.Clients.Worst[0].LastError != "refused: *** is banned" {
		t.Errorf("all clear %t, clients %+v", s.AllClear, s.Clients)
	}
}

func TestADrillSpeaksAProtocolAndLogsIn(t *testing.T) {
	t.Parallel()
	var admits atomic.Bool
	admits.Store(true)
	runDrill(t, fmt.Sprintf(`
target: {stream: %q, protocol: %q, login: /token, token_from: "json:token"}
fleet: [{clients: 20}]
steps: [{drop: {fraction: 1}}]
expect: {clients_gone_at_most: 0}
`, serveCustom(t, &admits), testkit.WriteFile(t, "custom.yaml", customProtocol)), 0)
}

func TestFleetFlagsAtTheirExtremes(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{
		"--clients=0": "1 to 100,000", "--clients=-1": "clients", "--clients=99999999999": "1 to 100,000", "--seed=-1": "seed",
		"--ramp=-1s": "ramp", "--ramp=2000000h": "ramp", "--cohort=clients=-5": "clients", "--set=ceiling=2000000h": "ceiling",
		"--set=connect_timeout=0s": "connect_timeout", "--set=max_attempts=-1": "max_attempts", "--source-address=0": "not an IP address",
		"--protocol=0": "unknown protocol", "--profile=0": "unknown profile", "--method=0": "use GET", "--token-from=0": "without --login",
	} {
		if _, stderr, code := run(t, "fleet", "127.0.0.1:0", "--control=0", "--for=1ms", flag); code != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d, %q; want 2 and %q", flag, code, stderr, want)
		}
	}
	if _, stderr, code := run(t, "fleet", "127.0.0.1:0", "--control=0", "--for=50ms", "--clients=1", "--ramp=0s", "--seed=0"); code != 0 {
		t.Errorf("zeros that make sense: exit %d, %q", code, stderr)
	}
}
