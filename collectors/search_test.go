package collectors

import (
	"fmt"
	"strings"
	"testing"
)

func TestSearchOfAStillPage(t *testing.T) {
	renamed := func(name, prefix string) string { return strings.ReplaceAll(capture(t, name), prefix, "acme_") }
	for name, c := range map[string]struct{ page, want string }{
		"RabbitMQ":  {renamed("rabbitmq-after-shed.prom", "rabbitmq_"), "50 [{active acme_connections} {accepted acme_connections_opened_total}]"},
		"Socket.IO": {strings.ReplaceAll(capture(t, "socketio.prom"), "socket_io_connected", "parrots"), "209 [{active parrots}]"},
		"etcd":      {strings.ReplaceAll(renamed("etcd.prom", "etcd_"), "grpc_", "go_"), "10 [{active acme_debugging_mvcc_watcher_total}]"},
		"NATS, which declares its counters as gauges": {renamed("nats-exporter.prom", "gnatsd_"), "201 [{active acme_varz_connections}]"},
		"JSON": {`{"uptime": 900, "stats": {"openConnections": 31, "maxConnections": 1000}}`, `31 [{active {__name__="stats.openConnections"}}]`},
		"declared types outweigh names": {
			"# TYPE ws_connections counter\nws_connections 900\n# TYPE clients_total gauge\nclients_total 40\n# TYPE new_clients gauge\nnew_clients 0\n",
			"40 [{active clients_total}]"},
		"a server with no clients yet": {"app_clients 0\n", "0 [{active app_clients}]"},
		"nothing like streams":         {"go_goroutines 50\nqueue_depth 7\nbuild_info 1\n", "none"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := Config{Metrics: []string{servePage(t, c.page).URL}}
			found, err := Search(t.Context(), config)
			if err != nil || !Unrecognised(t.Context(), config) {
				t.Fatal("it is recognised, or cannot be searched:", err)
			}
			got := "none"
			if len(found.Candidates) > 0 {
				got = fmt.Sprint(*found.Candidates[0].Now(), " ", found.Candidates[0].Flags)
			}
			expect(t, got, c.want)
		})
	}
}

func TestOnlyAWatchThatWouldShowNothingIsUnrecognised(t *testing.T) {
	unknown, known := servePage(t, "app_streams 4\n").URL, servePage(t, "stormwatch_streams_active 4\n").URL
	for name, c := range map[string]Config{
		"a known server among others": {Metrics: []string{unknown, known}},
		"a page that is not metrics":  {Metrics: []string{servePage(t, "<html>").URL}},
		"a selector that is given":    {Metrics: []string{unknown}, Active: "later"},
		"clients":                     {Metrics: []string{unknown}, ClientVersion: "later"},
		"another kind of source":      {Metrics: []string{unknown}, ClientStatus: []string{known}},
	} {
		if Unrecognised(t.Context(), c) {
			t.Errorf("%s would open the picker", name)
		}
	}
}
