package accesslog

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

// oneClient loses a stream, is refused, and comes back until it leaves.
var oneClient = []string{
	haproxyLine(after(0), 10*time.Second, 200, "SD--", "/events?u=1"),
	haproxyLine(after(11), 0, 200, "----", "/api?u=1"),
	haproxyLine(after(11.5), 0, 503, "----", "/events?u=1"),
	haproxyLine(after(14), 6*time.Second, 200, "CD--", "/events?u=1"),
}

const oneClientsStory = "0 attempt accepted, 10 end reset, 11.5 attempt shed, 14 attempt accepted, 20 end left"

func compressed(tb testing.TB, text string) string {
	tb.Helper()
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write([]byte(text))
	must(tb, err)
	must(tb, w.Close())
	return b.String()
}

func TestALogReadsTheSameHoweverItWasSaved(t *testing.T) {
	text := strings.Join(oneClient, "")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	must(t, err)
	reversed := slices.Clone(oneClient)
	slices.Reverse(reversed)
	for name, saved := range map[string]string{
		"plain": text, "gzip": compressed(t, text), "joined gzip": compressed(t, oneClient[0]) + compressed(t, strings.Join(oneClient[1:], "")),
		"CRLF": strings.ReplaceAll(text, "\n", " \r\n\r\n"), "no last line end": strings.TrimSpace(text),
		"CR": strings.ReplaceAll(text, "\n", "\r"), "BOM": "\ufeff" + text, "UTF-16": wide, "newest first": strings.Join(reversed, ""),
	} {
		t.Run(name, func(t *testing.T) {
			s := readWhole(t, byUser(logFile(t, saved)))
			expect(t, s.story(), oneClientsStory)
			expect(t, strings.Contains(s.contact.Warning, "could not be read"), false)
		})
	}
}

func TestStandardInput(t *testing.T) {
	file, err := os.Open(logFile(t, compressed(t, strings.Join(oneClient, ""))))
	must(t, err)
	defer func(was *os.File) { os.Stdin = was }(os.Stdin)
	os.Stdin = file
	expect(t, readWhole(t, byUser(StandardInput)).story(), oneClientsStory)
}

func TestACutGzipGivesWhatItHasAndSaysSo(t *testing.T) {
	whole := compressed(t, strings.Join(oneClient, ""))
	s := readWhole(t, byUser(logFile(t, whole[:len(whole)-4])))
	expect(t, s.story(), oneClientsStory)
	expectPart(t, s.contact.Warning, "cut short")
	expect(t, s.contact.Advice, false)
}

func TestOnlyManyUnreadableLinesKeepALogFromGreen(t *testing.T) {
	for unreadable, advice := range map[int]bool{1: true, 20: false} {
		s := readWhole(t, byUser(logFile(t, strings.Repeat(oneClient[2], 100), strings.Repeat("hello\n", unreadable))))
		expectPart(t, s.contact.Warning, fmt.Sprintf("%d of %d lines could not be read", unreadable, 100+unreadable))
		expect(t, s.contact.Advice, advice)
	}
}

func TestAWindowKeepsTheEndsOfEarlierStreams(t *testing.T) {
	s, err := readPast(t, byUser(logFile(t, oneClient...)), after(5), after(15))
	must(t, err)
	expect(t, s.story(), "10 end reset, 11.5 attempt shed, 14 attempt accepted")
	expect(t, s.all[0].At, after(5))
	expect(t, s.all[len(s.all)-1].At, after(15))
}

func TestAWindowThatOutlastsTheLog(t *testing.T) {
	path := logFile(t, refusals(noon, after(600), func(n int64) bool { return n%200 == 0 }))
	for to, want := range map[float64]string{640: "up ", 3600: "down its last line is of 2026-01-05T12:10:00Z"} {
		s, err := readPast(t, byUser(path), noon, after(to))
		must(t, err)
		expect(t, string(s.contact.State)+" "+s.contact.Error, want)
	}
}

