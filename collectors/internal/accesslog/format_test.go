package accesslog

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/protocol/identity"
	"stormwatch/model/observe"
)

const (
	chrome    = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
	combined  = `10.1.2.3 - - [05/Jan/2026:14:01:40 +0200] "GET /events?u=7 HTTP/1.1" 200 512 "-" "` + chrome + `"`
	haproxied = `10.1.2.3:40000 [05/Jan/2026:12:00:00.250] web~ streams/s1 0/0/1/4/100000 200 512 - - SD-- 9/9/9/9/0 0/0 `
	envoyed   = `[2026-01-05T12:00:00.250Z] "GET /events?u=7 HTTP/2" `
	albed     = `wss 2026-01-05T12:01:40.250641Z app/push/50dc 10.1.2.3:44244 10.0.0.9:8010 0.000 0.001 0.000 101 101 218 786 ` +
		`"GET https://push.example:443/events?u=7 HTTP/1.1" "okhttp/4.12.0" ECDHE-RSA-AES128-GCM-SHA256 TLSv1.2 arn:aws:group "Root=1-5" "-" "-" 1 ` +
		`2026-01-05T12:00:00.250000Z "forward" "-" "-" "10.0.0.9:8010" "101" "-" "-" TID_1`
	caddied = `{"level":"info","ts":1767614500.25,"logger":"http.log.access.log0","msg":"handled request","request":{"remote_ip":"10.9.9.9",` +
		`"client_ip":"10.1.2.3","method":"GET","uri":"/events?u=7","headers":{"Cookie":["REDACTED"],"X-Device":["d1"],"User-Agent":["node"]}},` +
		`"duration":100,"status":200,"resp_headers":{}}`
	gatewayJSON = `{":authority":"push.example","bytes_sent":9,"downstream_remote_address":"10.1.2.3:4000","duration":100000,"method":"GET","response_code":200,` +
		`"response_flags":"DC","start_time":"2026-01-05T12:00:00.250Z","user-agent":"node","x-envoy-origin-path":"/events?u=7",` +
		`"x-envoy-upstream-service-time":"2","x-forwarded-for":null}`
	traefikedJSON = `{"ClientHost":"10.1.2.3","DownstreamStatus":200,"Duration":100000000000,"RequestMethod":"GET","RequestPath":"/events?u=7",` +
		`"ServiceURL":"http://10.0.0.9","StartUTC":"2026-01-05T12:00:00.250Z","level":"info","msg":"","request_User-Agent":"node","request_X-Device":"d1",` +
		`"time":"2026-01-05T12:01:40Z"}`
	nginxedJSON = `{"time_local":"05/Jan/2026:12:01:40 +0000","msec":"1767614500.250","remote_addr":"10.1.2.3","request":"GET /events?u=7 HTTP/1.1",` +
		`"status":"200","request_time":"100.000","http_user_agent":"node","http_x_device":"d1","cookie_sid":"c1"}`
)

