package collectors

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/series"
)

// The wanted figures are the clients' own count at the time of each capture.
func TestPresetsOfBrokersAndWatchesOnCapturedPages(t *testing.T) {
	for page, want := range map[string]string{
		"rabbitmq-after-shed.prom":       "rabbitmq active=50 accepted=60",
		"nats-exporter.prom":             "nats-exporter active=201 cap=65,536 accepted=229",
		"etcd.prom":                      "etcd active=10 accepted=12",
		"kube-apiserver-after-shed.prom": "kube-apiserver active=47 shed=26", // 20 of the clients', and 27 of its own
	} {
		expect(t, scrapes(t, Config{}, capture(t, page))[0], want)
	}
}

func TestAnExporterThatOutlivesNATSShowsItAsDown(t *testing.T) {
	alive := capture(t, "nats-exporter.prom")
	stale := regexp.MustCompile(`(?m)^gnatsd_connz.*\n`).ReplaceAllString(alive, "")
	got := scrapes(t, Config{}, alive, stale, alive)
	expect(t, got[1], "nats-exporter down=its exporter cannot reach it")
	expect(t, got[2], got[0])
	expect(t, scrapes(t, Config{}, stale)[0], got[0]) // as from an exporter without -connz
}

func TestAStartTimeMayBeInMilliseconds(t *testing.T) {
	want := time.UnixMilli(1798677840587).UTC()
	for value, want := range map[float64]time.Time{1798677840.587: want, 1.798677840587e+12: want, 1.798677840587e+18: {}} {
		expect(t, extract.StartOf([]series.Sample{{Value: value}}), want)
	}
}

func TestAClustersOwnWatchesAreNotAddedToAnApplicationsStreams(t *testing.T) {
	for match, want := range map[string]bool{"": false, `cluster="prod"`: false, `job!="x"`: false, `job="etcd"`: true} {
		db := newTSDB(t, Config{Match: match})
		db.store(0, "etcd/a:1/prod", capture(t, "etcd.prom")+"up 1\n")
		db.change(func() { db.now = at(1) })
		result, err := db.reader.Read(t.Context(), func() time.Time { return at(1) })
		if got := inWords(result, err); strings.Contains(got, "etcd active=10") != want {
			t.Errorf("with --match %q: %s", match, got)
		}
	}
}

func TestACounterThatCannotCountIsUnreadable(t *testing.T) {
	for _, value := range []string{"9223372036854775808", "1e300", "-5"} {
		page := servePage(t, "open 5\nopened_total "+value+"\n")
		inspections, err := Inspect(t.Context(), Config{Metrics: []string{page.URL}, Active: "open", Accepted: "opened_total"})
		if err != nil || !inspections[0].Unusable {
			t.Errorf("%s passes: %+v, %v", value, inspections, err)
		}
		expectPart(t, inspections[0].Notes, "which no count can be")
	}
	expect(t, extract.TotalText(map[string]float64{"a": 1 << 62, "b": 1 << 62}), "9,223,372,036,854,776,000")
}

func TestABrokerIsReadOnlyWhereItIsTheOnlyKnownServerOrIsAskedFor(t *testing.T) {
	const broker, push = "rabbitmq_connections 50; rabbitmq_connections_opened_total 60; up 1", "anycable_go_clients_num 900; up 1"
	alone := newTSDB(t, Config{})
	alone.store(0, "mq/a:1", broker)
	alone.readAt(1, "0 a:1 rabbitmq active=50 accepted=60")

	beside, asked := newTSDB(t, Config{}), newTSDB(t, Config{Match: `job=~"mq|push"`})
	for _, db := range []*tsdb{beside, asked} {
		db.store(0, "mq/a:1", broker)
		db.store(1, "push/b:1", push)
	}
	beside.readAt(2, "1 b:1 anycable active=900")
	asked.readAt(2, "0 a:1 rabbitmq active=50 accepted=60", "1 b:1 anycable active=900")
}
