package collectors

import (
	"fmt"
	"strings"
	"testing"
)

func TestPresetsLeaveOutWhatIsNoStream(t *testing.T) {
	workers := func(subsystem string) (lines string) {
		for pid := range 8 {
			lines += fmt.Sprintf("\nkong_memory_workers_lua_vms_bytes{pid=\"%d\",kong_subsystem=%q} 46000000", pid, subsystem)
		}
		return lines
	}
	envoy := func(listener string) string {
		return fmt.Sprintf(`envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix="admin"} 1
envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix=%q} 1
envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix="livestats"} 2`, listener)
	}
	for page, want := range map[string]string{
		`kong_nginx_connections_total{subsystem="http",state="writing"} 9` + workers("http") + workers("stream"): "kong proxy active=0 accepted=0",
		`kong_nginx_http_current_connections{state="writing"} 51` + workers("http"):                              "kong proxy active=50 accepted=0",
		envoy("stats"):                             "envoy proxy active=2",
		envoy("prometheus"):                        "envoy proxy active=2",
		envoy("envoy_prometheus_metrics"):          "envoy proxy active=2",
		envoy("envoy-prometheus-metrics-listener"): "envoy proxy active=2",
	} {
		expect(t, scrapes(t, Config{}, page)[0], want)
	}
}

func TestVerneMQ2(t *testing.T) {
	expect(t, scrapes(t, Config{}, `vernemq_socket_open{node="a"} 80
vernemq_socket_close{node="a"} 30
vernemq_mqtt_connack_sent{node="a",mqtt_version="4",return_code="success"} 60
vernemq_mqtt_connack_sent{node="a",mqtt_version="5",reason_code="server_busy"} 20`)[0], "vernemq active=50 accepted=60 shed=20")
}

func TestStreamsThatAPresetCannotSeeAreUnknown(t *testing.T) {
	const redirect = `envoy_http_downstream_rq_active{http_conn_manager_prefix="outbound_0.0.0.0_8080"} 0
envoy_http_downstream_rq{response_code_class="3xx",http_conn_manager_prefix="outbound_0.0.0.0_8080"} 120
envoy_http_web_downstream_rq_active 5000
`
	const started = `grpc_server_call_started_total{grpc_method="Watch"} 9000` + "\n"
	for _, c := range []struct {
		config     Config
		page, want string
	}{
		{Config{Preset: "istio"}, redirect + `istio_requests_total{response_code="200"} 600`, "unknown"},
		{Config{Preset: "istio"}, redirect + `envoy_server_total_connections 5001`, "unknown"},
		{Config{Preset: "istio"}, redirect + `istio_requests_total{response_code="301"} 120`, "0"},
		{Config{Preset: "istio"}, redirect + `envoy_http_downstream_rq_active{http_conn_manager_prefix="api"} 70`, "70"},
		{Config{Preset: "istio", Active: "envoy_http_web_downstream_rq_active"}, redirect + `envoy_server_total_connections 5001`, "5,000"},
		{Config{Preset: "grpc-otel"}, started, "unknown"},
		{Config{Preset: "grpc-otel"}, started + `grpc_server_call_duration_seconds_count{grpc_method="Watch",grpc_status="CANCELLED"} 8950`, "50"},
	} {
		got := "unknown"
		if _, rest, found := strings.Cut(scrapes(t, c.config, c.page)[0], "active="); found {
			got, _, _ = strings.Cut(rest, " ")
		}
		expect(t, c.page+": "+got, c.page+": "+c.want)
	}
}

func TestARestartedServerHasNoEndedStreamsYet(t *testing.T) {
	const started, ended = "grpc_server_call_started_total 90\n", "grpc_server_call_duration_seconds_count 40\n"
	expect(t, scrapes(t, Config{Preset: "grpc-otel"}, started+ended, started)[1], "grpc-otel active=90 shed=0")
}