// Each line is read as: format, start and end in seconds after noon, outcome, ending, address, cohort.
var linesByFormat = []struct{ line, want string }{
	{combined, "nginx ?..100 accepted 10.1.2.3 Chrome"},
	{combined + ` "203.0.113.9, 10.0.0.1"`, "nginx ?..100 accepted 10.1.2.3 Chrome"},
	{combined + ` 1767614500.250 100.000`, "nginx 0.25..100.25 accepted 10.1.2.3 Chrome"},
	{combined + ` "10.0.0.111" uct="0.001" rt=100.000`, "nginx 0..100 accepted 10.1.2.3 Chrome"},
	{`2001:db8::1 - jo ann [05/Jan/2026:12:01:40 +0000] "GET /events HTTP/1.1" 499 0`, "nginx ?..100 failed 2001:db8::1 unknown"},
	{`10.1.2.3 - - [05/Jan/2026:12:01:40 +0000] "GET /events HTTP/1.1" 301 0 "-" "a \x22b\x22"`, "nginx ?..100 rejected 10.1.2.3 a"},
	{combined + ` 310 99.750 [default-push-80] [] 10.0.0.9:80 512 99.749 200 ab12`, "ingress-nginx 0.25..100 accepted 10.1.2.3 Chrome"},
	{"2026-01-05T12:01:40.1Z stdout F " + combined + ` 310 100.000 [] [] - - - - ab12`, "ingress-nginx 0..100 accepted 10.1.2.3 Chrome"},
	{"[pod/ingress-1/controller] " + strings.Replace(combined, " - - ", " - [10.1.2.3] - - ", 1) + ` 310 100.000 [push] 10.0.0.9:80 512 99.749 200`,
		"ingress-nginx 0..100 accepted 10.1.2.3 Chrome"},
	{`10.1.2.3 - - [05/Jan/2026:12:00:00 +0000] "GET /events HTTP/2.0" 200 9 "-" "-" 12 "push@file" "http://10.0.0.9" 100250ms`, "Traefik 0..100.25 accepted 10.1.2.3 unknown"},
	{`10.1.2.3 - - [05/Jan/2026:12:00:00 +0000] "GET /events HTTP/2.0" - - "-" "-" 12 "-" - 0ms`, "Traefik 0..0 failed 10.1.2.3 unknown"},
	{haproxied + `"GET https://push.example/events?u=7 HTTP/2.0" 0/0/0/0/0 push.example/TLSv1.3/TLS_AES`, "HAProxy 0.25..100.25 accepted reset 10.1.2.3 unknown"},
	{"Jan  5 12:01:40 edge haproxy[812]: " + haproxied + `{10.0.0.1|https://a.example/1.0|okhttp/4.12.0} {a/1.0} "GET /events HTTP/1.1"`,
		"HAProxy 0.25..100.25 accepted reset 10.1.2.3 okhttp"},
	{haproxied + `"GET /events?token=cut-at-the-lim`, "HAProxy 0.25..100.25 accepted reset 10.1.2.3 unknown"},
	{`::1:40000 [05/Jan/2026:12:00:00.000] web s/s1 0/0/0/-1/3000 400 206 - - CH-- 9/9/9/9/0 0/0 "GET /events HTTP/1.1"`, "HAProxy 0..3 failed left ::1 unknown"},
	{`::1:40000 [05/Jan/2026:12:00:00.000] web s/s1 0/0/0/8770/12515 200 151 - - CD-- 9/9/9/9/0 0/0 "GET /events HTTP/1.1"`, "HAProxy 0..12.515 failed left ::1 unknown"},
	{`::1:40000 [05/Jan/2026:12:00:00.000] web s/s1 0/0/0/8770/99000 200 151 - - CD-- 9/9/9/9/0 0/0 "GET /events HTTP/1.1"`, "HAProxy 0..99 accepted left ::1 unknown"},
	{`::1:40000 [05/Jan/2026:12:00:00.000] web s/<NOSRV> 0/-1/-1/-1/0 503 217 - - SC-- 9/9/9/9/+3 0/0 "GET /events HTTP/1.1"`, "HAProxy 0..0 shed reset ::1 unknown"},
	{envoyed + `200 DC 0 512 100000 3 "10.1.2.3,10.0.0.1" "grpc-go/1.85.0" "id" "push.example" "10.0.0.9:80"`, "Envoy 0.25..100.25 accepted left 10.1.2.3 grpc-go"},
	{envoyed + `0 DC 0 0 3000 - "-" "-" "id" "push.example" "-"`, "Envoy 0.25..3.25 failed left  unknown"},
	{envoyed + `503 UO,URX upstream_reset_before_response_started{overflow} - "TLS error: x" 0 81 2 - "-" "node" "id" "push.example" "10.0.0.9:80" ` +
		`outbound|80||push 10.0.0.2:1 10.0.0.2:8080 10.1.2.3:50000 - default`, "Envoy 0.25..0.252 shed reset 10.1.2.3 node"},
	{albed, "AWS ALB 0.25..100.25 accepted 10.1.2.3 okhttp"},
	{strings.Replace(albed, "0.000 0.001 0.000 101 101", "0.000 -1 -1 460 -", 1), "AWS ALB 0.25..100.25 failed 10.1.2.3 okhttp"},
	{caddied, "Caddy 0.25..100.25 accepted 10.1.2.3 node"},
	{"caddy-1  | " + strings.NewReplacer("1767614500.25", `"2026-01-05T14:01:40.250+0200"`, `"duration":100`, `"duration":"1m40s"`).Replace(caddied),
		"Caddy 0.25..100.25 accepted 10.1.2.3 node"},
	{strings.Replace(caddied, `"duration":100`, `"duration":0`, 1), "Caddy ?..100.25 accepted 10.1.2.3 node"},
	{strings.NewReplacer(`"duration":100`, `"duration":0`, `"resp_headers":{}`, `"resp_headers":{"Date":["Mon, 05 Jan 2026 12:00:00 GMT"]}`).Replace(caddied),
		"Caddy 0.5..100.25 accepted 10.1.2.3 node"},
	{`10.1.2.3 - - [05/Jan/2026:12:00:00 +0000] "GET /events HTTP/1.1" 0 0 "-" "-" 12 "push@file" "http://10.0.0.9" 100250ms`, "Traefik 0..100.25 accepted 10.1.2.3 unknown"},
	{envoyed + `200 UH 0 0 0 - "10.1.2.3" "grpc-go/1.85.0" "id" "push.example" "-"`, "Envoy 0.25..0.25 shed reset 10.1.2.3 grpc-go"},
	{envoyed + `200 UF,URX 0 0 9000 - "10.1.2.3" "grpc-go/1.85.0" "id" "push.example" "-"`, "Envoy 0.25..9.25 shed reset 10.1.2.3 grpc-go"},
	{envoyed + `200 UC 0 0 4 - "10.1.2.3" "grpc-go/1.85.0" "id" "push.example" "-"`, "Envoy 0.25..0.254 shed reset 10.1.2.3 grpc-go"},
	{envoyed + `200 UAEX 0 0 4 - "10.1.2.3" "grpc-go/1.85.0" "id" "push.example" "-"`, "Envoy 0.25..0.254 rejected reset 10.1.2.3 grpc-go"},
	{envoyed + `200 UC 9 512 1000 3 "10.1.2.3" "grpc-go/1.85.0" "id" "push.example" "10.0.0.9:80"`, "Envoy 0.25..1.25 accepted reset 10.1.2.3 grpc-go"},
	{gatewayJSON, "Envoy JSON 0.25..100.25 accepted left 10.1.2.3 node"},
	{strings.NewReplacer(`"DC"`, `"UH"`, `"bytes_sent":9`, `"bytes_sent":0`, `:"2"`, `:null`).Replace(gatewayJSON), "Envoy JSON 0.25..100.25 shed reset 10.1.2.3 node"},
	{`{"start_time":"2026-01-05T12:00:00.250Z","duration":"100000","response_code":"200","response_flags":"-","method":"GET","path":"/events",` +
		`"user_agent":"node","x_forwarded_for":"10.1.2.3,10.0.0.1","downstream_remote_address":"10.0.0.1:4"}`, "Envoy JSON 0.25..100.25 accepted closed 10.1.2.3 node"},
	{traefikedJSON, "Traefik JSON 0.25..100.25 accepted 10.1.2.3 node"},
	{strings.Replace(traefikedJSON, ":200", ":0", 1), "Traefik JSON 0.25..100.25 accepted 10.1.2.3 node"},
	{nginxedJSON, "nginx JSON 0.25..100.25 accepted 10.1.2.3 node"},
	{`Jan  5 12:01:40 edge nginx: { "time": "2026-01-05T14:01:40+02:00", "remote_addr": "10.1.2.3", "status": 499, "method": "GET", "uri": "/events", "args": "u=7" }`,
		"nginx JSON ?..100 failed 10.1.2.3 unknown"},
}

