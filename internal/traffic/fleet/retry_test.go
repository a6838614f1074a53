package fleet

import (
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

// quick has no jitter, so the waits between its events are known.
const quick = "fixed base=10ms "

func TestWhichAnswersAreRetried(t *testing.T) {
	for name, c := range map[string]struct {
		answer  http.HandlerFunc
		profile string
		outcome observe.Outcome
		retried bool
		reason  string
	}{
		"429":                     {status(429), quick, observe.Shed, true, "HTTP 429 Too Many Requests"},
		"502":                     {status(502), quick, observe.Shed, true, "HTTP 502"},
		"503":                     {status(503), quick, observe.Shed, true, "HTTP 503"},
		"504":                     {status(504), quick, observe.Shed, true, "HTTP 504"},
		"400":                     {status(400), quick, observe.Rejected, false, "HTTP 400"},
		"401":                     {status(401), quick, observe.Rejected, false, "HTTP 401"},
		"204":                     {status(204), quick, observe.Rejected, false, "HTTP 204"},
		"410 with no cursor":      {status(410), quick, observe.Rejected, false, "HTTP 410"},
		"529":                     {status(529), quick, observe.Shed, true, "HTTP 529"},
		"529, listed":             {status(529), quick + "retry_on=503,529", observe.Shed, true, "HTTP 529"},
		"500, listed":             {status(500), quick + "retry_on=500", observe.Shed, true, "HTTP 500"},
		"401, blind library":      {status(401), "socket.io base=10ms", observe.Rejected, true, "HTTP 401"},
		"503, EventSource":        {status(503), "eventsource base=10ms", observe.Shed, false, "HTTP 503"},
		"retry:, EventSource":     {ends("retry: 10\n\n"), "eventsource base=1h", observe.Shed, true, "shed with retry: 10ms"},
		"retry:, stops on close":  {ends("retry: 10\n\n"), "fetch-event-source", observe.Shed, false, "shed with retry: 10ms"},
		"a web page":              {status(200, "Content-Type", "text/html"), quick, observe.Rejected, false, `"text/html", not text/event-stream`},
		"a closed socket":         {raw(""), quick, observe.Failed, true, "connection closed early"},
		"another protocol":        {raw("SSH-2.0 secret\r\n"), quick, observe.Failed, true, "the answer is not HTTP/1.1"},
		"a redirect to no server": {status(302, "Location", "file:///flags"), quick, observe.Rejected, false, "not an HTTP URL"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := runOne(t, serve(t, c.answer, holds(hello)).URL, c.profile)
			f.expect(c.outcome)
			end, sheds := observe.Gone, int64(0)
			if c.retried {
				end = observe.Streaming
			}
			if c.outcome == observe.Shed {
				sheds = 1
			}
			contains(t, f.awaitTransport(end).LastError, c.reason)
			equal(t, "sheds", f.page().Shed, sheds)
		})
	}
}

