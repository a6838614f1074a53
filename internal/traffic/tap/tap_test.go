package tap

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
	"stormwatch/model/observe"
)

func TestMain(m *testing.M) {
	if kind := os.Getenv(proxyVariable); kind != "" {
		runBenchmarkProxy(kind, os.Args[1])
		return
	}
	goleak.VerifyTestMain(m)
}

type running struct {
	*Tap
	t   *testing.T
	url string
}

func start(t *testing.T, upstream string, adjust ...func(*Config)) running {
	t.Helper()
	config := DefaultConfig()
	config.Upstream, _ = url.Parse(upstream)
	for _, change := range adjust {
		change(&config)
	}
	tap, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	listener := testkit.Listen(t)
	served := make(chan error)
	go func() { served <- tap.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	if config.TLS != nil {
		return running{tap, t, "https://" + listener.Addr().String()}
	}
	return running{tap, t, "http://" + listener.Addr().String()}
}

func (r running) act(body string) int {
	r.t.Helper()
	var action observe.Action
	if err := json.Unmarshal([]byte(body), &action); err != nil {
		r.t.Fatal(err)
	}
	affected, err := r.Act(action)
	if err != nil {
		r.t.Fatal(err)
	}
	return affected
}

// wantEvents waits for as many events as it is given, each written "attempt shed".
func (r running) wantEvents(want ...string) []observe.ClientEvent {
	r.t.Helper()
	var events []observe.ClientEvent
	testkit.Eventually(r.t, fmt.Sprint(want), func() bool {
		events = r.Clients("", "").Events
		return len(events) >= len(want)
	})
	var got []string
	for _, e := range events {
		got = append(got, string(e.Kind)+" "+string(e.Outcome))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the events are %q, want %q", got, want)
	}
	return events
}

func (r running) awaitVersion(want string) {
	r.t.Helper()
	testkit.Eventually(r.t, "version "+want, func() bool {
		clients := r.Clients("", "").Clients
		return len(clients) == 1 && clients[0].Version == want
	})
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// feed is the upstream's end of one event stream, on the bare socket.
type feed struct{ *net.TCPConn }

// serveFeeds answers every request with a chunked event stream, and leaves the rest to the test.
func serveFeeds(t *testing.T) (string, <-chan feed) {
	t.Helper()
	feeds := make(chan feed, 100)
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		t.Cleanup(func() { conn.Close() })
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n")
		feeds <- feed{conn.(*net.TCPConn)}
	}), feeds
}

func (f feed) send(text string) { fmt.Fprintf(f, "%x\r\n%s\r\n", len(text), text) }
func (f feed) finish()          { f.send("") }

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	conn.Close()
}

// ending waits for the tap to close the connection, and says how it did.
func ending(conn net.Conn) string {
	_, err := io.Copy(io.Discard, conn)
	return streamtest.Ending(err)
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