func TestAStreamFromDaysBeforeTheLogCountsWithoutStretchingIt(t *testing.T) {
	s := readWhole(t, byUser(logFile(t, haproxyLine(noon.Add(-72*time.Hour), 72*time.Hour, 200, "SD--", "/events?u=1"))))
	expect(t, s.all[0].At, noon.Add(-15*time.Minute))
	expect(t, s.totals(), "attempts=1 accepted=1 shed=0 abandoned=0 ended=1")
}

func TestWhyAPastLogCannotBeRead(t *testing.T) {
	short := haproxyLine(noon, 0, 200, "----", "/keys/sdk-4f2a9/flags?token=SECRET")
	for _, c := range []struct {
		text, prefix string
		from         time.Time
		want         string
	}{
		{text: "\n", want: "it has no lines"},
		{text: "token=SECRET\n", want: "none of its 1 line is in the default format of HAProxy, nginx"},
		{text: short, prefix: "/events", want: "no request matches --stream-path (the busiest are GET /keys/*/flags)"},
		{text: short, want: "name their path with --stream-path (the busiest are GET /keys/*/flags)"},
		{text: short, prefix: "/", from: after(60), want: "from 2026-01-05T12:00:00Z to 2026-01-05T12:00:00Z, outside --from and --to"},
		{text: short + strings.Replace(short, "2026", "2126", 1), prefix: "/", want: "choose 32 days or less"},
	} {
		_, err := readPast(t, Options{Paths: []string{logFile(t, c.text)}, StreamPaths: strings.Fields(c.prefix)}, c.from, time.Time{})
		expectPart(t, err, c.want)
		expect(t, strings.Contains(fmt.Sprint(err), "SECRET"), false)
	}
}

