package fleet

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

// roleVariable makes the test binary one of the benchmark's fleets.
const roleVariable = "STORMWATCH_BENCH_ROLE"

// portableVariable makes the fleet read as it does where streams cannot be parked.
const portableVariable = "STORMWATCH_TEST_PORTABLE"

func TestEverythingAgainWithAGoroutineForEachStream(t *testing.T) {
	if !parksStreams || runtime.GOOS != "linux" {
		t.Skip("that is how this run reads")
	}
	t.Parallel()
	again := exec.Command(os.Args[0], "-test.skip=RealServer|Uniformly")
	again.Env = append(os.Environ(), portableVariable+"=1")
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		playRole(role, os.Args[1:])
		return
	}
	parksStreams = os.Getenv(portableVariable) == ""
	goleak.VerifyTestMain(m)
}

func parseURL(tb testing.TB, text string) *url.URL {
	tb.Helper()
	u, err := url.Parse(text)
	if err != nil {
		tb.Fatal(err)
	}
	return u
}

// configFor takes a profile's name followed by its settings.
func configFor(tb testing.TB, stream string, clients int, profile string) Config {
	tb.Helper()
	words := strings.Fields(profile)
	cohort, err := ParseCohort(fmt.Sprintf("name=sdk,clients=%d", clients), words[0], words[1:])
	if err != nil {
		tb.Fatal(err)
	}
	return Config{Stream: parseURL(tb, stream), Cohorts: []Cohort{cohort}, Seed: new(uint64(1))}
}

// running is a fleet that is stopped when its test ends.
type running struct {
	*Fleet
	tb   testing.TB
	stop func()
}

func run(tb testing.TB, config Config) running {
	tb.Helper()
	f, err := New(config)
	if err != nil {
		tb.Fatal(err)
	}
	ctx, cancel := context.WithCancel(tb.Context())
	var wg sync.WaitGroup
	wg.Go(func() { f.Run(ctx) })
	r := running{f, tb, func() { cancel(); wg.Wait() }}
	tb.Cleanup(func() {
		r.stop()
		page := r.page()
		if page.Streams != 0 {
			tb.Errorf("%d accepted attempts have no end", page.Streams)
		}
		for _, e := range page.Events {
			if e.Idle > e.Silence || e.Silence > e.Lifetime {
				tb.Errorf("a silence outlasts its stream: %+v", e)
			}
		}
		if tb.Failed() {
			tb.Logf("first client: %+v\nfirst events: %+v", page.Clients[0], page.Events[:min(len(page.Events), 20)])
		}
	})
	return r
}

func runOne(t *testing.T, stream, profile string) running {
	t.Helper()
	return run(t, configFor(t, stream, 1, profile))
}

func (r running) page() observe.ProbePage { return r.Clients("", "") }

// accepted is cheap enough to ask for in a loop, which a whole page is not.
func (r running) accepted() int64 { return r.Page("", "", 1).Accepted }

// await waits until every client is as wanted, and returns one of them. It looks at the clients in place: copying the
// journal fifty times a second takes the CPU that a large fleet in the same process needs for its heartbeats.
func (r running) await(what string, wanted func(observe.ClientReport) bool) (one observe.ClientReport) {
	r.tb.Helper()
	unwanted := func(c *client) bool {
		c.mu.Lock()
		one = c.state()
		c.mu.Unlock()
		return !wanted(one)
	}
	testkit.Eventually(r.tb, "clients that are "+what, func() bool {
		return !slices.ContainsFunc(r.cohorts, func(group *cohort) bool { return slices.ContainsFunc(group.members, unwanted) })
	})
	return one
}

func (r running) awaitTransport(want observe.Transport) observe.ClientReport {
	r.tb.Helper()
	return r.await(string(want), func(c observe.ClientReport) bool { return c.Transport == want })
}

func (r running) awaitVersion(want string) observe.ClientReport {
	r.tb.Helper()
	return r.await("on version "+want, func(c observe.ClientReport) bool { return c.Version == want })
}

// events waits for the first n events of a kind, or of any kind for "".
func (r running) events(kind observe.EventKind, n int) (events []observe.ClientEvent) {
	r.tb.Helper()
	testkit.Eventually(r.tb, fmt.Sprintf("%d %s events", n, kind), func() bool {
		events = slices.DeleteFunc(r.page().Events, func(e observe.ClientEvent) bool { return kind != "" && e.Kind != kind })
		return len(events) >= n
	})
	return events[:n]
}

// expect checks the outcomes of the first events, and returns them.
func (r running) expect(outcomes ...observe.Outcome) []observe.ClientEvent {
	r.tb.Helper()
	events := r.events("", len(outcomes))
	for i, e := range events {
		if e.Outcome != outcomes[i] {
			r.tb.Fatalf("event %d is %+v, want %s", i, e, outcomes[i])
		}
	}
	return events
}

func (r running) act(action observe.Action) int {
	r.tb.Helper()
	affected, err := r.Act(action)
	if err != nil {
		r.tb.Fatal(err)
	}
	return affected
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(tb testing.TB, got, want string) {
	tb.Helper()
	if !strings.Contains(got, want) {
		tb.Errorf("%q lacks %q", got, want)
	}
}

// script is a server that answers each request with its next step, and then repeats the last.
type script struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
}

func serve(tb testing.TB, steps ...http.HandlerFunc) *script {
	tb.Helper()
	s := unstarted(tb, steps...)
	s.Start()
	return s
}

func unstarted(tb testing.TB, steps ...http.HandlerFunc) *script {
	tb.Helper()
	s := &script{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		step := steps[min(len(s.requests), len(steps)-1)]
		s.requests = append(s.requests, r.Clone(context.Background()))
		s.mu.Unlock()
		step(w, r)
	}))
	tb.Cleanup(s.Close)
	return s
}

func (s *script) seen() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// status answers with a code, and headers given as name, value.
func status(code int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
	}
}

// ends sends a stream and ends it cleanly.
func ends(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, text)
	}
}

// holds sends the start of a stream and keeps it open.
func holds(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ends(text)(w, r)
		http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
}

// raw sends exactly these bytes and closes the socket.
func raw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, text)
			conn.Close()
		}
	}
}

func hangs(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

const hello = ": hello\n\n"
