package tap

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stormwatch/internal/input"
	"stormwatch/internal/protocol/sse"
	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
	"stormwatch/model/observe"
)

func withRemedies(c *Config) {
	c.Heartbeat, c.RetryHint = time.Millisecond, input.Span{Min: 4 * time.Second, Max: 4 * time.Second}
}

func TestAStreamPassesUnbufferedAndAnIDCountsOnceItsEventIsWhole(t *testing.T) {
	upstream, feeds := serveFeeds(t)
	tap := start(t, upstream)
	stream, feed := streamtest.Open(t, tap.url, "Last-Event-ID: 4"), <-feeds
	for _, step := range [][2]string{{"\xef\xbb\xbf:", "4"}, {"\nid: 5\r", "4"}, {"\ndata: x\r\n\r\nid: 6\nda", "5"}} {
		feed.send(step[0])
		stream.Expect(step[0])
		tap.awaitVersion(step[1])
	}
	feed.finish()
	events := tap.wantEvents("attempt accepted", "end closed")
	want(t, "cursors", events[0].Cursor+" "+events[1].Cursor, "4 5")
}

func TestTheClientEndsAsTheUpstreamDid(t *testing.T) {
	for manner, c := range map[string]struct {
		end     func(feed)
		outcome string
	}{
		"clean":     {feed.finish, "end closed"},
		"reset":     {func(f feed) { reset(f.TCPConn) }, "end reset"},
		"truncated": {func(f feed) { f.Close() }, "end reset"},
	} {
		upstream, feeds := serveFeeds(t)
		tap := start(t, upstream)
		stream := streamtest.Open(t, tap.url)
		c.end(<-feeds)
		_, got := stream.Rest()
		want(t, "ending", got, manner)
		tap.wantEvents("attempt accepted", c.outcome)
	}
}

func TestTheUpstreamEndsAsTheClientDid(t *testing.T) {
	for manner, end := range map[string]func(*net.TCPConn){"reset": reset, "clean": func(c *net.TCPConn) { c.Close() }} {
		upstream, feeds := serveFeeds(t)
		tap := start(t, upstream)
		conn, err := net.Dial("tcp", strings.TrimPrefix(tap.url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: tap\r\nAccept: text/event-stream\r\n\r\n")
		if _, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil { //nolint:bodyclose // the socket is closed next
			t.Fatal(err)
		}
		end(conn.(*net.TCPConn))
		want(t, "ending", ending(<-feeds), manner)
		tap.wantEvents("attempt accepted", "end left")
	}
}

func TestADropEndsBothSidesOfAnIdleStream(t *testing.T) {
	for mode, c := range map[string][2]string{"reset": {"reset", "end reset"}, "close": {"clean", "end closed"}} {
		upstream, feeds := serveFeeds(t)
		tap := start(t, upstream)
		stream := streamtest.Open(t, tap.url, "User-Agent: sdk/1")
		want(t, "hit in another cohort", tap.act(`{"kind": "drop", "fraction": 1, "cohort": "web"}`), 0)
		want(t, "hit", tap.act(`{"kind": "drop", "fraction": 1, "cohort": "sdk", "mode": "`+mode+`"}`), 1)
		_, got := stream.Rest()
		want(t, "the client's ending", got, c[0])
		want(t, "the upstream's ending", ending(<-feeds), c[0])
		tap.wantEvents("attempt accepted", c[1])
	}
}

func TestADropEndsAStreamWhoseClientHasStoppedReading(t *testing.T) {
	upstream, feeds := serveFeeds(t)
	tap := start(t, upstream)
	streamtest.Open(t, tap.url)
	feed, event := <-feeds, "data: "+strings.Repeat("x", 1<<20)+"\n\n"
	for stuck := false; !stuck; {
		_ = feed.SetWriteDeadline(time.Now().Add(100 * time.Millisecond))
		_, err := fmt.Fprintf(feed, "%x\r\n%s\r\n", len(event), event)
		stuck = err != nil
	}
	tap.act(`{"kind": "drop", "fraction": 1}`)
	tap.wantEvents("attempt accepted", "end reset")
}

func TestABlackholeHoldsBytesAndTheEndUntilItLifts(t *testing.T) {
	upstream, feeds := serveFeeds(t)
	tap := start(t, upstream)
	stream, feed := streamtest.Open(t, tap.url), <-feeds
	tap.act(`{"kind": "blackhole", "for": "1h"}`)
	feed.send("id: 1\ndata: x\n\n")
	feed.finish()
	// The test lifts the fault itself, so a busy machine can only make the hold longer.
	time.Sleep(200 * time.Millisecond)
	want(t, "streams that the blackhole still held", tap.act(`{"kind": "heal"}`), 1)
	stream.Expect("id: 1\ndata: x\n\n")
	end := tap.wantEvents("attempt accepted", "end closed")[1]
	if end.Silence < 200 || end.Lifetime < end.Silence {
		t.Errorf("held for too short a time: %+v", end)
	}
}

func TestAClientThatGivesUpOnABlackholeTimedOut(t *testing.T) {
	upstream, _ := serveFeeds(t)
	tap := start(t, upstream)
	tap.act(`{"kind": "blackhole"}`)
	streamtest.Open(t, tap.url).Body.Close()
	tap.wantEvents("attempt accepted", "end silent")
}

func TestIdleTimeoutAndAcceptClose(t *testing.T) {
	for action, c := range map[string][2]string{
		`{"kind": "idle-timeout", "after": "20ms"}`: {"reset", "end reset"},
		`{"kind": "accept-close"}`:                  {"clean", "end closed"},
	} {
		upstream, _ := serveFeeds(t)
		tap := start(t, upstream)
		tap.act(action)
		_, got := streamtest.Open(t, tap.url).Rest()
		want(t, action, got, c[0])
		tap.wantEvents("attempt accepted", c[1])
	}
}

func TestAnUpstreamsShedWithRetryIsAShedAndKeepsItsWait(t *testing.T) {
	tap := start(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", sse.ContentType)
		fmt.Fprint(w, "retry: 1234\n\n")
	}), withRemedies)
	text, _ := streamtest.Open(t, tap.url).Rest()
	want(t, "the stream", text, "retry: 1234\n\n")
	want(t, "the hint", tap.wantEvents("attempt shed")[0].RetryHint, 1234)
}