func TestEachLineIsReadByOneFormat(t *testing.T) {
	for _, c := range linesByFormat {
		var readings []string
		for _, f := range formats {
			if r := (request{}); f.parse(c.line, &r) {
				start := fmt.Sprint(float64(r.start-unixOf(noon)) / 1000)
				if r.untimed {
					start = "?"
				}
				result := strings.TrimSpace(string(r.outcome() + " " + r.ending))
				readings = append(readings, fmt.Sprintf("%s %s..%g %s %s %s",
					f.name, start, float64(r.end-unixOf(noon))/1000, result, r.address, identity.Cohort("", r.agent)))
				expectPart(t, "^"+r.target, "^/events")
			}
		}
		if got := strings.Join(readings, " and "); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.line, got, c.want)
		}
	}
}

func TestWhatIsNoRequestIsCounted(t *testing.T) {
	for _, line := range []string{
		`10.1.2.3:40000 [05/Jan/2026:12:00:00.250] tcp pool/s1 0/0/5007 212 -- 0/0/0/0/3 0/0`,
		`10.1.2.3:40000 [05/Jan/2026:12:` + haproxied + `"GET /events HTTP/1.1"`,
		strings.Replace(haproxied, "2026", "0026", 1) + `"GET /events HTTP/1.1"`,
		strings.Replace(haproxied, "100000", "9223372036854775807", 1) + `"GET /events HTTP/1.1"`,
		caddied[:len(caddied)-40], albed[:200], combined[:70],
		combined + strings.Repeat(" x", maxLine),
	} {
		p := newParser(nil, identity.Source{})
		_, _ = p.writer(&tally{}, func(record) { t.Errorf("read %.200s", line) }).Write([]byte(line + "\n"))
		expect(t, p.unreadable, 1)
	}
}

