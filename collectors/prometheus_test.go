package collectors

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/collectors/internal/promapi"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// centrifugo is a scrape of a server that has had clients.
func centrifugo(active, accepted, started int) string {
	return idleCentrifugo(started) + fmt.Sprintf("; centrifugo_client_connections_inflight %d; centrifugo_client_connections_accepted %d", active, accepted)
}

func idleCentrifugo(started int) string {
	return fmt.Sprintf("up 1; centrifugo_node_num_clients 0; centrifugo_node_client_connection_limit 0; process_start_time_seconds %d", at(started).Unix())
}

func TestPrometheusGivesEachScrapeOnceAtItsOwnTime(t *testing.T) {
	db := newTSDB(t, Config{})
	db.store(0, "c/a", centrifugo(4, 4, -99))
	db.store(15, "c/a", centrifugo(5, 6, -99))
	db.store(16, "other/x", "up 1; process_start_time_seconds 5")
	db.store(17, "lb/h", `up 1; haproxy_server_current_sessions 5; haproxy_frontend_http_responses_total{code="5xx"} 2; haproxy_frontend_http_responses_total{code="2xx"} 9`)
	first := db.readAt(20, "15 a centrifugo active=5 accepted=6 shed=0", "17 h haproxy proxy active=5 shed=2").Observations[0].Reading
	expect(t, first.Every, 15_000)
	expect(t, first.Started, at(-99))
	db.readAt(25)

	db.store(30, "c/a", "up 0")
	db.store(45, "c/a", idleCentrifugo(40))
	db.store(60, "c/a", centrifugo(3, 3, 40))
	db.readAt(61, "30 a centrifugo down=Prometheus cannot scrape it", "45 a centrifugo active=0 accepted=0 shed=0", "60 a centrifugo active=3 accepted=3 shed=0")
	expectPart(t, db.queries, `haproxy_frontend_http_responses_total{code="5xx"}[`)
}

func TestAScrapeThatArrivesInPartsIsNoStorm(t *testing.T) {
	db := newTSDB(t, Config{})
	db.store(0, "c/a", centrifugo(500, 500, -99))
	db.readAt(1, "0 a centrifugo active=500 accepted=500 shed=0")
	db.store(15, "c/a", idleCentrifugo(-99))
	db.readAt(16)
	db.store(15, "c/a", "centrifugo_client_connections_inflight 501; centrifugo_client_connections_accepted 501")
	db.readAt(21, "15 a centrifugo active=501 accepted=501 shed=0")

	// Series that are still missing at the next read are gone.
	db.store(30, "c/a", idleCentrifugo(20))
	db.readAt(31)
	db.readAt(36, "30 a centrifugo active=0 accepted=0 shed=0")
}

func TestAPartialAnswerIsShownAndNotBelieved(t *testing.T) {
	db := newTSDB(t, Config{})
	db.store(0, "c/a", centrifugo(500, 500, -99))
	db.store(0, "c/b", centrifugo(7, 7, -99))
	db.readAt(1, "0 a centrifugo active=500 accepted=500 shed=0", "0 b centrifugo active=7 accepted=7 shed=0")
	db.change(func() { db.extra = `"warnings": ["store 2 is down"],` })
	db.store(15, "c/a", idleCentrifugo(-99))
	db.store(60, "c/a", idleCentrifugo(-99))
	db.store(60, "c/b", centrifugo(8, 8, -99))
	db.readAt(61, "60 b centrifugo active=8 accepted=8 shed=0", "warning: partial answer: store 2 is down")
}

func TestTargetsComeAndGo(t *testing.T) {
	db := newTSDB(t, Config{Active: "open"})
	for second := 0; second <= 10; second += 5 {
		db.store(second, "app/old", "up 1; open 9")
		db.store(second, "app/crashing", "up 0")
		db.store(second, "lb/h", "up 1; haproxy_server_current_sessions 9")
	}
	db.readAt(11, "10 old active=9", "10 crashing down=Prometheus cannot scrape it")
	// Nothing new from anyone: Prometheus has stalled, and the targets only grow old.
	db.readAt(40)
	db.store(41, "app/new", "up 1; open 2")
	// Once it resumes, each has three scrapes' time to show up.
	db.readAt(42, "41 new active=2")
	for second := 46; second <= 61; second += 5 {
		db.store(second, "app/new", "up 1; open 2")
	}
	db.readAt(62, "46 new active=2", "51 new active=2", "56 new active=2", "56 old removed", "56 crashing removed", "61 new active=2")
	db.store(64, "app/old", "up 1; open 1")
	db.readAt(65, "64 old active=1")
}

func TestADownTargetOfASharedJobIsNotOurs(t *testing.T) {
	db := newTSDB(t, Config{Active: "open"})
	db.store(0, "pods/ours", "up 1; open 9")
	db.store(0, "pods/database", "up 1")
	db.store(0, "pods/batch", "up 0")
	db.readAt(1, "0 ours active=9")
}

func TestClustersThatShareAnAddressStayApart(t *testing.T) {
	for match, want := range map[string][]string{"": {"0 a active=9", "3 a #2 active=4"}, `cluster="us"`: {"3 a active=4"}} {
		db := newTSDB(t, Config{Active: "open", Match: match})
		db.store(0, "app/a/eu", "up 1; open 9")
		db.store(3, "app/a/us", "up 1; open 4")
		db.readAt(5, want...)
	}
}

