package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
	"stormwatch/model/view"
)

// tapped is a test's own server behind a tap that a dashboard watches. Its clients share no code with Stormwatch.
type tapped struct {
	frontProcess
	watch   *testkit.Process
	clients sync.WaitGroup
	// requests counts the answers that the clients got, by their own count.
	requests atomic.Int64
}

func startTapped(t *testing.T, upstream http.HandlerFunc, flags ...string) *tapped {
	t.Helper()
	server := httptest.NewServer(upstream)
	t.Cleanup(server.Close)
	s := &tapped{frontProcess: startFront(t, append([]string{"tap", server.URL, "--client-id", "query:user"}, flags...)...)}
	s.watch = start(t, "watch", "--probe", s.control, "--json", "--interval", "500ms")
	t.Cleanup(s.clients.Wait)
	s.await("the tap to be read", func(s *view.Snapshot) bool { return len(s.Sources) == 1 && s.Sources[0].Up })
	return s
}

// together runs tests that mostly wait all at once, which t.Parallel would do only as many at a time as there are cores.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	t.Helper()
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// sleep reports whether ctx is still alive afterwards.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func send(w http.ResponseWriter, format string, args ...any) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, format, args...)
	w.(http.Flusher).Flush()
}

func heartbeats(w http.ResponseWriter, r *http.Request) {
	for send(w, ": open\n\n"); sleep(r.Context(), time.Second); {
		send(w, ": heartbeat\n\n")
	}
}

// request reads one answer to its end.
func (s *tapped) request(ctx context.Context, path string, user any, headers ...string) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint(s.url, path, "?user=", user), nil)
	if path == "/stream" {
		request.Header.Set("Accept", "text/event-stream")
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	if response, err := streamtest.Client.Do(request); err == nil {
		s.requests.Add(1)
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}

// join starts a client that waits after each stream and opens the next, until leave is called.
func (s *tapped) join(user any, wait func() time.Duration, headers ...string) (leave func()) {
	ctx, leave := context.WithCancel(s.t.Context())
	s.clients.Go(func() {
		for s.request(ctx, "/stream", user, headers...); sleep(ctx, wait()); {
			s.request(ctx, "/stream", user, headers...)
		}
	})
	return leave
}

// connect starts some clients, and waits until each has a stream.
func (s *tapped) connect(n int, wait func() time.Duration, headers ...string) (leave []func()) {
	s.t.Helper()
	for user := range n {
		leave = append(leave, s.join(user, wait, headers...))
	}
	s.await("every client to connect", func(got *view.Snapshot) bool { return got.Clients.Streaming == n && s.requests.Load() >= int64(n) })
	return leave
}

func after(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

const dropEveryStream = `{"kind": "drop", "fraction": 1}`

func (s *tapped) await(what string, matches func(*view.Snapshot) bool) *view.Snapshot {
	s.t.Helper()
	return awaitSnapshot(s.t, s.watch, what, matches)
}

// since returns every snapshot from a time on.
func (s *tapped) since(from time.Time) (snapshots []*view.Snapshot) {
	for lines := bufio.NewScanner(strings.NewReader(s.watch.Stdout.String())); lines.Scan(); {
		if snapshot := (&view.Snapshot{}); json.Unmarshal(lines.Bytes(), snapshot) == nil && !snapshot.Time.Before(from) {
			snapshots = append(snapshots, snapshot)
		}
	}
	return snapshots
}

func findingIn(findings []view.Finding, id string) *view.Finding {
	if i := slices.IndexFunc(findings, func(f view.Finding) bool { return f.ID == id }); i >= 0 {
		return &findings[i]
	}
	return nil
}

// awaitFinding requires a finding whose evidence has some words, on a screen that is not green.
func (s *tapped) awaitFinding(id, words string) *view.Snapshot {
	s.t.Helper()
	got := s.await(id+" with "+words, func(s *view.Snapshot) bool {
		f := findingIn(s.Findings, id)
		return f != nil && strings.Contains(f.Evidence, words)
	})
	if s.t.Logf("%s: %s | %+v", got.State, got.Reason, got.Findings); got.AllClear {
		s.t.Error("green in spite of a finding")
	}
	return got
}

// raisedOnly fails if the run ever had any other finding, or was green with a client unknown.
func (s *tapped) raisedOnly(ids ...string) {
	s.t.Helper()
	for _, snapshot := range s.since(time.Time{}) {
		for _, f := range snapshot.Findings {
			if !slices.Contains(ids, f.ID) {
				s.t.Fatalf("raised %+v", f)
			}
		}
		if snapshot.AllClear && snapshot.Clients.Unknown > 0 {
			s.t.Fatalf("green with %+v", snapshot.Clients.Tally)
		}
	}
}

// staysGreen watches for a time, and leaves out the snapshots in which a busy machine had not read the tap.
func (s *tapped) staysGreen(d time.Duration, percent int) {
	s.t.Helper()
	from := s.await("green", func(s *view.Snapshot) bool { return s.AllClear }).Time
	s.await("time to pass", func(s *view.Snapshot) bool { return s.Time.Sub(from) >= d })
	green, all, reason := 0, 0, ""
	for _, snapshot := range s.since(from) {
		switch {
		case !snapshot.Sources[0].Up || len(snapshot.Doubts) > 0:
			continue
		case snapshot.AllClear:
			green++
		default:
			reason = snapshot.Reason
		}
		all++
	}
	if s.t.Logf("green in %d of %d snapshots", green, all); green*100 < all*percent {
		s.t.Errorf("not green, the last time for %q", reason)
	}
	s.raisedOnly()
}

func (s *tapped) neverGreenSince(from time.Time) {
	s.t.Helper()
	for _, snapshot := range s.since(from) {
		if snapshot.AllClear {
			s.t.Fatalf("green %s later: %s", snapshot.Time.Sub(from), snapshot.Reason)
		}
	}
}
