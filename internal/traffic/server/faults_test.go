package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
)

func TestADropEndsIdleStreamsInItsMode(t *testing.T) {
	for mode, want := range map[string][2]string{"reset": {"reset", "reset"}, "close": {"clean", "close 1001"}} {
		in := start(t)
		stream, socket := in.open("Last-Event-ID: 1"), streamtest.Dial(t, in.url+"/flags/ws?cursor=1")
		if hit := in.act(`{"kind": "drop", "fraction": 1, "mode": "` + mode + `"}`); hit != 2 {
			t.Errorf("hit %d", hit)
		}
		in.wantMetric("streams_active", 0)
		in.publish(1)
		text, ending := stream.Rest()
		_, _, err := socket.Read(streamtest.Context(t))
		if got := [2]string{ending, streamtest.Ending(err)}; got != want || text != "" {
			t.Errorf("%s: got %q after %q, want %q", mode, got, text, want)
		}
	}
}

func TestAnOutageAtTheSocketRefusesEverythingAndComesBackOnTheSamePort(t *testing.T) {
	in := start(t)
	stream := in.open()
	keepAlive := &http.Client{Transport: &http.Transport{}}
	earlier, err := streamtest.Try(t, keepAlive, http.MethodGet, in.url+"/healthz")
	if err != nil {
		t.Fatal(err)
	}
	earlier.Rest()

	in.act(`{"kind": "outage", "for": "1h"}`)
	wantEnding(t, stream, "reset")
	for _, client := range []*http.Client{streamtest.Client, keepAlive} {
		if _, err := streamtest.Try(t, client, http.MethodGet, in.url+"/healthz"); streamtest.Ending(err) != "refused" {
			t.Errorf("got %v", err)
		}
	}
	in.act(`{"kind": "heal"}`)
	wantEvents(t, in.open(), "snapshot 1")
}

func TestAnOutageWithAStatusLeavesPollsAndHealth(t *testing.T) {
	in := start(t)
	in.act(`{"kind": "outage", "status": 429, "retry_after": "1500ms"}`)
	shed := streamtest.Get(t, in.stream)
	wantStatus(t, shed, 429)
	if got := shed.Header.Get("Retry-After"); got != "2" {
		t.Errorf("Retry-After is %q", got)
	}
	wantStatus(t, streamtest.Get(t, in.url+"/flags/poll"), 200)
	wantStatus(t, streamtest.Get(t, in.url+"/healthz"), 200)
	in.wantMetric(`streams_shed_total{reason="outage"}`, 1)
}

func TestABlackholeSilencesHeartbeatsAndThenCatchesUp(t *testing.T) {
	in := start(t, "heartbeat=1ms")
	in.act(`{"kind": "blackhole"}`)
	in.act(`{"kind": "idle-timeout", "after": "50ms", "mode": "close"}`)
	if text, ending := in.open().Rest(); text != "" || ending != "clean" {
		t.Errorf("got %q, %s", text, ending)
	}

	in = start(t)
	stream := in.open("Last-Event-ID: 1")
	in.act(`{"kind": "blackhole"}`)
	in.publish(2)
	in.act(`{"kind": "heal"}`)
	wantEvents(t, stream, "delta 2", "delta 3")
}

func TestABlackholeAnswersNoPing(t *testing.T) {
	in := start(t)
	socket := streamtest.Dial(t, in.url+"/flags/ws?cursor=1")
	socket.CloseRead(t.Context())
	if err := socket.Ping(streamtest.Context(t)); err != nil {
		t.Fatal(err)
	}
	in.act(`{"kind": "blackhole"}`)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if socket.Ping(ctx) == nil {
		t.Error("a pong came through")
	}
}

func TestWithoutHeartbeatsAnIdleTimeoutCuts(t *testing.T) {
	in := start(t, "heartbeat=1ms", "break=heartbeat")
	in.act(`{"kind": "idle-timeout", "after": "50ms"}`)
	if text, ending := in.open("Last-Event-ID: 1").Rest(); text != "" || ending != "reset" {
		t.Errorf("got %q, %s", text, ending)
	}
}

