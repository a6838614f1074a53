name: caddy
proxy: true
detect: caddy_config_last_reload_successful or caddy_http_requests_in_flight
active: caddy_http_requests_in_flight{handler!="metrics"}
accepted: caddy_http_response_duration_seconds_count{code=~"200|101",handler!="metrics"}
shed: caddy_http_request_duration_seconds_count{code=~"429|50[234]"}
route_label: handler
nested_within: server
wrapper: subroute
upstream_label: upstream
upstream_up: caddy_reverse_proxy_upstreams_healthy
started: process_start_time_seconds
created_on_use: [active, accepted, shed]
while_unused: Caddy has counted no request yet; it counts none without the global option "metrics"
note: Every request in flight in the route counts as a stream. Of the handlers of one server, which wrap each other, only the busiest is counted.
