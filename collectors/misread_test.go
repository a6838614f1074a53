package collectors

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

func TestAFigureThatCannotBeReadIsADoubt(t *testing.T) {
	const whole = "mercure_subscribers_connected 9\nmercure_subscriptions_rejected_total{r=\"a\"} 1\nmercure_subscriptions_rejected_total{r=\"b\"} 2\n"
	for want, page := range map[string]string{
		": ? live, ? pending, 3 shed; mercure_subscribers_connected is not a number":                         strings.Replace(whole, " 9", " NaN", 1),
		": ? live, ? pending, 3 shed; mercure_subscribers_connected is -4, which no count of streams can be": strings.Replace(whole, " 9", " -4", 1),
		": 9 live, ? pending, ? shed; mercure_subscriptions_rejected_total is not a number":                  strings.Replace(whole, " 2", " +Inf", 1),
	} {
		expect(t, flowsInWords(flows(t, Config{}, whole, page)), want)
	}
	expectPart(t, flows(t, Config{Active: "open"}, "open 5", "other 1").Unreadable, "open is no longer exported")
}

func TestAPageThatEndsUnlikeTheOthersWasCut(t *testing.T) {
	const cut = "error: the page ends in mid-line or without its # EOF, unlike the earlier ones: it was cut short"
	for _, c := range [][]string{
		{"open 5000\n", "active=5,000", "open 50", cut, "open 50", cut, "open 50\n", "active=50"},
		{"open{a=\"1\"} 5\n# x\nopen 5\n", "active=10", "open{a=\"1\"} 5\n# ", cut},
		{"open{a=\"1\"} 1\nopen 4\n# EOF\n", "active=5", "open{a=\"1\"} 1\n", cut, "open 6\n# EOF", "active=6"},
		{"open 5000\nother 1\n", "active=5,000", "open 5001\noth", "active=5,001", "open 50", cut},
		{"open 5000", "active=5,000", "open 50", "active=50"},
		{"process_start_time_seconds 7\nopen 5\n", "active=5", "process_start_time_seconds 8\nopen 1", "active=1"},
	} {
		var pages []string
		for i := 0; i < len(c); i += 2 {
			pages = append(pages, c[i])
		}
		for i, got := range scrapes(t, Config{Active: "open"}, pages...) {
			expect(t, got, c[2*i+1])
		}
	}
}

func TestSelectorsAsPeopleWriteThem(t *testing.T) {
	const page = "open{path=\"C:\\data\",t=\"a\"} 5\nopen{path=\"/u/$id\",t=\"7\"} 2\nopened 90\nclosed{code=\"ok\"} 80\nclosed{code=\"bad\"} 3\n"
	for selector, want := range map[string]string{
		`sum(open) or vector(0)`:       "active=7",
		`open or on() vector(0)`:       "active=7",
		`open{path="C:\data"}`:         "active=5",
		`open{path="C:\\data"}`:        "active=5",
		`open{t=~"\d+$"}`:              "active=2",
		`open{path="/u/$id"}`:          "active=2",
		`opened - closed`:              "active=7",
		`sum(opened) - sum(not_yet)`:   "active=90",
		`opened - (closed + open)`:     "active=0",
		`absent - closed or vector(0)`: " | warning: --active matches no value",
	} {
		expect(t, scrapes(t, Config{Active: selector}, page)[0], want)
	}
	for want, c := range map[string]Config{
		"--shed: $service is a dashboard's variable": {Shed: `req{service=~"$service"}`},
		"--active: ${ns:regex} is a dashboard's":     {Active: `open{ns=~"a|${ns:regex}"}`},
		"--match: [[job]] is a dashboard's":          {Match: `job="[[job]]"`},
		"--beside: $__rate_interval is a":            {Prometheus: "localhost:1", Beside: []string{"a=rate(x[$__rate_interval])"}},
		`up{job="a"} is not NAME=QUERY`:              {Prometheus: "localhost:1", Beside: []string{`up{job="a"}`}},
		"two charts are called a":                    {Prometheus: "localhost:1", Beside: []string{"a=b", "a=c"}},
		"give --prometheus too":                      {Beside: []string{"a=b"}},
		"zone=a is not a label's name":               {By: []string{"zone=a"}},
		"--accepted: a - b subtracts":                {Accepted: "a - b"},
		"the selector with c subtracts":              {Preset: testkit.WriteFile(t, "p.yaml", "active: a\nshed: b - c")},
	} {
		_, err := New(c)
		expectPart(t, err, want)
	}
}

func TestAMatcherThatAppliesToNothingIsNamed(t *testing.T) {
	expectPart(t, scrapes(t, Config{Active: "open", Match: `env="prod",job="a",instance="b"`}, "open 5")[0],
		`active=5 | warning: --match env="prod" applies to nothing`)
}

func TestTargetsAreNarrowedAndGroupedByTheirLabels(t *testing.T) {
	prod, staging, bare := host(servePage(t, "open 5")), host(servePage(t, "open 70")), host(servePage(t, "open 900"))
	path := testkit.WriteFile(t, "sd.json", fmt.Sprintf(`[{"targets": ["http:\/\/%s\/"], "labels": {"env": "prod", "zone": "\ud83c\udf0d"}},
		{"targets": [%q], "labels": {"env": "staging"}}, {"targets": [%q]}]`, prod, staging, bare))
	c := Config{Metrics: []string{"file:" + path}, Active: "open", Match: `env="prod"`, By: []string{"zone"}}
	inspections, err := Inspect(t.Context(), c)
	if err != nil || len(inspections) != 1 || inspections[0].Source != prod || strings.Contains(fmt.Sprint(inspections), "applies to nothing") {
		t.Fatal(inspections, err)
	}
	expectPart(t, inspections[0].Notes, "by zone: 🌍 5")
	c.Match = `env="dev"`
	expectPart(t, readOnceBy(t, c), "lists no targets within --match")
}

func TestATrailingSlashIsTheUsualPathOrElseTheRoot(t *testing.T) {
	for _, path := range []string{"/metrics", "/"} {
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != path {
				http.NotFound(w, r)
				return
			}
			fmt.Fprint(w, openPage)
		})
		expectPart(t, readOnce(t, Config{}, host(server)+"/"), "active=5")
	}
}

func TestAnEchoedSecretReachesNoError(t *testing.T) {
	for _, answer := range []string{"HTTP/1.1 302 Found\r\nLocation: /%%zz?%s\r\n\r\n", "GET/?%s\r\n\r\n", "HTTP/1.1 200 OK\r\n%s\r\n\r\n",
		"HTTP/1.1 400 Bad Request\r\n\r\n{\"error\": \"%s\"}"} {
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprintf(conn, answer, r.URL.RawQuery)
				conn.Close()
			}
		})
		url := []string{server.URL + "/a?token=hunter2"}
		got := readOnceBy(t, Config{Metrics: url, Health: url, ClientStatus: url, Prometheus: url[0]})
		if strings.Contains(got, "hunter2") || !strings.Contains(got, "client status") {
			t.Error(got)
		}
	}
}

func TestAProbeIsReadToItsLastPage(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		n := strings.Count(r.URL.RawQuery, "Z")
		_ = json.NewEncoder(w).Encode(observe.ProbePage{Kind: observe.ProbeFleet, Epoch: "e", Cursor: strings.Repeat("Z", n+1), More: n < 2})
	})
	r := firstReader(t, Config{Probes: []string{server.URL}})
	defer r.(io.Closer).Close()
	result, err := r.Read(t.Context(), time.Now)
	expect(t, fmt.Sprint(len(result.Observations), err), "3 <nil>")
}
