package suggest

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/series"
)

// surveyOf reads lines such as "open{job=a,instance=1} 5 7 6".
func surveyOf(t *testing.T, text string) (s Survey) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(text)) {
		fields := strings.Fields(line)
		name, labels, _ := strings.Cut(strings.TrimSuffix(fields[0], "}"), "{")
		each := Series{Name: name}
		for pair := range strings.SplitSeq(labels, ",") {
			label, value, _ := strings.Cut(pair, "=")
			each.Labels = series.SortLabels(append(each.Labels, series.Label{Name: label, Value: value}))
		}
		for _, field := range fields[1:] {
			value, err := strconv.ParseFloat(field, 64)
			if err != nil {
				t.Fatal(err)
			}
			each.Values = append(each.Values, value)
		}
		each.Instance = each.Labels.Get("instance")
		s.Series = append(s.Series, each)
	}
	return s
}

func TestRank(t *testing.T) {
	etcd, err := extract.FindPreset("etcd")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ survey, want string }{
		"behaviour outweighs names": {`
			websocket_connections_active 0 0 0 0 0 0
			parrots_total 200 204 199 207 203 201
			a 300 310 318 330 341 350
			b 100 106 119 123 138 149`, "parrots_total accepted=a; websocket_connections_active"},
		"requests in progress jump about, and streams do not": {`
			http_requests_in_flight 30 2 41 9 55 4
			listening 200 204 199 207 203 201
			process_open_fds 222 225 223 228 226 222`, "listening; http_requests_in_flight"},
		"a pool and a limit are no streams": {`
			db_pool_connections 10 10 10 10 10 10
			ws_max_connections 5000 5000 5000 5000 5000 5000
			heap 60000000 61000000 59000000 62000000 60000000 61000000
			load 0.5 0.7 0.6 0.4 0.6 0.5`, ""},
		"a busy counter that merely covers the gauge is not its admissions": {`
			ws_clients 200 204 199 207 203 201
			ticks_total 9000 9900 10800 11700 12600 13500`, "ws_clients"},
		"a counter that rises less than the gauge is not either, whatever its name": {`
			ws_clients 100 150 140 190 180 230
			ws_connections_accepted_total 300 301 302 303 304 305`, "ws_clients"},
		"the statuses of requests that the server makes are not its refusals": {`
			app_listener_conns 80 80 80 80 80 80
			app_listener_accepts_total 95 95 95 95 95 95
			app_scrapes_total{status_code=200} 1 2 3 4 5 6
			http_client_requests_total{code=503} 1 2 3 4 5 6`, "app_listener_conns accepted=app_listener_accepts_total"},
		"two counters stand in for a gauge": {`
			ws_connections_opened_total 300 310 318 330 341 350
			ws_connections_closed_total 100 106 119 123 138 149`,
			"ws_connections_opened_total - ws_connections_closed_total accepted=ws_connections_opened_total"},
		"only the open state is counted": {`
			connections{state=active} 50 52 49 53 51 50
			connections{state=idle} 900 880 910 870 905 890`, `connections{state="active"}`},
		"production leads, even where staging is larger": {`
			ws_clients{job=app-staging,instance=1} 500 510 490 505 500 502
			ws_clients{job=app,instance=2} 40 40 40 40 40 40
			ws_rejected_total{job=app-staging,instance=1} 0 0 1 1 4 4`,
			"app ws_clients shed=ws_rejected_total; app-staging ws_clients shed=ws_rejected_total"},
		"namespaces that share a job are kept apart": {`
			ws_clients{job=pods,instance=1,namespace=prod} 50 52 49 53 51 50
			ws_clients{job=pods,instance=2,namespace=qa} 5 6 5 7 5 6`, "pods/prod ws_clients; pods/qa ws_clients"},
		"but not those within one process, which are offered like a zone and unlike a pod": {`
			ws_clients{job=a,instance=1,pod=p1,zone=x,namespace=chat} 50 52 49 53 51 50
			ws_clients{job=a,instance=1,pod=p1,zone=x,namespace=news} 50 52 49 53 51 50
			ws_clients{job=a,instance=2,pod=p2,zone=y,namespace=chat} 50 52 49 53 51 50`, "a ws_clients by=namespace,zone"},
		"the cluster's own watches come last, by their preset": {`
			etcd_debugging_mvcc_watch_stream_total{job=etcd} 900 910 905 911 902 908
			etcd_debugging_mvcc_watchers{job=etcd} 900 910 905 911 902 908
			ws_clients{job=app} 4 4 4 4 4 4`, "app ws_clients; etcd etcd_debugging_mvcc_watch_stream_total preset=etcd"},
	} {
		if got := inWords(Rank(surveyOf(t, c.survey), []*extract.Preset{etcd})); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestAnInstanceThatHasJustAppearedDoesNotHideAGauge(t *testing.T) {
	job := series.Labels{{Name: "job", Value: "live"}}
	found := Rank(Survey{Series: []Series{
		{Name: "rt_clients", Labels: job, Instance: "a", Values: []float64{120, 120, 120}},
		{Name: "rt_clients", Labels: job, Instance: "b", Values: []float64{math.NaN(), 120, 120}},
	}}, nil)
	if len(found) != 1 || found[0].Active.String() != "rt_clients" {
		t.Errorf("found %+v", found)
	}
}
