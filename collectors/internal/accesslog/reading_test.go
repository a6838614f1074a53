package accesslog

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"stormwatch/internal/protocol/identity"
	"stormwatch/model/observe"
)

func nginxLine(end time.Time, lasts time.Duration, status int, target, agent string) string {
	return fmt.Sprintf("10.1.2.3 - - [%s] \"GET %s HTTP/1.1\" %d 9 \"-\" %q %.3f %.3f\n",
		end.UTC().Format("02/Jan/2006:15:04:05 -0700"), target, status, agent, float64(end.UnixMilli())/1000, lasts.Seconds())
}

func detect(t *testing.T, lines ...string) *seen {
	t.Helper()
	return readWhole(t, Options{Paths: []string{logFile(t, lines...)}})
}

func inDocker(line string) string {
	text, _ := json.Marshal(line + "\n") // a string always can be
	return `{"log":` + string(text) + `,"stream":"stdout","time":"2026-01-05T12:01:40.3Z"}`
}

func TestAPrefixLeavesTheLineIntact(t *testing.T) {
	lines := []string{combined, strings.Replace(combined, "- -", "- jo - ann", 1), haproxied + `"GET /events HTTP/1.1"`, caddied, gatewayJSON, nginxedJSON,
		envoyed + `200 DC 0 512 100000 3 "10.1.2.3" "node" "id" "push.example" "10.0.0.9:80"`}
	for _, line := range lines {
		wrapped := []string{inDocker(line)}
		for _, prefix := range []string{
			"<6>", "<134>Jan  5 12:01:40 edge proxy[8]: ", "Jan  5 12:01:40 10.9.9.9 proxy: ", "2026-01-05T12:01:40.3+00:00 edge proxy[8]: ",
			"<134>1 2026-01-05T12:01:40Z 10.9.9.9 proxy 8 - - ", "<134>1 2026-01-05T12:01:40Z edge.example - - - - \ufeff",
			`<134>1 2026-01-05T12:01:40Z edge proxy - - [meta sequenceId="4"] `, "2026-01-05T12:01:40.1Z stdout F ", "proxy-1  | ",
		} {
			wrapped = append(wrapped, prefix+line)
		}
		for _, text := range wrapped {
			p := newParser(nil, identity.Source{})
			if !p.parse(unwrap(text), 0) || p.request.address != "10.1.2.3" || (p.request.end-unixOf(noon))/second != 100 {
				t.Errorf("%s\nis from %q at %s", text, p.request.address, timeOf(p.request.end))
			}
		}
	}
}

func TestUnknownJSONSaysWhatItLacks(t *testing.T) {
	for line, want := range map[string]string{
		`{"when":"2026-01-05T12:00:00Z","status":200,"where":"/events"}`:     "no field for time (time_iso8601, msec or start_time), nor for path (",
		`{"time":"2026-01-05T12:00:00Z","code":200,"path":"/events"}`:        "no field for status (status or response_code)",
		`{"start_time":"2026-01-05T12:00:00Z","status":200,"uri":"/events"}`: "no field for duration",
	} {
		_, err := readPast(t, byUser(logFile(t, line)), time.Time{}, time.Time{})
		expectPart(t, err, want)
	}
}

func TestAProxysOwnMessagesAreEventsAndNotUnreadable(t *testing.T) {
	const down = `Server streams/pod1 is DOWN, reason: Layer7 wrong status, code: 503, info: "SECRET", check duration: 1ms. 2 active servers left.` + "\n"
	s := readWhole(t, byUser(logFile(t,
		"[NOTICE]   (15145) : haproxy version is 2.6.12\n", oneClient[0], "[WARNING]  (1) : "+down, down,
		"[ALERT]    (1) : backend 'streams' has no server available!\n", "backend streams has no server available!\n", oneClient[2],
		"Jan  5 12:00:13 edge haproxy[1]: Server streams/pod1 is UP, reason: Layer7 check passed, code: 200\n",
		"10.1.2.3:40000 [05/Jan/2026:12:00:00.250] web/1: SSL handshake failure\n",
		"2026/01/05 12:00:00 [error] 7#7: upstream prematurely closed, request: \"GET /events HTTP/1.1\"\n",
		strings.Replace(caddied, "log.access", "log.error", 1)+"\n", `{"level":"info","ts":1767614500.25,"msg":"serving initial configuration"}`+"\n", oneClient[3])))
	expect(t, strings.Contains(s.contact.Warning, "could not be read"), false)
	want := []observe.Notice{
		{At: unixOf(after(10)), Text: "HAProxy: server streams/pod1 is DOWN (Layer7 wrong status)", Trouble: true},
		{At: unixOf(after(10)), Text: "HAProxy: backend streams has no server available", Trouble: true},
		{At: unixOf(after(11.5)), Text: "HAProxy: server streams/pod1 is UP (Layer7 check passed)"},
	}
	expect(t, fmt.Sprint(s.notices), fmt.Sprint(want))
}