func TestClientIDSources(t *testing.T) {
	const request = `"GET /events?uu=1&u=a%20b HTTP/1.1"`
	for _, c := range []struct{ source, line, want string }{
		{"query:u", haproxied + request, "a b"},
		{"query:x", haproxied + request, ""},
		{"ip", haproxied + request, "10.1.2.3"},
		{"cookie:sid", strings.Replace(haproxied, "512 -", "512 sid=c1", 1) + request, "c1"},
		{"header:X-Device", haproxied + request + " x-device=d1", "d1"},
		{"header:x-device", caddied, "d1"},
		{"header:x-device", traefikedJSON, "d1"},
		{"header:X-Device", nginxedJSON, "d1"},
		{"cookie:sid", nginxedJSON, "c1"},
		{"query:u", gatewayJSON, "7"},
		{"header:Cookie", caddied, ""},
		{"cookie:sid", strings.Replace(caddied, "REDACTED", "a=1; sid=c1", 1), "c1"},
		{"header:X-Device", combined + ` a="b c" x_device="d 1"`, "d 1"},
		{"header:X-Device", combined + ` x_device="-"`, ""},
		{"cookie:sid", combined + ` sid="c1"`, "c1"},
		{"header:X-Forwarded-For", combined + ` "203.0.113.9, 10.0.0.1"`, "203.0.113.9"},
	} {
		var source identity.Source
		must(t, source.UnmarshalText([]byte(c.source)))
		p := newParser(nil, source)
		if !p.parse(c.line, 0) || p.request.id(source) != c.want {
			t.Errorf("%s in %s: got %q, want %q", c.source, c.line, p.request.id(source), c.want)
		}
	}
}

// The samples are what each proxy logged in TestRealProxiesLogWhatTheirClientsDid: nginx 1.22, HAProxy 2.6,
// Caddy 2.11 and Traefik 3.7.
func TestSamplesOfRealProxies(t *testing.T) {
	for name, note := range map[string]string{
		"nginx":   "arrivals lack 12 streams with no start time: add $msec $request_time to the end of log_format",
		"haproxy": "",
		"caddy":   "times in whole seconds are too coarse to judge jitter",
		"traefik": "times in whole seconds are too coarse to judge jitter",
	} {
		s := readWhole(t, byUser("testdata/"+name+".log"))
		expect(t, s.totals(), "attempts=20 accepted=12 shed=5 abandoned=3 ended=12")
		expect(t, s.contact.Warning, note)
		expect(t, s.page.LateAccepts, strings.HasPrefix(note, "arrivals lack"))
		if name == "caddy" {
			expect(t, slices.ContainsFunc(s.events, func(e observe.ClientEvent) bool { return e.RetryAfter == 7*second }), true)
		}
		recorded, err := json.Marshal(s.all)
		must(t, err)
		for _, secret := range []string{"SECRET", "127.0.0.1", `"client":"1"`} {
			if strings.Contains(string(recorded), secret) {
				t.Errorf("%s: the observations hold %s", name, secret)
			}
		}
	}
}

func FuzzLines(f *testing.F) {
	for _, c := range linesByFormat {
		f.Add(c.line + "\n" + c.line)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, id := range []identity.Source{{Part: identity.Cookie, Name: "sid"}, {Part: identity.Query, Name: "u"}} {
			p := newParser(nil, id)
			w := p.writer(&tally{}, func(r record) {
				if year := timeOf(r.end()).Year(); year < 2000 || year > 2200 {
					t.Errorf("a request ends in %d", year)
				}
			})
			_, _ = w.Write([]byte(text))
			w.flush()
			_, _ = p.notes(), p.problem()
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for name, line := range map[string]string{
		"nginx": combined + " 1767614500.250 100.000", "HAProxy": haproxyLine(noon, time.Minute, 200, "CD--", "/events?u=7"),
		"Envoy": envoyed + `200 DC 0 512 100000 3 "10.1.2.3" "node" "id" "push.example" "10.0.0.9:80"`, "ALB": albed, "Caddy": caddied,
	} {
		b.Run(name, func(b *testing.B) {
			w := open(b, byUser(StandardInput)).parser.writer(&tally{}, func(record) {})
			for b.Loop() {
				w.take(line)
			}
		})
	}
}