func TestStreamPaths(t *testing.T) {
	for text, want := range map[string]bool{
		"/users": true, " users/ ": true, "/users/*/feed": true, "get /users/*": true, "https://push.example/users": true,
		"/users/7/feed?transport=ws": true, "POST /users": false, "/users/*/orders": false, "/feed": false,
	} {
		path, err := parseStreamPath(text)
		must(t, err)
		if path.matches(&request{method: "GET", target: "/users/7/feed?transport=ws&u=1"}) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
	for _, text := range []string{"", "/a /b", "GET /a /b"} {
		_, err := parseStreamPath(text)
		expectPart(t, err, "give one prefix")
	}
}

func TestStreamsAreDetectedByTheirLength(t *testing.T) {
	lines := []string{haproxyLine(noon, 0, 503, "----", "/users/9/feed"), haproxyLine(noon, 0, 101, "----", "/ws")}
	for i := range 20 {
		lines = append(lines,
			haproxyLine(noon, time.Minute, 200, "CD--", fmt.Sprintf("/users/%d/feed", i)),
			haproxyLine(noon, time.Duration(i/15)*time.Minute, 200, "----", "/api/report"),
			haproxyLine(noon, time.Minute, 504, "sH--", "/api/hangs"),
			strings.Replace(haproxyLine(noon, 0, 204, "----", "/ws"), "GET", "OPTIONS", 1))
	}
	s := readWhole(t, Options{Paths: []string{logFile(t, lines...)}})
	expect(t, s.totals(), "attempts=22 accepted=21 shed=1 abandoned=0 ended=21")
	expectPart(t, s.contact.Warning, "streams are taken to be GET /users/*/feed, GET /ws")
}

func TestClientsBehindOneAddressAreAmbiguous(t *testing.T) {
	var lines []string
	for i := range 50 {
		lines = append(lines, haproxyLine(after(float64(i)), time.Minute, 200, "CD--", fmt.Sprintf("/events?u=%d", i)))
	}
	o := byUser(logFile(t, lines...))
	expect(t, readWhole(t, o).page.Ambiguous, "")
	o.ClientID = "query:user"
	s := readWhole(t, o)
	expectPart(t, s.page.Ambiguous, "--client-id")
	expectPart(t, s.contact.Warning, "query:user is missing from 50 of 50 attempts")
}

func TestWholeSecondsDoNotPutAReturnBeforeItsLoss(t *testing.T) {
	line := func(second, lasts int) string {
		return fmt.Sprintf(`10.1.2.3 - - [05/Jan/2026:12:00:%02d +0000] "GET /events HTTP/1.1" 200 9 "-" "-" 1 "r" "s" %dms`+"\n", second, lasts)
	}
	s := readWhole(t, byUser(logFile(t, line(0, 5400), line(5, 3000))))
	expect(t, s.story(), "0.999 attempt accepted, 6.399 end ended, 6.399 attempt accepted, 8.999 end ended")
	expect(t, s.page.Resolution, second)
}

func TestClientsAreBounded(t *testing.T) {
	p := open(t, byUser(StandardInput))
	var r record
	p.parser.writer(&tally{}, func(each record) { r = each }).take(oneClient[2])
	for i := range 2 * maxClients {
		r.client++
		if p.tracker.attempt(r); i%maxPageEvents == 0 {
			p.tracker.page(r.start)
			expect(t, len(p.tracker.clients) <= maxClients, true)
		}
	}
	p.tracker.page(r.start)
	p.tracker.page(r.start + forgetAfter)
	expect(t, len(p.tracker.clients), 0)
}

// In whatever order lines come, each gives one attempt at its start, and each stream one end after that.
func TestEveryLineIsToldOnceAndInOrder(t *testing.T) {
	path := logFile(t)
	testkit.Property(t, func(rt *rapid.T) {
		var text strings.Builder
		var wantStarts, wantEnds []observe.Millis
		for range rapid.IntRange(1, 40).Draw(rt, "lines") {
			start := noon.Add(time.Duration(rapid.IntRange(0, 40).Draw(rt, "start")) * 250 * time.Millisecond)
			lasts := time.Duration(rapid.IntRange(0, 20).Draw(rt, "lasts")) * 250 * time.Millisecond
			status := rapid.SampledFrom([]int{200, 503}).Draw(rt, "status")
			text.WriteString(haproxyLine(start, lasts, status, "----", fmt.Sprint("/events?u=", rapid.IntRange(0, 5).Draw(rt, "client"))))
			if wantStarts = append(wantStarts, unixOf(start)); status == 200 {
				wantEnds = append(wantEnds, unixOf(start.Add(lasts)))
			}
		}
		must(t, os.WriteFile(path, []byte(text.String()), 0o600))
		starts, ends := timesInOrder(rt, readWhole(t, byUser(path)).all)
		slices.Sort(wantStarts)
		slices.Sort(wantEnds)
		if !slices.Equal(starts, wantStarts) || !slices.Equal(ends, wantEnds) {
			rt.Fatalf("got %v and %v, want %v and %v", starts, ends, wantStarts, wantEnds)
		}
	})
}

// timesInOrder returns the times of attempts and of ends, and fails on an event that is out of place.
func timesInOrder(t *rapid.T, all []observe.Observation) (starts, ends []observe.Millis) {
	streams, latest := map[string]int{}, observe.Millis(0)
	for _, o := range all {
		if o.Probe == nil {
			continue
		}
		for _, e := range o.Probe.Events {
			if e.Kind == observe.EventAttempt {
				starts = append(starts, e.At)
			} else {
				ends, streams[e.Client] = append(ends, e.At), streams[e.Client]-1
			}
			if e.Outcome == observe.Accepted {
				streams[e.Client]++
			}
			if e.At < latest || e.At > o.Probe.Now || e.At <= o.Probe.Now-second || streams[e.Client] < 0 {
				t.Fatalf("%+v is out of place in the page of %d", e, o.Probe.Now)
			}
			latest = e.At
		}
	}
	return starts, ends
}