func TestSeveralLogsAreMergedByTime(t *testing.T) {
	dir := t.TempDir()
	path := func(name string) string { return filepath.Join(dir, name) }
	for name, text := range map[string]string{"a.log": oneClient[3], "a.log.2.gz": compressed(t, oneClient[0]), "a.log.1": "", "b.log": oneClient[2], "error.txt": "hello\n"} {
		must(t, os.WriteFile(path(name), []byte(text), 0o600))
	}
	s := readWhole(t, byUser(path("b.log"), path("a.log*"), dir+"/./b.log"))
	expect(t, s.story(), oneClientsStory)
	expect(t, s.all[0].Source, "b.log +3")
	expect(t, s.contact.Advice, true)

	s = readWhole(t, byUser(path("*")))
	expectPart(t, s.contact.Warning, "error.txt: more than 5% of the lines could not be read")
	_, err := New(byUser(path("a.log"), path("c*.log")))
	expectPart(t, err, "c*.log: no such file")
}

func TestRoutesAreToldApartAndIdsAreNot(t *testing.T) {
	name := func(path string) string {
		return string(appendEndpointName(nil, &request{method: "GET", target: path}))
	}
	routes := []string{"/api/chatHub", "/api/getOrders", "/api/GetSSEFeed", "/api/ws2", "/api/v10", "/api/flagd.evaluation.v1.Service", "/api/get-orders"}
	for _, route := range routes {
		expect(t, name(route), "GET "+route)
	}
	for _, id := range []string{"7", "u12", "4f2a9c", "0b7e2c1a-aaaa-4bbb-8ccc-0123456789ab", "QxZpRtKLmWnB", "XKCD", "jo@example.com", "sdk-4f2a9"} {
		expect(t, name("/users/"+id+"/feed"), "GET /users/*/feed")
	}
	s := detect(t, nginxLine(noon, time.Minute, 101, "/api/chatHub/xKfaQp", "node"), nginxLine(noon, 0, 503, "/api/getOrders/xKfaQp", "node"))
	expect(t, s.totals(), "attempts=1 accepted=1 shed=0 abandoned=0 ended=1")
	expectPart(t, s.contact.Warning, "streams are taken to be GET /api/chatHub/*")
}

func TestPlainAnswersOnAStreamsPathAreNoStreams(t *testing.T) {
	lines := []string{
		nginxLine(noon, time.Millisecond, 200, "/events", "curl/8.5.0"),
		nginxLine(noon, 25*time.Second, 200, "/events?EIO=4&transport=polling", "node"),
		nginxLine(noon, 0, 503, "/events", "kube-probe/1.31"),
		// These three count: a refused handshake, an event stream beside the WebSockets, and a WebSocket.
		nginxLine(noon, 0, 502, "/events?EIO=4&transport=polling", "node"),
		nginxLine(noon, time.Minute, 200, "/events", "node"),
		nginxLine(noon, time.Second, 101, "/events?EIO=4&transport=websocket", "node"),
	}
	const want = "attempts=3 accepted=2 shed=1 abandoned=0 ended=2"
	expect(t, detect(t, lines...).totals(), want)
	expect(t, readWhole(t, byUser(logFile(t, lines...))).totals(), want)
}

