//nolint:thelper // these are tests, which together runs
package e2e

import (
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
	"stormwatch/model/view"
)

func TestBrokenClientsAndServersAreNamed(t *testing.T) {
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"no answer": noAnswer, "duplicate streams": duplicateStreams, "shared ids": sharedIDs, "dead tokens": deadTokens,
		"failing polls": failingPolls, "accept and close": acceptAndClose, "a missed broadcast": missedBroadcast,
	})
}

func TestBrokenClientsAndServersAreNamedInTime(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	together(t, map[string]func(*testing.T){
		"unflushed gzip to a fleet": unflushedToAFleet, "unflushed gzip through the tap": unflushedThroughTheTap,
		"an unnoticed blackhole": unnoticedBlackhole, "a heartbeat race": heartbeatRace, "a fixed delay": fixedDelay,
		"WebSockets that never return": strandedWebSockets,
	})
}

func noAnswer(t *testing.T) {
	var hung atomic.Bool
	s := startTapped(t, func(w http.ResponseWriter, r *http.Request) {
		if !hung.Load() {
			heartbeats(w, r)
		}
		<-r.Context().Done()
	})
	s.connect(2, after(time.Second))
	hung.Store(true)
	s.act(dropEveryStream)
	got := s.await("two old attempts", func(s *view.Snapshot) bool {
		return s.Clients.Pending == 2 && len(s.Clients.Worst) == 2 && s.Clients.Worst[0].Pending > 5000
	})
	if got.AllClear || !strings.Contains(got.Reason, "2 attempts pending for ") || findingIn(got.Undecided, "stranded") != nil {
		t.Errorf("%s, undecided %+v", got.Reason, got.Undecided)
	}
	s.raisedOnly()
}

func unflushed(w http.ResponseWriter, r *http.Request) {
	if !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		heartbeats(w, r)
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	compressor := gzip.NewWriter(w)
	for send(w, ""); sleep(r.Context(), time.Second); send(w, "") {
		fmt.Fprint(compressor, "data: news\n\n")
	}
}

func unflushedToAFleet(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(unflushed))
	t.Cleanup(server.Close)
	s := &tapped{watch: start(t, "watch", "--stream", server.URL, "--clients", "20", "--header", "Accept-Encoding: gzip", "--json")}
	s.t = t
	s.neverGreenSince(s.awaitFinding("silent-streams", "20 streams with gzip compression").Time.Add(-5 * time.Second))
	s.raisedOnly("silent-streams")
}

func unflushedThroughTheTap(t *testing.T) {
	s := startTapped(t, unflushed)
	s.connect(5, after(time.Second), "Accept-Encoding: gzip, deflate, br, zstd")
	s.neverGreenSince(s.awaitFinding("silent-streams", "5 streams with gzip compression").Time.Add(-5 * time.Second))
	s.raisedOnly("silent-streams")
}

func unnoticedBlackhole(t *testing.T) {
	s := startTapped(t, heartbeats)
	s.connect(20, after(time.Second))
	s.staysGreen(3*time.Second, 100)
	s.act(`{"kind": "blackhole", "for": "10m"}`)
	s.awaitFinding("silent-streams", "20 of 20 clients did not notice a blackhole")
	for _, watch := range []*testkit.Process{s.watch, start(t, "watch", "--probe", s.control, "--json")} {
		awaitSnapshot(t, watch, "the fault", func(s *view.Snapshot) bool {
			return len(s.Faults) == 1 && s.Faults[0].Action.Kind == "blackhole" && strings.Contains(s.Reason, "20 clients in a blackhole, unnoticed")
		})
	}
	s.act(`{"kind": "heal"}`)
	s.await("the fault to lift, and the finding to stay", func(s *view.Snapshot) bool { return len(s.Faults) == 0 && len(s.Findings) == 1 })
}

func acceptAndClose(t *testing.T) {
	s := startTapped(t, func(w http.ResponseWriter, _ *http.Request) { send(w, "") })
	for user := range 30 {
		s.join(user, after(time.Second))
	}
	s.awaitFinding("no-backoff", "connecting resets their backoff too soon")
	s.awaitFinding("flapping", "30 clients")
	s.raisedOnly("no-backoff", "flapping", "lockstep")
}

func duplicateStreams(t *testing.T) {
	s := startTapped(t, heartbeats)
	s.connect(10, after(200*time.Millisecond))
	s.act(dropEveryStream)
	for user := range 10 {
		s.join(user, after(time.Hour))
	}
	if got := s.awaitFinding("duplicate-streams", "10 clients that had one stream each before a loss now hold 20"); got.Clients.Ambiguous != "" {
		t.Error(got.Clients.Ambiguous)
	}
	s.raisedOnly("duplicate-streams")
}

func sharedIDs(t *testing.T) {
	s := startTapped(t, heartbeats)
	for user := range 10 {
		s.join(user/2, after(200*time.Millisecond))
	}
	s.await("shared ids", func(got *view.Snapshot) bool { return got.Clients.Ambiguous != "" && s.requests.Load() == 10 })
	s.act(dropEveryStream)
	testkit.Eventually(t, "their return", func() bool { return s.requests.Load() == 20 })
	from := time.Now()
	s.await("time to pass", func(s *view.Snapshot) bool { return s.Time.Sub(from) > 3*time.Second && !s.AllClear })
	s.raisedOnly()
}

