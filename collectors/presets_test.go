package collectors

import (
	"strings"
	"testing"

	"stormwatch/collectors/internal/extract"
)

// Each page has 50 streams, 60 accepted and 20 refused, where its server can say so. The names and labels
// are those of the server's source or manual.
var documentedPages = []struct{ name, page, want string }{
	{"Relay 8", `launchdarkly_relay_connections{env="a",platformCategory="server"} 50
launchdarkly_relay_internal_connections{env="a",platformCategory="server"} 50
launchdarkly_relay_newconnections{env="a",platformCategory="server"} 60
launchdarkly_relay_requests{env="a",route="/all"} 900`, "launchdarkly-relay active=50 accepted=60"},
	{"Relay 9", `http_server_active_requests{launchdarkly_relay_endpoint_type="stream",http_route="/all"} 50
http_server_active_requests{launchdarkly_relay_endpoint_type="poll"} 7
launchdarkly_relay_requests_total{launchdarkly_relay_endpoint_type="stream"} 60
launchdarkly_relay_requests_total{launchdarkly_relay_endpoint_type="poll"} 900`, "launchdarkly-relay active=50 accepted=60"},
	{"Envoy Gateway", `envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix="admin"} 1
envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix="eg-stats-http"} 1
envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix="http-10080"} 50
envoy_http_downstream_rq_xx{envoy_response_code_class="2",envoy_http_conn_manager_prefix="eg-ready-http"} 900
envoy_http_downstream_rq_xx{envoy_response_code_class="5",envoy_http_conn_manager_prefix="eg-ready-http"} 3
envoy_http_downstream_rq_xx{envoy_response_code_class="1",envoy_http_conn_manager_prefix="http-10080"} 60
envoy_http_downstream_rq_xx{envoy_response_code_class="5",envoy_http_conn_manager_prefix="http-10080"} 20`, "envoy proxy active=50 accepted=60 shed=20"},
	{"an Istio gateway", `envoy_http_downstream_rq_active{http_conn_manager_prefix="stats"} 1
envoy_http_downstream_rq_active{http_conn_manager_prefix="outbound_0.0.0.0_8080"} 50
envoy_http_downstream_rq{http_conn_manager_prefix="outbound_0.0.0.0_8080",response_code_class="2xx"} 60
istio_requests_total{reporter="source",response_code="429"} 20`, "istio proxy active=50 accepted=60 shed=20"},
	{"an Istio sidecar", `envoy_http_downstream_rq_active{http_conn_manager_prefix="inbound_0.0.0.0_8080"} 50
envoy_http_downstream_rq_active{http_conn_manager_prefix="outbound_0.0.0.0_80"} 2
envoy_http_downstream_rq{http_conn_manager_prefix="inbound_0.0.0.0_8080",response_code_class="2xx"} 60
envoy_http_downstream_rq{http_conn_manager_prefix="outbound_0.0.0.0_80",response_code_class="2xx"} 9000
istio_requests_total{reporter="destination",response_code="503"} 20
istio_requests_total{reporter="source",response_code="503"} 7`, "istio proxy active=50 accepted=60 shed=20"},
	{"ingress-nginx", `nginx_ingress_controller_nginx_process_connections{state="active"} 90
nginx_ingress_controller_nginx_process_connections{state="writing"} 51
nginx_ingress_controller_nginx_process_connections_total{state="accepted"} 60
nginx_ingress_controller_nginx_process_connections_total{state="handled"} 60
nginx_ingress_controller_requests{ingress="a",status="200"} 10
nginx_ingress_controller_requests{ingress="a",status="503"} 20`, "ingress-nginx proxy active=50 accepted=60 shed=20"},
	{"Kong 3", `kong_nginx_connections_total{subsystem="http",state="accepted"} 60
kong_nginx_connections_total{subsystem="http",state="writing"} 51
kong_nginx_connections_total{subsystem="stream",state="writing"} 51
kong_http_requests_total{service="a",code="429",source="kong"} 20`, "kong proxy active=50 accepted=60 shed=20"},
	{"Kong 3 without status_code_metrics", `kong_nginx_connections_total{subsystem="http",state="writing"} 51`, "kong proxy active=50 accepted=0"},
	{"Kong 2", `kong_nginx_http_current_connections{state="accepted"} 60
kong_nginx_http_current_connections{state="writing"} 51
kong_http_status{service="a",code="503"} 20`, "kong proxy active=50 accepted=60 shed=20"},
	{"EMQX", `emqx_connections_count 70
emqx_live_connections_count 50
emqx_live_connections_max 55
emqx_client_connected 60
emqx_overload_protection_new_conn 15
emqx_packets_connack_error 5`, "emqx active=50 accepted=60 shed=20"},
	{"VerneMQ", `socket_open{node="a"} 80
socket_close{node="a"} 30
mqtt_connack_sent{node="a",mqtt_version="4",return_code="success"} 40
mqtt_connack_sent{node="a",mqtt_version="4",return_code="server_unavailable"} 12
mqtt_connack_sent{node="a",mqtt_version="5",reason_code="success"} 20
mqtt_connack_sent{node="a",mqtt_version="5",reason_code="server_busy"} 8`, "vernemq active=50 accepted=60 shed=20"},
	{"Soketi", `soketi_connected{app_id="a",port="6001"} 50
soketi_new_connections_total{app_id="a",port="6001"} 60`, "soketi active=50 accepted=60"},
	{"AnyCable", "anycable_go_clients_num 50\nanycable_go_clients_uniq_num 9", "anycable active=50"},
	{"SignalR", `http_server_active_requests{http_request_method="GET"} 57
signalr_server_active_connections{signalr_transport="web_sockets"} 45
signalr_server_active_connections{signalr_transport="server_sent_events"} 5
kestrel_rejected_connections_total 12
aspnetcore_rate_limiting_requests_total{aspnetcore_rate_limiting_result="acquired"} 900
aspnetcore_rate_limiting_requests_total{aspnetcore_rate_limiting_result="global_limiter"} 8`, "signalr active=50 shed=20"},
	{"Spring Boot", `# TYPE http_server_requests_active_seconds summary
http_server_requests_active_seconds_count{uri="UNKNOWN"} 51
http_server_requests_active_seconds_sum{uri="UNKNOWN"} 700.5
http_server_requests_seconds_count{status="503",uri="/events"} 20`, "spring-boot active=50 shed=20"},
	{"Spring Boot with histograms", `http_server_requests_active_seconds_gcount{uri="UNKNOWN"} 51`, "spring-boot active=50 shed=0"},
	{"Spring Boot with the older client", `http_server_requests_active_seconds_active_count{uri="UNKNOWN",} 51.0`, "spring-boot active=50 shed=0"},
	{"Mattermost", `mattermost_http_websockets_total{origin_client="web"} 50`, "mattermost active=50"},
	{"flagd", "http_server_active_requests 3\nfeature_flag_flagd_sync_active_streams{selector=\"a\"} 50", "flagd active=50"},
	{"OpenTelemetry", `http_server_active_requests{http_request_method="GET"} 50
http_server_request_duration_seconds_count{http_response_status_code="503"} 20`, "otel-http active=50 shed=20"},
}

