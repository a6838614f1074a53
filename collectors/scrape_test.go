package collectors

import (
	"os"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit"
)

func capture(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

// The captures are from real servers that held 50 clients and then refused 20.
func TestPresetsOnCaptures(t *testing.T) {
	for name, want := range map[string]string{
		"centrifugo-idle.prom":       "centrifugo active=0 accepted=0 shed=0",
		"centrifugo-after-shed.prom": "centrifugo active=50 accepted=57 shed=20",
		"mercure-idle.prom":          "mercure active=0 accepted=0 shed=0",
		"mercure-after-shed.prom":    "mercure active=50 accepted=52 shed=20",
		"haproxy-after-shed.prom":    "haproxy proxy active=50 cap=50 accepted=50 shed=20",
		"caddy-idle.prom":            `caddy proxy active=0 accepted=0 shed=0 | warning: Caddy has counted no request yet; it counts none without the global option "metrics"`,
		"caddy-after-shed.prom":      "caddy proxy active=50 accepted=50 shed=20",
		"traefik-idle.prom":          "traefik proxy active=0 shed=0",
		"traefik-after-shed.prom":    "traefik proxy active=50 shed=20",
		"traefik2-after-shed.prom":   "traefik proxy active=50 shed=20",
		"ntfy-after-shed.prom":       "ntfy active=50 shed=20",
		"nginx-exporter.prom":        "nginx proxy active=50 accepted=74",
		"nchan.txt":                  "nchan active=50",
		"nats.json":                  "nats active=50 cap=50 accepted=50",
		"federate.prom":              "centrifugo/127.0.0.1:21000 centrifugo active=50 shed=20 | warning: the page relays other instances, whose samples may be older than they seem: prefer --prometheus",
	} {
		t.Run(name, func(t *testing.T) {
			page := capture(t, name)
			windows := "\ufeff" + strings.ReplaceAll(strings.TrimSpace(page), "\n", " \r\n\r\n")
			for _, got := range scrapes(t, Config{}, page, windows) {
				expect(t, got, want)
			}
		})
	}
}

func TestStartTimes(t *testing.T) {
	for name, want := range map[string]time.Time{
		"haproxy-after-shed.prom": time.Unix(1798216402, 0),
		"federate.prom":           time.UnixMilli(1798216596710),
		"nats.json":               time.Date(2026, 12, 25, 16, 35, 8, 333000000, time.UTC),
		"nginx-exporter.prom":     {},
	} {
		// An exporter's own start time says nothing of the server's counters.
		page := capture(t, name) + map[bool]string{true: "process_start_time_seconds 17\n"}[want.IsZero()]
		result, err := firstReader(t, Config{Metrics: []string{servePage(t, page).URL}}).Read(t.Context(), time.Now)
		if err != nil || !result.Observations[0].Reading.Started.Equal(want) {
			t.Errorf("%s: got %+v, %v; want %v", name, result.Observations, err, want)
		}
	}
}

func TestPagesInTurn(t *testing.T) {
	const haproxy = "haproxy_server_current_sessions{proxy=\"a\"} 7\nhaproxy_server_current_sessions{proxy=\"b\"} 2\n"
	own := Config{Active: "open", Shed: `requests{code=~"503|429"}`}
	two := []string{"127.0.0.1:1"}
	for _, c := range []struct {
		name   string
		config Config
		// steps alternate between a page and what reading it gives.
		steps []string
	}{
		{"the reference server", Config{}, []string{
			"stormwatch_streams_active 3\nstormwatch_streams_limit 0\nstormwatch_streams_accepted_total 4\nstormwatch_flags_version{hash=\"ab\"} 12",
			"stormwatch active=3 accepted=4 shed=0 version=12 (ab)"}},
		{"Envoy", Config{}, []string{`envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix="admin"} 1
envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix="in"} 9
envoy_http_downstream_rq_xx{envoy_response_code_class="2",envoy_http_conn_manager_prefix="admin"} 70
envoy_http_downstream_rq_xx{envoy_response_code_class="2",envoy_http_conn_manager_prefix="in"} 11
envoy_http_downstream_rq_xx{envoy_response_code_class="5",envoy_http_conn_manager_prefix="in"} 2`, "envoy proxy active=9 accepted=11 shed=2"}},
		{"Unleash Edge", Config{}, []string{"connected_streaming_clients 4\nstreaming_connections_made 6", "unleash-edge active=4 accepted=6"}},
		{"LaunchDarkly Relay", Config{}, []string{"launchdarkly_relay_connections{env=\"a\"} 4\nlaunchdarkly_relay_newconnections{env=\"a\"} 6", "launchdarkly-relay active=4 accepted=6"}},
		{"a server built into a proxy is the server", Config{}, []string{"caddy_http_requests_in_flight 5\nmercure_subscribers_connected 4", "mercure active=4 shed=0"}},
		{"a Centrifugo with no count of accepts", Config{}, []string{"centrifugo_node_num_clients 8", "centrifugo active=8"}},
		{"an exporter that loses its server", Config{}, []string{
			"nginx_connections_writing 5", "nginx proxy active=4",
			"nginx_up 0", "error: the page no longer has the metrics of nginx"}},
		{"a cap on only some of the streams is none", Config{MaxStreams: 99}, []string{
			haproxy + "haproxy_server_limit_sessions{proxy=\"a\"} 10\nhaproxy_server_limit_sessions{proxy=\"b\"} NaN", "haproxy proxy active=9 cap=99",
			haproxy + "haproxy_server_limit_sessions{proxy=\"a\"} 10\nhaproxy_server_limit_sessions{proxy=\"b\"} 5", "haproxy proxy active=9 cap=15"}},
		{"series that come and go", own, []string{
			"other 1", "warning: --active matches no value",
			"open 2\nrequests{code=\"200\"} 9", "active=2 shed=0",
			"open 2\nrequests{code=\"503\"} 3\nrequests{code=\"429\"} 1\nrequests{code=\"5030\"} 50", "active=2 shed=4",
			"open NaN", "shed=0 | warning: --active matches no value",
			"open{a=\"1\"} +Inf\nopen 1", "shed=0 | warning: --active matches no value"}},
		{"terms that overlap count once", Config{Active: `sum(a{x="1"}) + a or b`}, []string{"a{x=\"1\"} 1\na{x=\"2\"} 2\nb 4", "active=7"}},
		{"a selector replaces one of the preset's", Config{Active: `haproxy_server_current_sessions{proxy="a"}`}, []string{
			haproxy + "haproxy_server_sessions_total 12", "haproxy proxy active=7 accepted=12"}},
		{"retries and a backend's refusals are not accepted streams", Config{}, []string{
			haproxy + "haproxy_server_sessions_total 90\nhaproxy_server_http_responses_total{code=\"2xx\"} 9\nhaproxy_server_http_responses_total{code=\"5xx\"} 20",
			"haproxy proxy active=9 accepted=9"}},
		{"a typo is not covered up by the preset", Config{Active: "typo"}, []string{haproxy, "haproxy proxy | warning: --active matches no value"}},
		{"selectors for the backend leave the proxy alone", Config{Active: "open", Metrics: two}, []string{haproxy, "haproxy proxy active=9"}},
		{"match narrows the series that have its label", Config{Match: "proxy=b, job=edge"}, []string{haproxy, "haproxy proxy active=2"}},
		{"the wrong preset", Config{Preset: "Caddy"}, []string{haproxy, "error: the page has none of the metrics of the preset caddy"}},
		{"JSON by path", Config{Active: "stats.open", ServerVersion: "flags.etag"}, []string{
			`{"stats": {"open": 5}, "flags": {"etag": "v7"}}`, "active=5 version=v7",
			`{"stats": {"open": `, "error: the answer is not valid JSON"}},
		{"a page that is one client", Config{ClientVersion: "v", HashLabel: "h"}, []string{
			`v{h="x"} 1.7e3`, "clients[HOST=1700 (x)]",
			`v{h="x"} 1798216402000000001`, "clients[HOST=1798216402000000001 (x)]",
			"v 1", "clients[HOST?]",
			"v NaN", "clients[HOST?]",
			"other 1", "error: --client-version matches no value on the page"}},
		{"a page of many clients", Config{ClientVersion: "v", ClientLabel: "pod"}, []string{
			"v{pod=\"a\"} 1\nv{pod=\"b\"} 2", "clients[a=1 b=2]",
			"other 1", "clients[]"}},
		{"clients that the label does not name", Config{ClientVersion: "v"}, []string{"v{x=\"a\"} 2\nv{x=\"b\"} 1", "clients[HOST=2 HOST #2=1]"}},
		{"a version in a label", Config{ClientVersion: "info", VersionLabel: "rev"}, []string{"info{rev=\"old\"} 0\ninfo{rev=\"new\"} 1", "clients[HOST=new]"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var pages []string
			for i := 0; i < len(c.steps); i += 2 {
				pages = append(pages, c.steps[i])
			}
			for i, got := range scrapes(t, c.config, pages...) {
				expect(t, strings.TrimPrefix(got, " | "), c.steps[2*i+1])
			}
		})
	}
}

func TestOwnPreset(t *testing.T) {
	path := testkit.WriteFile(t, "gateway.yaml", "Detect: gw_info\nproxy: yes\nactive: gw_open\nshed: gw_refused\ncreated-on-use: [Active, shed]\n")
	got := scrapes(t, Config{Preset: path}, "gw_info 1", "gw_info 1\ngw_open 3\ngw_refused 2")
	expect(t, got[0], "gateway proxy active=0 shed=0")
	expect(t, got[1], "gateway proxy active=3 shed=2")
}

func TestMistakesSayHowToMendThem(t *testing.T) {
	file := func(text string) string { return testkit.WriteFile(t, "p.yaml", text) }
	for want, c := range map[string]Config{
		"--active: rate(x[1m]) is an expression":      {Active: "rate(x[1m])"},
		"--shed: x{code=503} is not a selector":       {Shed: "x{code=503}"},
		`{a="b"} names no metric`:                     {Accepted: `{a="b"}`},
		"is not a list of label matchers":             {Match: "job"},
		"did you mean centrifugo?":                    {Preset: "centrifuge"},
		`line 2: unknown key "shedd": did you mean`:   {Preset: file("active: a\nshedd: b")},
		"a preset needs active":                       {Preset: file("shed: b")},
		"the preset needs detect":                     {Preset: file("active: a\ncreated_on_use: active")},
		"has the scheme ftp":                          {Metrics: []string{"ftp://a"}},
		"--probe: open":                               {Probes: []string{"file:" + file("") + ".missing"}},
		"--prometheus takes one plain URL":            {Prometheus: "dns+http://localhost:1"},
		"use 24h or less":                             {Since: 25 * time.Hour},
		"use 10ms or more":                            {Interval: time.Millisecond},
		"--client-version has nowhere to look":        {ClientVersion: "v"},
		"give both":                                   {Auth: Auth{CertFile: "c.pem"}},
		"cannot use the TLS files":                    {Auth: Auth{CAFile: file("not PEM")}},
		"must hold user:password":                     {Auth: Auth{BasicAuthFile: file("hunter2")}},
		"one kind of credentials":                     {Auth: Auth{BasicAuthFile: file("a:hunter2"), BearerTokenFile: file("hunter2")}},
		"a header is written 'Name: value'":           {Auth: Auth{Headers: []string{"hunter2"}}},
		"variable STORMWATCH_TEST_UNSET is not set":   {Auth: Auth{Headers: []string{"X-Key: ${STORMWATCH_TEST_UNSET}"}}},
		"line 1: cannot unmarshal !!str value into c": {Auth: Auth{HTTPConfigFile: file("basic_auth: hunter2")}},
	} {
		_, err := New(c)
		if expectPart(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v repeats a secret", err)
		}
	}
	if collectors, err := New(Config{}); len(collectors) != 0 || err != nil {
		t.Errorf("no sources: got %v, %v", collectors, err)
	}
}