func TestAcceptCloseAnswers200AndEnds(t *testing.T) {
	in := start(t)
	in.act(`{"kind": "accept-close"}`)
	wantEnding(t, in.open(), "clean")
	in.wantMetric("streams_accepted_total", 1)
}

// narrowListener gives its connections the smallest send buffer, so that one snapshot fills it.
type narrowListener struct{ net.Listener }

func (l narrowListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		err = tcp.SetWriteBuffer(1)
	}
	return conn, err
}

func TestASlowReaderIsCutOffAndDelaysNobody(t *testing.T) {
	for timeout, left := range map[string]int{"1h": 2, "1s": 1} {
		in := startOn(t, configured(t, "flags=50000", "write_timeout="+timeout), narrowListener{testkit.Listen(t)})
		in.open() // and never read
		quick := in.open("Last-Event-ID: 1")
		in.publish(1)
		wantEvents(t, quick, "delta 2")
		in.awaitStreams(left)
	}
}

func TestDrainClosesThePortAndThenEveryStreamCleanly(t *testing.T) {
	in := start(t)
	streams := []*streamtest.Stream{in.open(), in.open(), in.open()}
	drained := make(chan struct{})
	go func() {
		in.Drain(time.Hour)
		close(drained)
	}()
	in.awaitStreams(2)
	if _, err := streamtest.Try(t, streamtest.Client, http.MethodGet, in.stream); streamtest.Ending(err) != "refused" {
		t.Errorf("got %v", err)
	}
	in.Close()
	<-drained
	endings := map[string]int{}
	for _, s := range streams {
		_, ending := s.Rest()
		endings[ending]++
	}
	if endings["reset"] < 2 || len(endings) > 2 {
		t.Errorf("one was drained before the crash, but the endings are %v", endings)
	}

	in = start(t)
	streams = []*streamtest.Stream{in.open(), in.open(), in.open()}
	in.Drain(30 * time.Millisecond)
	for _, s := range streams {
		wantEnding(t, s, "clean")
	}
}

func TestOverHTTP2ADropSparesTheRestOfTheConnection(t *testing.T) {
	donor := httptest.NewUnstartedServer(nil)
	donor.EnableHTTP2 = true
	donor.StartTLS()
	defer donor.Close()
	config := configured(t)
	config.TLS = &tls.Config{Certificates: donor.TLS.Certificates}
	in := startWith(t, config)

	streams := map[string]*streamtest.Stream{}
	for _, cohort := range []string{"hit", "spared"} {
		s, err := streamtest.Try(t, donor.Client(), http.MethodGet, in.stream+"?cursor=1", "X-Client-Cohort: "+cohort)
		if err != nil || s.ProtoMajor != 2 {
			t.Fatalf("%+v, %v", s, err)
		}
		s.Expect(": stream open\n\n")
		streams[cohort] = s
	}
	in.act(`{"kind": "drop", "fraction": 1, "cohort": "hit"}`)
	if _, ending := streams["hit"].Rest(); ending == "clean" {
		t.Error("a reset looked like a clean end")
	}
	in.publish(1)
	wantEvents(t, streams["spared"], "delta 2")
}

func TestAHundredStormsLeaveNothingBehind(t *testing.T) {
	in := start(t, "max_streams=4")
	for i := range 100 {
		streams := burst(t, in.stream, 6)[200]
		in.act([]string{`{"kind": "drop", "fraction": 1}`, `{"kind": "outage"}`, `{"kind": "drop", "fraction": 1, "mode": "close"}`}[i%3])
		in.act(`{"kind": "heal"}`)
		for _, s := range streams {
			s.Rest()
		}
		testkit.AwaitPort(t, in.url[len("http://"):])
	}
	in.wantMetric("streams_accepted_total", 400)
	in.wantMetric("streams_active", 0)
}