func TestPresetsOnDocumentedPages(t *testing.T) {
	for _, c := range documentedPages {
		t.Run(c.name, func(t *testing.T) {
			reading, _, _ := strings.Cut(scrapes(t, Config{}, c.page)[0], " | ")
			expect(t, reading, c.want)
		})
	}
}

// The captures are of grpc-go 1.85, which had answered 400 unary calls, accepted 60 streams, lost 10 and refused 20.
func TestGRPCPresetsCountStreamsAsStartedLessEnded(t *testing.T) {
	for _, preset := range []string{"grpc", "grpc-otel"} {
		page := capture(t, preset+"-after-shed.prom")
		expectPart(t, scrapes(t, Config{}, page)[0], preset+" active=50 shed=20 | warning: ")
		expect(t, scrapes(t, Config{Preset: preset}, page)[0], preset+" active=50 shed=20")
	}
}

func TestAServerWithoutItsGaugeIsNeverZeroStreams(t *testing.T) {
	for name, page := range map[string]string{
		"Relay 8, polled only":    `launchdarkly_relay_requests{route="/sdk/latest-all"} 900`,
		"Relay 9, polled only":    `http_server_active_requests{launchdarkly_relay_endpoint_type="poll"} 7`,
		"Edge, before any stream": `client_feature_fetch_count{status_code="200"} 4`,
		"Istio's default stats":   "istio_build{component=\"proxy\"} 1\nistio_requests_total{reporter=\"source\",response_code=\"200\"} 9",
		"ingress-nginx":           "nginx_ingress_controller_config_last_reload_successful 1",
		"Kong":                    "kong_datastore_reachable 1",
		"Soketi":                  `soketi_process_start_time_seconds{port="6001"} 1.7e9`,
		"Mattermost":              "mattermost_process_start_time_seconds 1.7e9",
		"flagd":                   "feature_flag_flagd_impression_total 9\nhttp_server_active_requests 0",
		"gRPC without streams":    capture(t, "grpc-unary.prom"),
		"Go's otelhttp":           capture(t, "otelhttp-after-shed.prom"), // which held 50 streams
		"another socket_open":     "socket_open 9\nsocket_close 9",
	} {
		if got := scrapes(t, Config{}, page)[0]; strings.Contains(got, "active=") {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestAnApplicationsOwnGaugeIsNotMixedWithItsFrameworks(t *testing.T) {
	page := `open 500
http_server_requests_active_seconds_count{uri="UNKNOWN"} 3
http_server_requests_seconds_count{status="503",uri="/api"} 20`
	expect(t, scrapes(t, Config{Active: "open"}, page)[0], "active=500")
	expectPart(t, scrapes(t, Config{}, page)[0], "--preset spring-boot")
}

func TestPrometheusIsSearchedForGenericPresetsOnlyWhenNarrowed(t *testing.T) {
	for _, c := range []struct {
		options extract.Options
		want    bool
	}{
		{extract.Options{Stored: true}, false},
		{extract.Options{Stored: true, Pages: 1}, false},
		{extract.Options{Stored: true, Preset: "centrifugo"}, false},
		{extract.Options{Stored: true, Match: `job="push"`}, true},
		{extract.Options{Stored: true, Preset: "istio"}, true},
	} {
		e, err := extract.New(c.options)
		if err != nil {
			t.Fatal(err)
		}
		generic := false
		for _, p := range e.Presets {
			generic = generic || p.Generic
		}
		if generic != c.want {
			t.Errorf("%+v: looks for a generic preset: %v", c.options, generic)
		}
	}
}
