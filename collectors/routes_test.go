package collectors

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/scrape"
	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

// backend is one of HAProxy's, with one server, counted as HAProxy 2.6 counts.
type backend struct {
	name                                                      string
	live, pending, completed, failed, aborted, answeredItself int
}

func haproxyPage(started int, backends ...backend) string {
	lines := []string{fmt.Sprint("haproxy_process_start_time_seconds ", started)}
	for _, b := range backends {
		add := func(family, labels string, value int) {
			lines = append(lines, fmt.Sprintf("haproxy_%s{proxy=%q%s} %d", family, b.name, labels, value))
		}
		const server = `,server="s"`
		open := b.live + b.pending
		add("server_current_sessions", server, open)
		add("server_status", server+`,state="UP"`, 1)
		add("server_sessions_total", server, open+b.completed)
		add("server_http_responses_total", server+`,code="2xx"`, b.live+b.completed)
		add("backend_http_responses_total", `,code="2xx"`, b.completed+b.answeredItself)
		add("backend_http_responses_total", `,code="5xx"`, b.failed)
		add("frontend_http_responses_total", `,code="5xx"`, b.failed)
		add("backend_current_sessions", "", open)
		add("backend_max_sessions", "", max(open, b.aborted))
		add("backend_sessions_total", "", open+b.completed+b.failed+b.answeredItself)
		add("backend_server_aborts_total", "", b.aborted)
	}
	return strings.Join(lines, "\n") + "\n"
}

// flows reads pages that are 10 s apart, from start2026 on, and returns the last reading.
func flows(t *testing.T, c Config, pages ...string) (r *observe.Reading) {
	t.Helper()
	c.Metrics = []string{"127.0.0.1:1"}
	scraper := firstReader(t, c).(*scrape.Scraper)
	for i, text := range pages {
		page, err := scrape.ReadPage(strings.NewReader(text), scrape.Wanted{Others: true})
		if err != nil {
			t.Fatal(err)
		}
		result, err := scraper.Interpret(page, at(10*i))
		if err != nil {
			t.Fatal(err)
		}
		r = result.Observations[0].Reading
	}
	return r
}

func flowsInWords(r *observe.Reading) string {
	return fmt.Sprintf("%s: %s live, %s pending, %s shed%s", r.Route, cmp.Or(extract.CountText(r.Active), "?"),
		cmp.Or(extract.CountText(r.Pending), "?"), cmp.Or(extract.TotalText(r.Shed), "?"), strings.TrimSuffix("; "+r.Unreadable, "; "))
}

func TestHAProxyRoutesAndFlows(t *testing.T) {
	hourAgo := int(at(-3600).Unix())
	page := func(backends ...backend) string { return haproxyPage(hourAgo, backends...) }
	api := func(scrape, pending, failed int) backend {
		return backend{name: "a", pending: pending, completed: 360_000 + 1000*scrape, failed: failed}
	}
	calm := backend{name: "z", live: 200, completed: 900}
	frontDenies := "haproxy_frontend_http_responses_total{proxy=\"in\",code=\"5xx\"} 30\nhaproxy_frontend_requests_denied_total{proxy=\"in\"} 12\n"
	for name, c := range map[string]struct {
		config Config
		pages  []string
		want   string
	}{
		"the API's errors are not sheds": {pages: []string{page(api(0, 3, 500), calm)}, want: "z: 200 live, 0 pending, 0 shed"},
		"a frontend's denials are":       {pages: []string{page(api(0, 3, 500), calm) + frontDenies}, want: "z: 200 live, 0 pending, 12 shed"},
		"a queue is pending":             {pages: []string{page(api(0, 3, 0), backend{name: "z", live: 40, pending: 900, completed: 900})}, want: "z: 40 live, 900 pending, 0 shed"},
		"a hanging API holds no streams": {pages: []string{page(api(0, 900, 0), calm), page(api(0, 1900, 0), calm), page(api(0, 2900, 0), calm)}, want: "z: 200 live, 0 pending, 0 shed"},
		"the route stays without its streams": {
			pages: []string{page(api(0, 3, 0), calm), page(api(1, 30, 0), backend{name: "z", completed: 1100, failed: 70})}, want: "z: 0 live, 0 pending, 70 shed",
		},
		"and through a reload": {
			pages: []string{page(api(0, 3, 0), calm), haproxyPage(hourAgo+3605, backend{name: "a", live: 2, completed: 400}, backend{name: "z"})}, want: "z: 0 live, 0 pending, 0 shed",
		},
		"opened when all streams are gone": {
			pages: []string{page(api(0, 30, 9), backend{name: "z", completed: 300, aborted: 290, failed: 5000})}, want: "z: 0 live, 0 pending, 5,000 shed",
		},
		"opened when none was ever admitted": {pages: []string{page(api(0, 3, 9), backend{name: "z", failed: 5000})}, want: "z: 0 live, 0 pending, 5,000 shed"},
		"two routes":                         {pages: []string{page(api(0, 3, 9), calm, backend{name: "ws", live: 30, completed: 200})}, want: "ws, z: 230 live, 0 pending, 0 shed"},
		"streams move to another backend": {
			pages: []string{page(calm, backend{name: "y"}), page(backend{name: "z", completed: 1100}, backend{name: "y", live: 200})}, want: "y, z: 200 live, 0 pending, 0 shed",
		},
		"streams and the API on one route": {pages: []string{page(backend{name: "all", live: 900, completed: 3_600_000}, backend{name: "z", live: 9})}, want: "all, z: 909 live, 0 pending, 0 shed"},
		"a route that is given":            {Config{Routes: []string{"A"}}, []string{page(api(0, 3, 9), calm)}, "a: 0 live, 3 pending, 9 shed"},
		"a route that --active gives":      {Config{Active: `haproxy_server_current_sessions{proxy="a"}`}, []string{page(api(0, 3, 9), calm)}, "a: 0 live, 3 pending, 9 shed"},
		"a mistyped route is not zero": {
			Config{Routes: []string{"z,wss"}}, []string{page(calm, backend{name: "ws"})}, `: ? live, ? pending, ? shed; --route: unknown route "wss": did you mean ws? (one of ws, z)`,
		},
		"answers of the proxy itself are not pending": {pages: []string{page(backend{name: "z", live: 200, completed: 900, answeredItself: 80})}, want: "z: 200 live, ? pending, 0 shed"},
		"nor is a server that was removed": {
			pages: []string{page(calm), strings.Replace(page(calm), `code="2xx"} 1100`, `code="2xx"} 1000`, 1)}, want: "z: 200 live, ? pending, 0 shed",
		},
	} {
		t.Run(name, func(t *testing.T) { expect(t, flowsInWords(flows(t, c.config, c.pages...)), c.want) })
	}
}