func TestAPathOfStreamsStaysOneWhenTheyTurnBrief(t *testing.T) {
	long, brief := nginxLine(noon, time.Minute, 200, "/events", "node"), nginxLine(noon, time.Millisecond, 200, "/events", "node")
	expect(t, detect(t, strings.Repeat(long, 12), strings.Repeat(brief, 88)).totals(), "attempts=100 accepted=100 shed=0 abandoned=0 ended=100")
}

func TestTraefiksStatusZeroIsAWebSocketOnlyWhereSomeLast(t *testing.T) {
	line := func(path string, lasts int) string {
		return fmt.Sprintf(`10.1.2.3 - - [05/Jan/2026:12:00:00 +0000] "GET %s HTTP/1.1" 0 0 "-" "-" 1 "r" "http://10.0.0.9" %dms`+"\n", path, lasts)
	}
	lines := slices.Concat(slices.Repeat([]string{line("/ws", 60_000), line("/api", 20)}, 5), []string{line("/ws", 300), line("/api", 9000)})
	expect(t, detect(t, lines...).totals(), "attempts=6 accepted=6 shed=0 abandoned=0 ended=6")
}

func TestTheHourThatComesTwice(t *testing.T) {
	for name, change := range map[string]time.Time{
		"Europe/Berlin": time.Date(2026, 10, 25, 1, 0, 0, 0, time.UTC), "America/New_York": time.Date(2026, 11, 1, 6, 0, 0, 0, time.UTC),
		"Australia/Lord_Howe": time.Date(2026, 4, 4, 15, 0, 0, 0, time.UTC), "Europe/London": time.Date(2026, 3, 29, 1, 0, 0, 0, time.UTC),
	} {
		location, err := time.LoadLocation(name)
		must(t, err)
		p := newParser(nil, identity.Source{})
		p.zone.location = location
		var got observe.Millis
		w := p.writer(&tally{}, func(r record) { got = r.start })
		for minute := -150; minute < 150; minute++ {
			lasts := time.Duration(minute*minute%97) * time.Minute
			start := change.Add(time.Duration(minute)*time.Minute - lasts)
			_, offset := start.In(location).Zone()
			if w.take(haproxyLine(start.Add(time.Duration(offset)*time.Second), lasts, 200, "CD--", "/events")); got != unixOf(start) {
				t.Fatalf("%s: %s is read as %s", name, start, timeOf(got))
			}
		}
	}
}

func TestTimesWithNoZoneAreNotCalledUTC(t *testing.T) {
	read := func(given bool, prefix string) *seen {
		o := byUser(logFile(t, prefix+oneClient[2]))
		o.Alone = true
		l, s := open(t, o), &seen{}
		l.parser.zone = zone{location: time.FixedZone("", 3600), given: given}
		for each, err := range l.Past(t.Context(), time.Time{}, time.Time{}) {
			must(t, err)
			s.Observe(each)
		}
		return s
	}
	for _, c := range []struct {
		given        bool
		prefix, want string
	}{
		{false, "", "11.5 attempt shed true"},
		{false, "Jan  5 12:00:11 edge.example haproxy[1]: ", "11.5 attempt shed true"},
		{true, "", "-3588.5 attempt shed false"},
		{false, "2026-01-05T12:00:11.6+02:00 edge haproxy[1]: ", "-7188.5 attempt shed false"},
	} {
		s := read(c.given, c.prefix)
		expect(t, fmt.Sprint(s.story(), " ", s.page.ZoneUnknown), c.want)
		expect(t, strings.Contains(s.contact.Warning, "set TZ"), s.page.ZoneUnknown)
	}
}

func BenchmarkAttemptsWithinOneSecond(b *testing.B) {
	for _, n := range []int{12_000, 120_000} {
		var text strings.Builder
		for i := range n {
			text.WriteString(nginxLine(after(0.5+float64(i*7919%490)/1000), time.Duration(200+i%290)*time.Millisecond, 503, fmt.Sprint("/events?u=", i), "node"))
		}
		path := logFile(b, text.String())
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				readWhole(b, byUser(path))
			}
		})
	}
}