func TestClientsThroughPrometheus(t *testing.T) {
	db := newTSDB(t, Config{ClientVersion: "v", HashLabel: "h"})
	for _, second := range []int{0, 10} {
		db.store(second, "app/a", `up 1; v{h="x"} 1`)
		db.store(second, "app/b", `up 1; v{h="x"} 1`)
		db.store(second, "app/c", `up 1; v{h="x"} 1`)
		db.store(second, "app/never", "up 0")
	}
	holding := db.readAt(14, "14 clients[a=1 (x) b=1 (x) c=1 (x) never?]").Observations[0].Census.Clients[0]
	expect(t, holding.Age, 4000)
	expect(t, holding.Cohort, "app")

	// A new hash is a new series, and the old one must not live on beside it.
	db.store(20, "app/a", `up 1; v{h="y"} 2`)
	db.store(20, "app/b", "up 0")
	db.store(20, "app/c", "up 1")
	db.readAt(21, "21 clients[a=1 (x) b? c=1 (x) never?]")
	db.readAt(22, "22 clients[a=2 (y) b? never?]")
	db.readAt(55, "55 clients[a? b? never?]")
}

func TestPrometheusWithAWrongClock(t *testing.T) {
	for _, ahead := range []time.Duration{-time.Hour, 3 * time.Minute} {
		db := newTSDB(t, Config{Active: "open"})
		db.ahead = ahead + time.Second/2
		db.store(10, "app/a", "up 1; open 9")
		db.readAt(12, "10 a active=9")
	}
}

func TestBackfillShowsAStormThatIsOver(t *testing.T) {
	db := newTSDB(t, Config{Since: 10 * time.Minute})
	for second := -900; second < 0; second += 15 {
		switch {
		case second < -120:
			db.store(second, "c/a", centrifugo(300, 300, -5000))
		default:
			db.store(second, "c/a", centrifugo(200, 200, -125))
		}
	}
	past := slices.Collect(db.reader.Recall(t.Context(), start2026))
	if first := past[0].At; first.Before(at(-600)) || first.After(at(-585)) {
		t.Errorf("the past starts at %v", first)
	}
	fold, next := model.NewFold(), past[0].At
	for _, o := range past {
		for ; next.Before(o.At); next = next.Add(time.Second) {
			fold.Apply(observe.Observation{At: next, Tick: true})
		}
		fold.Apply(o)
	}
	s := fold.Snapshot()
	if s.Storm == nil {
		t.Fatalf("no storm: %s, %s", s.State, s.Reason)
	}
	got := fmt.Sprint(s.State, " ", *s.Storm.Baseline, *s.Streams.Active, *s.Accepted.Total, s.Instances[0].Restarts, s.Arrivals.Bin)
	expect(t, got, "stuck 300 200 200 1 15s")

	db.store(0, "c/a", centrifugo(201, 201, -125))
	db.readAt(1, "0 a centrifugo active=201 accepted=201 shed=0")
}

func TestPrometheusErrors(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{422, `{"status": "error", "error": "too many samples"}`, "answered 422 Unprocessable Entity: too many samples"},
		{200, `{"status": "error", "error": "no org id"}`, "the query failed: no org id"},
		{502, "<html>Bad gateway", "answered 502 Bad Gateway"},
		{200, "<html>Sign in", "login page"},
		{200, `{"database": "ok"}`, "not from Prometheus's query API"},
		{200, `{"status": "success", "data": {"result": []}}`, "has no recent series"},
		{200, `{"status": "success", "isPartial": true, "data": {"result": []}}`, "partial answer"},
		{200, `{"status": "success", "data": {"result": [` + strings.Repeat("{},", 400_000) + `{}]}}`, "more than 400,000 series"},
	} {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		p := build(t, Config{Prometheus: server.URL, Since: time.Minute})[0].(*promapi.Reader)
		expectPart(t, inWords(p.Read(t.Context(), time.Now)), c.want)
		if c.status == http.StatusUnprocessableEntity {
			expectPart(t, slices.Collect(p.Recall(t.Context(), time.Now()))[0].Warning, c.want)
		}
	}
}

func TestTargetsAreNotAddedToServersThatAreReadDirectly(t *testing.T) {
	db := newTSDB(t, Config{Metrics: []string{"127.0.0.1:1"}})
	db.store(0, "c/a", centrifugo(4, 4, -99))
	db.store(1, "lb/h", "up 1; haproxy_server_current_sessions 4")
	db.readAt(2, "0 a Prometheus proxy active=4 accepted=4 shed=0", "1 h haproxy via Prometheus proxy active=4")
}

func TestTargetsWithoutAVersionAreNamedOnce(t *testing.T) {
	db := newTSDB(t, Config{ClientVersion: "v"})
	db.store(0, "app/a", "up 1; v 1")
	db.store(0, "app/mute", "up 1")
	db.store(0, "app/down", "up 0")
	db.store(0, "database/d", "up 1")
	for second, want := range []string{"not counted: 2 targets in the clients' jobs with no current version (down, mute)", ""} {
		db.change(func() { db.now = at(second + 1) })
		result, _ := db.reader.Read(t.Context(), func() time.Time { return at(second + 1) })
		expect(t, result.Observations[len(result.Observations)-1].Warning, want)
	}
}
