package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
)

// slowOrigin streams at /events, never answers /events/queued, and answers 500 at /api/broken.
func slowOrigin(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/events":
			_ = http.NewResponseController(w).Flush()
			<-t.Context().Done()
		case "/events/queued":
			<-t.Context().Done()
		case "/api/broken":
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestARealHAProxysRoutesAndFlows(t *testing.T) {
	t.Parallel()
	const streams, queued = 40, 25
	proxy := testkit.StartHAProxy(t, slowOrigin(t), 1000)
	clients := &plainClients{url: "http://" + proxy.Front + "/events"}
	clients.arrive(t, streams)
	for _, path := range slices.Repeat([]string{"/api/fine", "/api/broken"}, 100) {
		response, err := http.Get("http://" + proxy.Front + path)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
	}
	send := func(address, text string) net.Conn {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		fmt.Fprint(conn, text)
		return conn
	}
	for range queued {
		send(proxy.Front, "GET /events/queued HTTP/1.1\r\nHost: a\r\n\r\n")
	}
	check := []string{"check", proxy.Metrics}
	testkit.Eventually(t, "the queue", func() bool {
		stdout, _, _ := run(t, check...)
		return strings.Contains(strings.Join(strings.Fields(stdout), " "), "pending 25 ")
	})
	runExpecting(t, check, 0, "route streams found by", "active 40 ", "attempts 65 ", "accepted 40 ", "shed 0 ")
	runExpecting(t, append(check, "--route", "API"), 0, "route api as given", "active 0 ", "shed 100 ")
	runExpecting(t, append(check, "--route", "stream"), 1, "did you mean streams?")

	// Without their counts, the streams must not all turn pending.
	_, _ = io.Copy(io.Discard, send(proxy.Admin, "clear counters all\n"))
	runExpecting(t, check, 0, "active 65 ", "so both count as active")
}

func TestRepeatedFlagsAddUp(t *testing.T) {
	t.Parallel()
	page := serveEditablePage(t, "open{t=\"a\",z=\"1\"} 1\nopen{t=\"b\",z=\"1\"} 20\nopen{t=\"b\",z=\"2\"} 300\n").address
	runExpecting(t, []string{"check", page, "--active", `open{t="a"}`, "--active", `open{t="b"}`}, 0, "active 321 ")
	runExpecting(t, []string{"check", page, "--active", "open", "--match", `{t="b"}`, "--match", `z="1"`}, 0, "active 20 ")
	runExpecting(t, []string{"check", page, "--active", "sum by (t) (open)"}, 0, "by t: a 1, b 320")
}
