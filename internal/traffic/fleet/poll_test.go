package fleet

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol/flagset"
	"stormwatch/model/observe"
)

const briskPolls = "recommended poll_interval=10ms poll_jitter=5ms "

func runPolling(t *testing.T, stream, poll *script, profile string) running {
	t.Helper()
	config := configFor(t, stream.URL, 1, profile)
	config.Poll = parseURL(t, poll.URL)
	return run(t, config)
}

func polled(slots, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(flagset.HeaderSlots, slots)
		_, _ = io.WriteString(w, body)
	}
}

const (
	nothingNew = `{"events":[]}`
	deltaTwo   = `{"events":[{"event":"delta","id":"2","data":{"version":2,"hash":"x","flags":{"b":"on"}}}]}`
	snapshot   = "event: snapshot\nid: 1\ndata: {\"version\":1,\"hash\":\"x\",\"flags\":{\"a\":\"on\"}}\n\n"
)

func TestPollsAndStreamsShareTheCursor(t *testing.T) {
	t.Parallel()
	// Only the slot header can bring this client back: its second delay is an hour.
	stream := serve(t, ends(snapshot), status(503), holds(hello))
	poll := serve(t, polled("0", deltaTwo), polled("0", nothingNew), polled("4", nothingNew))
	f := runPolling(t, stream, poll, briskPolls+"steps=1ms,1h jitter=none reset_after=1h")

	events := f.expect(observe.Accepted, observe.Closed, observe.Shed, observe.Accepted, observe.Accepted, observe.Accepted, observe.Accepted)
	equal(t, "last event", events[6].Kind, observe.EventAttempt)
	equal(t, "first poll's cursor", poll.seen()[0].Header.Get(headerCursor), "1")
	equal(t, "returning stream's cursor", stream.seen()[2].Header.Get(headerCursor), "2")
	equal(t, "hash", f.awaitTransport(observe.Streaming).Hash, flagset.Flags{"a": "on", "b": "on"}.Hash())
}

func TestFreeSlotsDoNotCutRetryAfterShort(t *testing.T) {
	t.Parallel()
	stream := serve(t, status(503, "Retry-After", "3600"))
	f := runPolling(t, stream, serve(t, polled("100", nothingNew)), briskPolls)
	polls := f.events(observe.EventPoll, 5)
	equal(t, "requests to the stream", len(stream.seen()), 1)
	equal(t, "transport", f.page().Clients[0].Transport, observe.Polling)
	if gap := polls[4].At - polls[0].At; gap < 40 {
		t.Errorf("five polls within %v", gap)
	}
}

func TestHeadSaysWhenToReturn(t *testing.T) {
	t.Parallel()
	stream := serve(t, status(503), status(503), status(503), status(200), holds(hello))
	f := runPolling(t, stream, serve(t, hangs), "recommended base=5ms poll_jitter=20h")
	f.expect(observe.Shed, observe.Accepted)
	methods := ""
	for _, r := range stream.seen() {
		methods += r.Method + " "
	}
	equal(t, "requests", methods, "GET HEAD HEAD HEAD GET ")
}

func TestWithoutHeadTheSlotHeaderDecides(t *testing.T) {
	t.Parallel()
	var room atomic.Bool
	stream := serve(t, status(503), func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			w.WriteHeader(http.StatusMethodNotAllowed)
		} else {
			holds(hello)(w, r)
		}
	})
	poll := serve(t, func(w http.ResponseWriter, r *http.Request) {
		polled(map[bool]string{false: "0", true: "1"}[room.Load()], nothingNew)(w, r)
	})
	f := runPolling(t, stream, poll, briskPolls+"poll_jitter=0s jitter=none base=5ms multiplier=1")
	f.events(observe.EventPoll, 5)
	equal(t, "attempts while full", f.page().Clients[0].Attempts, 1)
	room.Store(true)
	f.awaitTransport(observe.Streaming)
}

func TestAClientThatCannotHoldAStreamPolls(t *testing.T) {
	t.Parallel()
	f := runPolling(t, serve(t, ends(snapshot), ends(hello)), serve(t, polled("", deltaTwo)), briskPolls+"base=1ms multiplier=1 reset_after=1h")
	f.awaitVersion("2")
	if attempts := f.page().Clients[0].Attempts; attempts < policy.PollAfterRetries {
		t.Errorf("polled after %d attempts", attempts)
	}
}

func TestPollsRetryByTheirOwnPolicy(t *testing.T) {
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		gaps   []observe.Millis
		next   time.Duration
	}{
		"three retries": {status(503), []observe.Millis{10, 20, 40}, 2 * time.Hour},
		"no answer":     {raw(""), []observe.Millis{10, 20, 40}, 2 * time.Hour},
		"Retry-After":   {status(429, "Retry-After", "3600"), nil, time.Hour},
		"final":         {status(401), nil, 2 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := runPolling(t, serve(t, status(503, "Retry-After", "36000")), serve(t, c.answer),
				"recommended poll_interval=2h poll_jitter=0s poll_retry_base=10ms poll_retry_jitter=none")
			polls := f.events(observe.EventPoll, len(c.gaps)+1)
			for i, least := range c.gaps {
				if gap := polls[i+1].At - polls[i].At; gap < least {
					t.Errorf("retry %d came after %v, want %v", i, gap, least)
				}
			}
			client := f.page().Clients[0]
			equal(t, "transport while polls fail", client.Transport, observe.Waiting)
			contains(t, client.LastError, "poll: ")
			equal(t, "sheds", f.page().Shed, 1)
			poller := f.cohorts[0].members[0]
			poller.mu.Lock()
			defer poller.mu.Unlock()
			equal(t, "next poll", (poller.wakeAt - f.now()).Round(time.Hour), c.next)
		})
	}
}

func TestAnExpiredPollResyncsOnce(t *testing.T) {
	t.Parallel()
	full := `{"events":[{"event":"snapshot","id":"9","data":{"version":9,"hash":"x","flags":{"z":"on"}}}]}`
	poll := serve(t, status(410), polled("0", full), polled("0", nothingNew))
	f := runPolling(t, serve(t, ends(snapshot), status(503, "Retry-After", "3600")), poll, briskPolls+"base=1ms resync_jitter=5ms")
	for i, e := range f.events(observe.EventPoll, 4) {
		equal(t, "cursor", e.Cursor, []string{"1", "", "9", "9"}[i])
	}
	equal(t, "hash", f.awaitVersion("9").Hash, flagset.Flags{"z": "on"}.Hash())
}