// hastyClient hangs up the moment that it has the whole of a body with a stated length.
type hastyClient struct {
	*httptest.ResponseRecorder
	hangUp func()
}

func (c hastyClient) Flush() {
	if c.Header().Get("Content-Length") == strconv.Itoa(c.Body.Len()) {
		c.hangUp()
	}
}

func TestAClientThatHangsUpAtTheStatedLengthHasNotLeft(t *testing.T) {
	for body, events := range map[string][]string{
		"retry: 1234\n\n": {"attempt shed"},
		"data: a\n\n":     {"attempt accepted", "end closed"},
		"":                {"attempt accepted", "end closed"},
	} {
		tap := start(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", sse.ContentType)
			fmt.Fprint(w, body)
		}))
		ctx, hangUp := context.WithCancel(t.Context())
		request := httptest.NewRequestWithContext(ctx, http.MethodGet, tap.url, nil)
		request.Header.Set("Accept", sse.ContentType)
		tap.proxy(hastyClient{httptest.NewRecorder(), hangUp}, request)
		tap.wantEvents(events...)
	}
}

func TestACompressedStreamIsLeftAlone(t *testing.T) {
	tap := start(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", sse.ContentType)
		w.Header().Set("Content-Encoding", "br")
		w.(http.Flusher).Flush()
		fmt.Fprint(w, "id: 1\n\n", r.Header.Get("Accept-Encoding"))
	}), withRemedies)
	text, _ := streamtest.Open(t, tap.url, "Accept-Encoding: br").Rest()
	want(t, "the stream", text, "id: 1\n\n")
	want(t, "the cursor", tap.wantEvents("attempt accepted", "end closed")[1].Cursor, "")
}

func TestTheHintOutlastsTheUpstreamsOwn(t *testing.T) {
	upstream, feeds := serveFeeds(t)
	tap := start(t, upstream, withRemedies, func(c *Config) { c.Heartbeat = 0 })
	stream, feed := streamtest.Open(t, tap.url), <-feeds
	stream.Expect("retry: 4000\n\n")
	for range 2 {
		feed.send("retry: 3000\ndata: x\n\n")
		stream.Expect("retry: 3000\ndata: x\n\nretry: 4000\n\n")
	}
	feed.finish()
	want(t, "the hint", tap.wantEvents("attempt accepted", "end closed")[1].RetryHint, observe.Millis(4000))
}

func TestRemediesNeverChangeTheEvents(t *testing.T) {
	upstream, feeds := serveFeeds(t)
	tap := start(t, upstream, withRemedies)
	parse := func(text string) (events string) {
		_ = new(sse.Parser).Feed([]byte(text), func(e sse.Event) { events += fmt.Sprintf("%q", e) })
		return events
	}
	heartbeats := 0
	testkit.Property(t, func(r *rapid.T) {
		line := rapid.SampledFrom([]string{"", "", "data: a", "data", "id: 7", "event: e", "retry: 9", ":"})
		text := rapid.SampledFrom([]string{"", byteOrderMark}).Draw(r, "mark")
		for _, l := range rapid.SliceOfN(line, 1, 8).Draw(r, "lines") {
			text += l + rapid.SampledFrom([]string{"\n", "\r", "\r\n"}).Draw(r, "end")
		}
		stream, feed := streamtest.Open(t, tap.url), <-feeds
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(r, "piece")
			feed.send(rest[:n])
			rest = rest[n:]
			time.Sleep(2 * time.Millisecond) // invites a heartbeat; the events must be the same without one
		}
		feed.finish()
		got, _ := stream.Rest()
		feed.Close()
		heartbeats += strings.Count(got, ": heartbeat")
		if parse(got) != parse(text) {
			r.Fatalf("%q became %q", text, got)
		}
	})
	if heartbeats == 0 {
		t.Error("no heartbeat was added")
	}
}