func TestUpstreams(t *testing.T) {
	page := haproxyPage(1, backend{name: "z", live: 20}) + "haproxy_server_current_sessions{proxy=\"z\",server=\"t\"} 0\nhaproxy_server_status{proxy=\"z\",server=\"t\",state=\"UP\"} 0\n"
	expect(t, fmt.Sprint(flows(t, Config{}, page).Upstreams), "[{z/s 20 false false} {z/t 0 true false}]")
}

func TestInstancesAgreeOnARouteFoundLate(t *testing.T) {
	db := newTSDB(t, Config{})
	for second := 0; second < 7200; second += 60 {
		streams := backend{name: "z", failed: 1}
		api := backend{name: "a", failed: second}
		db.store(second, "lb/idle", "up 1; "+haproxyPage(1, api, streams))
		if second > 5400 {
			streams.live = 50
		}
		db.store(second, "lb/busy", "up 1; "+haproxyPage(1, api, streams))
	}
	got := readingsOf(t, pastOf(t, db.config, at(0), at(7199)))
	expect(t, strings.Count(got, `"route":"z"`), 240)
}

func TestCaddyCountsAStreamOnce(t *testing.T) {
	handler := func(name string, held, accepted, shed int) string {
		return fmt.Sprintf(`caddy_http_requests_in_flight{handler=%q,server="srv0"} %d
caddy_http_response_duration_seconds_count{code="200",handler=%[1]q,server="srv0"} %[3]d
caddy_http_request_duration_seconds_count{code="502",handler=%[1]q,server="srv0"} %[4]d
`, name, held, accepted, shed)
	}
	nested := handler("subroute", 100, 120, 14) + handler("rate_limit", 50, 60, 7) + handler("reverse_proxy", 50, 60, 3) + handler("file_server", 1, 90_000, 99)
	r := flows(t, Config{}, nested)
	expect(t, flowsInWords(r)+", "+extract.TotalText(r.Accepted), "srv0/rate_limit: 50 live, ? pending, 7 shed, 60")
	expect(t, flowsInWords(flows(t, Config{Routes: []string{"reverse_proxy"}}, nested)), "srv0/reverse_proxy: 50 live, ? pending, 3 shed")
	// Caddy 2.11 with five streams on each of two servers, after it had answered 429, 502, 503 and 504 seven times.
	expect(t, flowsInWords(flows(t, Config{}, capture(t, "caddy-two-servers.prom"))), "srv0/subroute, srv1/headers: 10 live, ? pending, 7 shed")
}

func TestTraefik(t *testing.T) {
	const requests = `traefik_config_reloads_total 1
traefik_entrypoint_requests_total{code="502",entrypoint="web",protocol="http"} 40
traefik_entrypoint_open_connections{entrypoint="web",method="GET",protocol="sse"} 5000
traefik_entrypoint_open_connections{entrypoint="traefik",method="GET",protocol="http"} 1
`
	const streams = `traefik_entrypoint_requests_total{code="504",entrypoint="web",protocol="sse"} 6` + "\n"
	expect(t, flowsInWords(flows(t, Config{}, requests)), "web: 5,000 live, ? pending, 40 shed")
	expect(t, flowsInWords(flows(t, Config{}, requests+streams)), "web: 5,000 live, ? pending, 6 shed")
	expectPart(t, flowsInWords(flows(t, Config{}, "traefik_config_reloads_total 1")), "? live, ? pending, 0 shed; it looks like traefik, but has no")
}

func TestAGivenRouteLeavesAnotherKindOfProxyUncounted(t *testing.T) {
	db := newTSDB(t, Config{Routes: []string{"z"}})
	db.store(0, "other/t", `up 1; traefik_open_connections{entrypoint="web"} 7`)
	db.store(1, "lb/h", "up 1; "+haproxyPage(1, backend{name: "z", live: 9}))
	db.change(func() { db.now = at(2) })
	result, err := db.reader.Read(t.Context(), func() time.Time { return at(2) })
	expect(t, source.Summary(result.Warnings), "")
	expectPart(t, inWords(result, err), "t traefik proxy | h haproxy proxy active=9")
}