// refusingAddress is held by a socket of the test's own that does not listen.
func refusingAddress(t *testing.T) string {
	t.Helper()
	conn, err := net.Dial("tcp", serve(t, hangs).Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

func TestNoAnswerIsRetried(t *testing.T) {
	t.Parallel()
	f := runOne(t, "http://"+refusingAddress(t), "eventsource base=10ms max_attempts=3")
	client := f.awaitTransport(observe.Gone)
	f.expect(observe.Failed, observe.Failed, observe.Failed, observe.Failed)
	equal(t, "attempts", client.Attempts, 4)
	contains(t, client.LastError, "refused")
	contains(t, client.LastError, "gave up after 3 more attempts")

	f = runOne(t, serve(t, hangs).URL, quick+"connect_timeout=20ms")
	f.expect(observe.Failed, observe.Failed)
	equal(t, "error", f.page().Clients[0].LastError, "no answer in time")

	lookup := failure(&net.OpError{Op: "dial", Err: &net.DNSError{Name: "flags.test", Err: "no such host", IsNotFound: true}})
	equal(t, "a failed lookup", *lookup, refusal{outcome: observe.Failed, reason: "lookup flags.test: no such host"})
}

func TestRunningOutIsLocal(t *testing.T) {
	for _, errno := range append(outOfFiles, outOfPorts...) {
		r := failure(&net.OpError{Op: "dial", Err: os.NewSyscallError("socket", errno)})
		equal(t, errno.Error(), r.outcome, observe.Local)
	}
}

// plannedWait is how long after a refused attempt began the next one is planned.
func plannedWait(f running) time.Duration {
	at := f.events(observe.EventAttempt, 1)[0].At
	return (f.page().Clients[0].NextRetry - at).Duration()
}

func TestRetryAfterReplacesTheDelay(t *testing.T) {
	date := func(hour int) string { return time.Date(2001, 1, 1, hour, 0, 0, 0, time.UTC).Format(http.TimeFormat) }
	for name, c := range map[string]struct {
		answer         http.HandlerFunc
		profile        string
		asked, planned time.Duration
	}{
		"seconds":                {status(503, "Retry-After", "3600"), "honour", time.Hour, time.Hour},
		"a date on a slow clock": {status(429, "Retry-After", date(2), "Date", date(1)), "honour", time.Hour, time.Hour},
		"a date that has passed": {status(503, "Retry-After", date(2)), "honour", 0, 5 * time.Hour},
		"nonsense":               {status(503, "Retry-After", "soon"), "honour", 0, 5 * time.Hour},
		"for ever":               {status(503, "Retry-After", "99999999999999999999"), "honour", policy.Longest, policy.Longest},
		"ignored":                {status(503, "Retry-After", "3600"), "ignore", time.Hour, 5 * time.Hour},
		"a shed with retry:":     {ends("retry: 3600000\n\n"), "honour", 0, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := runOne(t, serve(t, c.answer).URL, "fixed base=5h retry_after="+c.profile)
			equal(t, "reported wait", f.expect(observe.Shed)[0].RetryAfter.Duration(), c.asked)
			equal(t, "planned wait", plannedWait(f).Truncate(time.Minute), c.planned)
		})
	}
}

// waitsAfterLoss returns the planned wait after each of the first n streams.
func waitsAfterLoss(f running, n int) (waits [3]observe.Millis) {
	events := f.events("", 2*n+1)
	for i := range n {
		waits[i] = events[2*i+2].Planned - events[2*i+1].At
	}
	return waits
}

func TestTheCounterResetsByItsRule(t *testing.T) {
	lingers := func(w http.ResponseWriter, r *http.Request) {
		ends(hello)(w, r)
		http.NewResponseController(w).Flush()
		time.Sleep(100 * time.Millisecond)
	}
	for settings, c := range map[string]struct {
		stream http.HandlerFunc
		want   [3]observe.Millis
	}{
		"reset_after=0s":                  {ends(hello), [3]observe.Millis{10, 10, 10}},
		"reset_after=1h":                  {ends(hello), [3]observe.Millis{10, 20, 40}},
		"reset_after=never":               {lingers, [3]observe.Millis{10, 20, 40}},
		"reset_after=1us":                 {lingers, [3]observe.Millis{10, 10, 10}},
		"reset_after=1h ceiling=15ms":     {ends(hello), [3]observe.Millis{10, 15, 15}},
		"reset_after=1h retry_hint=honor": {ends("retry: 3\n" + hello), [3]observe.Millis{3, 6, 12}},
		"retry_hint=ignore":               {ends("retry: 3\n" + hello), [3]observe.Millis{10, 10, 10}},
	} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			f := runOne(t, serve(t, c.stream).URL, quick+"multiplier=2 "+settings)
			equal(t, "waits", waitsAfterLoss(f, 3), c.want)
		})
	}
}

func TestABusyStreamDoesNotResetACounterThatRunsFromTheLastEvent(t *testing.T) {
	for from, want := range map[string]int{"open": 1, "event": 6} {
		c := idleFleet(t, 1, "fixed reset_after=1m reset_from="+from, 1)[0]
		c.stop()
		delaysOf([]*client{c}, 5)
		s := &stream{client: c, live: true, opened: -time.Hour, lastEvent: c.fleet.now()}
		c.call = &call{client: c}
		s.cut(observe.Reset)
		equal(t, "counter with reset_from="+from, c.retry.Retries(), want)
	}
}