func deadTokens(t *testing.T) {
	s := startTapped(t, func(w http.ResponseWriter, r *http.Request) {
		if user, _ := strconv.Atoi(r.FormValue("user")); user%10 == 0 {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		heartbeats(w, r)
	})
	for user := range 150 {
		s.join(user, after(time.Second))
	}
	s.awaitFinding("refused-loop", "15 of 150 clients got 403")
	s.raisedOnly("refused-loop")
}

func failingPolls(t *testing.T) {
	s := startTapped(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }, "--poll-path", "/poll")
	for user := range 5 {
		s.clients.Go(func() {
			for sleep(t.Context(), time.Second) {
				s.request(t.Context(), "/poll", user)
			}
		})
	}
	s.awaitFinding("fallback-failing", "5 clients on the fallback got 503")
	s.raisedOnly("fallback-failing")
}

// Ids that most clients get together are a shared version, with no word from the user or the server.
func missedBroadcast(t *testing.T) {
	publish := make(chan struct{})
	s := startTapped(t, func(w http.ResponseWriter, r *http.Request) {
		send(w, "id: 7\ndata: on\n\n")
		select {
		case <-publish:
		case <-r.Context().Done():
		}
		if r.FormValue("user") != "0" {
			send(w, "id: 8\ndata: off\n\n")
		}
		heartbeats(w, r)
	})
	s.connect(10, after(time.Second))
	s.await("agreement", func(s *view.Snapshot) bool { return s.Clients.Converged == 10 })
	close(publish)
	s.awaitFinding("split-brain", "1 client stayed connected")
}

func heartbeatRace(t *testing.T) {
	const idleLimit = 4 * time.Second
	s := startTapped(t, func(w http.ResponseWriter, r *http.Request) {
		for {
			send(w, ": ping\n\n")
			next := 3900*time.Millisecond + rand.N(150*time.Millisecond)
			if !sleep(r.Context(), min(next, idleLimit)) || next > idleLimit {
				return
			}
		}
	})
	s.connect(40, func() time.Duration { return rand.N(3 * time.Second) })
	s.awaitFinding("periodic-drop", "the heartbeat races an idle limit")
	s.raisedOnly("periodic-drop", "flapping") // on a busy machine, the short lives can show before their cause
}

// The clients take turns at one worker, which is more or less busy at each drop.
func fixedDelay(t *testing.T) {
	s := startTapped(t, heartbeats)
	var busy, waiting atomic.Int64
	s.connect(300, func() time.Duration { return time.Second + time.Duration(busy.Load()*waiting.Add(1)) })
	for i, turn := range []time.Duration{4 * time.Millisecond, 2 * time.Millisecond, 7 * time.Millisecond} {
		busy.Store(int64(turn))
		waiting.Store(0)
		s.act(dropEveryStream)
		testkit.Eventually(t, "their return", func() bool { return s.requests.Load() == int64(300*(i+2)) })
		from := time.Now()
		s.await("lockstep, or a doubt that names it", func(s *view.Snapshot) bool {
			hint := findingIn(s.Undecided, "narrow-jitter")
			return s.Time.Sub(from) > 2*time.Second && (findingIn(s.Findings, "lockstep") != nil || (hint != nil && strings.Contains(hint.Evidence, "lockstep")))
		})
	}
	s.raisedOnly("lockstep")
}

func strandedWebSockets(t *testing.T) {
	s := startTapped(t, func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			<-conn.CloseRead(t.Context()).Done()
		}
	})
	for user := range 10 {
		streamtest.Dial(t, fmt.Sprint(s.url, "/ws?user=", user))
	}
	s.staysGreen(time.Second, 100)
	s.act(`{"kind": "drop", "fraction": 0.2}`)
	dropped := s.await("the loss", func(s *view.Snapshot) bool { return s.Clients.Waiting == 2 }).Time
	got := s.awaitFinding("stranded", "2 of 10 clients")
	if took := got.Time.Sub(dropped); took < 40*time.Second || strings.Contains(findingIn(got.Findings, "stranded").Fix, "retry:") {
		t.Errorf("after %s: %+v", took, got.Findings)
	}
	s.neverGreenSince(dropped)
}

func TestWatchShowsWhyItsTapHasNoPort(t *testing.T) {
	t.Parallel()
	address, server := testkit.FreeAddress(t), startFront(t, "serve")
	watch := start(t, "watch", "--tap", server.url, "--listen", address, "--json")
	control := "http://" + awaitSnapshot(t, watch, "the tap", func(s *view.Snapshot) bool { return len(s.Sources) == 1 && s.Sources[0].Up }).Sources[0].Name
	tap := frontProcess{t: t, control: control}
	tap.act(`{"kind": "outage", "for": "10m"}`)
	squatter, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer squatter.Close()
	tap.act(`{"kind": "heal"}`)
	awaitSnapshot(t, watch, "the tap's error", func(s *view.Snapshot) bool {
		return strings.HasPrefix(s.Reason, "the tap cannot get its port back") && strings.Contains(s.Reason, address)
	})
	squatter.Close()
	testkit.AwaitPort(t, address)
	streamtest.Open(t, "http://"+address+"/flags/stream")
	awaitSnapshot(t, watch, "green", func(s *view.Snapshot) bool { return s.AllClear })
}
