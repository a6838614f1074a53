package server

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/testkit/streamtest"
)

// burst sends n requests at once and returns the answers by status.
func burst(t *testing.T, url string, n int) map[int][]*streamtest.Stream {
	t.Helper()
	var (
		mu       sync.Mutex
		requests sync.WaitGroup
		answers  = map[int][]*streamtest.Stream{}
	)
	for range n {
		requests.Go(func() {
			s, err := streamtest.Try(t, streamtest.Client, http.MethodGet, url)
			if err != nil {
				t.Error(err)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			answers[s.StatusCode] = append(answers[s.StatusCode], s)
		})
	}
	requests.Wait()
	return answers
}

func TestABurstNeverExceedsTheCap(t *testing.T) {
	in := start(t, "max_streams=50", "retry_after=5s..8s")
	answers := burst(t, in.stream, 400)
	if len(answers[200]) != 50 || len(answers[503]) != 350 {
		t.Fatalf("%d accepted and %d shed", len(answers[200]), len(answers[503]))
	}
	waits := map[string]int{}
	for _, s := range answers[503] {
		waits[s.Header.Get("Retry-After")]++
	}
	if len(waits) != 4 || min(waits["5"], waits["6"], waits["7"], waits["8"]) < 30 {
		t.Errorf("Retry-After is not uniform over 5 to 8: %v", waits)
	}
	in.wantMetric("streams_active", 50)
	in.wantMetric("streams_limit", 50)
	in.wantMetric("streams_accepted_total", 50)
	in.wantMetric(`streams_shed_total{reason="cap"}`, 350)

	answers[200][0].Body.Close()
	in.awaitStreams(49)
	in.open()
}

func TestABrokenCapIsExceeded(t *testing.T) {
	in := start(t, "max_streams=5", "break=cap")
	if accepted := len(burst(t, in.stream, 100)[200]); accepted <= 5 {
		t.Errorf("only %d accepted", accepted)
	}
}

func TestOnlyStreamsCountAgainstTheCap(t *testing.T) {
	in := start(t, "max_streams=1")
	for _, step := range []struct {
		head  int
		slots string
	}{{200, "1"}, {503, "0"}} {
		head, err := streamtest.Try(t, streamtest.Client, http.MethodHead, in.stream)
		if err != nil {
			t.Fatal(err)
		}
		wantStatus(t, head, step.head)
		polled := streamtest.Get(t, in.url+"/flags/poll")
		for _, answer := range []*streamtest.Stream{head, polled} {
			if got := answer.Header.Get(flagset.HeaderSlots); got != step.slots {
				t.Errorf("%s offers %q slots, want %s", answer.Request.Method, got, step.slots)
			}
		}
		wantStatus(t, polled, 200)
		wantStatus(t, streamtest.Get(t, in.url+"/healthz"), 200)
		wantStatus(t, streamtest.Get(t, in.url+"/metrics"), 200)
		if step.head == 200 {
			streamtest.Dial(t, in.url+"/flags/ws")
		}
	}
	in.wantMetric(`streams_shed_total{reason="cap"}`, 0)
}

func TestBrokenHealthIsShedWithTheStreams(t *testing.T) {
	in := start(t, "max_streams=1", "break=health")
	wantStatus(t, streamtest.Get(t, in.url+"/healthz"), 200)
	in.open()
	wantStatus(t, streamtest.Get(t, in.url+"/healthz"), 503)
}

func TestAShedClosesItsConnectionAndCanGiveADate(t *testing.T) {
	in := start(t, "max_streams=1", "retry_after=10s", "retry_after_date=true")
	in.open()
	keepAlive := &http.Client{Transport: &http.Transport{}}
	shed, err := streamtest.Try(t, keepAlive, http.MethodGet, in.stream)
	if err != nil {
		t.Fatal(err)
	}
	until, _ := http.ParseTime(shed.Header.Get("Retry-After"))
	now, _ := http.ParseTime(shed.Header.Get("Date"))
	if !shed.Close || until.Sub(now) != 10*time.Second {
		t.Errorf("closes: %t, headers: %v", shed.Close, shed.Header)
	}
}

func TestTheFormsThatKeepEventSourceAlive(t *testing.T) {
	in := start(t, "max_streams=1", "shed_with=retry", "retry_after=7s", "retry_hint=1s..5s")
	var hint int
	if _, err := fmt.Sscanf(in.open().Block(), "retry: %d", &hint); err != nil || hint < 1000 || hint > 5000 {
		t.Errorf("the hint is %d: %v", hint, err)
	}
	shed := streamtest.Open(t, in.stream)
	if text, ending := shed.Rest(); text != "retry: 7000\n\n" || ending != "clean" || shed.Header.Get("Content-Type") != "text/event-stream" {
		t.Errorf("the shed is %q, %s, %v", text, ending, shed.Header)
	}
	wantStatus(t, streamtest.Get(t, in.url+"/flags/ws", "Upgrade: websocket"), 503)
}

func TestWarmupFollowsTheEndOfAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, err := New(configured(t, "max_streams=2400", "warmup_streams=1200", "warmup_hold=8s", "warmup_rate=100"))
		if err != nil {
			t.Fatal(err)
		}
		in := instance{Server: server, t: t}
		in.wantMetric("streams_limit", 2400)
		in.act(`{"kind": "outage", "status": 503, "for": "5s"}`)
		began := time.Now()
		for _, step := range [][2]int{{6, 1200}, {13, 1200}, {14, 1300}, {24, 2300}, {25, 2400}, {9999, 2400}} {
			time.Sleep(time.Until(began.Add(time.Duration(step[0]) * time.Second)))
			if got := in.metric("streams_limit"); got != float64(step[1]) {
				t.Errorf("after %d s the cap is %v, want %d", step[0], got, step[1])
			}
		}
	})
}

func TestWarmupFollowsARestartOrADropOfEveryone(t *testing.T) {
	settings := []string{"max_streams=9", "warmup_streams=1", "warmup_hold=1h"}
	start(t, append(settings, "warmup_at_start=true")...).wantMetric("streams_limit", 1)

	in := start(t, settings...)
	for i := range 4 {
		in.open("X-Client-Id: " + strconv.Itoa(i))
	}
	in.act(`{"kind": "drop", "fraction": 0.5}`)
	in.wantMetric("streams_limit", 9)
	in.act(`{"kind": "drop", "fraction": 1}`)
	in.open()
	wantStatus(t, streamtest.Get(t, in.stream), 503)
}

func TestThereIsNoLimitSeriesWithoutACap(t *testing.T) {
	in := start(t)
	in.wantMetric("streams_limit", -1)
	in.act(`{"kind": "cap", "max_streams": 3}`)
	in.wantMetric("streams_limit", 3)
	in.act(`{"kind": "heal"}`)
	in.wantMetric("streams_limit", -1)
}