func TestHowStreamsEnd(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
	// Parsing these takes milliseconds, which are part of the stream's life as well as of its silence.
	longHeader := func(w http.ResponseWriter, r *http.Request) {
		w.Header()["X"] = make([]string, 40_000)
		holds("")(w, r)
	}
	for name, c := range map[string]struct {
		stream  http.HandlerFunc
		profile string
		outcome observe.Outcome
		then    observe.Transport
	}{
		"chunked, cleanly":       {ends(hello), "", observe.Closed, observe.Waiting},
		"with nothing sent":      {ends(""), "", observe.Closed, observe.Waiting},
		"retry: and a comment":   {ends("retry: 5\n:\n"), "", observe.Closed, observe.Waiting},
		"close-delimited":        {raw(head + "\r\n" + hello), "", observe.Closed, observe.Waiting},
		"chunked, cut short":     {raw(head + "Transfer-Encoding: chunked\r\n\r\n2\r\n:\n\r\n"), "", observe.Reset, observe.Waiting},
		"retry:, cut short":      {raw(head + "Transfer-Encoding: chunked\r\n\r\n8\r\nretry:5\n\r\n"), "", observe.Reset, observe.Waiting},
		"in silence":             {holds(hello), "read_timeout=50ms", observe.Silent, observe.Waiting},
		"in silence from birth":  {holds(""), "read_timeout=50ms", observe.Silent, observe.Waiting},
		"after a long header":    {longHeader, "read_timeout=50ms", observe.Silent, observe.Waiting},
		"cleanly, and it stops":  {ends(hello), "on_close=stop", observe.Closed, observe.Gone},
		"silent, and it goes on": {holds(hello), "on_close=stop read_timeout=50ms", observe.Silent, observe.Waiting},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := runOne(t, serve(t, c.stream).URL, "fixed base=1h "+c.profile)
			end := f.expect(observe.Accepted, c.outcome)[1]
			equal(t, "transport", f.page().Clients[0].Transport, c.then)
			if c.outcome == observe.Silent && (end.Silence < 50 || end.Lifetime < 50) {
				t.Errorf("silent for %v of %v, want 50ms or more", end.Silence, end.Lifetime)
			}
		})
	}
}

func TestAQuietStreamIsNotAShed(t *testing.T) {
	t.Parallel()
	f := runOne(t, serve(t, holds("retry: 2000\n\n")).URL, policy.DefaultProfile)
	f.awaitTransport(observe.Streaming)
	f.act(observe.Action{Kind: observe.ActionDrop})
	events := f.expect(observe.Accepted, observe.Reset, observe.Accepted)
	equal(t, "hint", events[1].RetryHint, 2000)
	equal(t, "the first attempt's plan", events[0].Planned, 0)
	if again := events[2]; again.Planned < events[1].At || again.At < again.Planned {
		t.Errorf("lost at %d, planned for %d, made at %d", events[1].At, again.Planned, again.At)
	}
}

func TestTheCursor(t *testing.T) {
	gone := status(http.StatusGone)
	for settings, c := range map[string]struct {
		then http.HandlerFunc
		want []string
	}{
		"resume=true":       {ends("data: no id\n\nid: 9\ndata: cut short"), []string{"", "7:a", "7:a", "7:a"}},
		"resume=false":      {ends(hello), []string{"", "", ""}},
		"on_expired=resync": {gone, []string{"", "7:a", ""}},
		"on_expired=repeat": {gone, []string{"", "7:a", "7:a", "7:a"}},
		"on_expired=stop":   {gone, []string{"", "7:a"}},
	} {
		t.Run(settings, func(t *testing.T) {
			t.Parallel()
			server := serve(t, ends("id: 7:a\ndata: x\n\n"), c.then)
			f := runOne(t, server.URL, quick+"resync_jitter=10ms "+settings)
			for i, attempt := range f.events(observe.EventAttempt, len(c.want)) {
				equal(t, "reported cursor", attempt.Cursor, c.want[i])
				equal(t, "sent cursor", server.seen()[i].Header.Get("Last-Event-ID"), c.want[i])
			}
			equal(t, "cursor at the loss", f.events(observe.EventEnd, 1)[0].Cursor, "7:a")
			if settings == "on_expired=stop" {
				f.expect(observe.Accepted, observe.Closed, observe.Expired)
				f.awaitTransport(observe.Gone)
			}
		})
	}
}

func TestResyncsAreJittered(t *testing.T) {
	t.Parallel()
	config := configFor(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Last-Event-ID") == "" {
			holds(hello)(w, r)
		} else {
			w.WriteHeader(http.StatusGone)
		}
	}).URL, 40, "fixed resync_jitter=4h")
	config.Header = http.Header{headerCursor: {"1"}}
	f := run(t, config)
	f.events(observe.EventAttempt, 40)
	var perHour [4]int
	for _, c := range f.page().Clients {
		perHour[min(3, c.NextRetry.Duration()/time.Hour)]++
	}
	if min(perHour[0], perHour[1], perHour[2], perHour[3]) < 4 {
		t.Errorf("resyncs planned in each hour: %v", perHour)
	}
}
