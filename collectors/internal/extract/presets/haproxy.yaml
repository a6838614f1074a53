name: haproxy
proxy: true
detect: haproxy_process_start_time_seconds or haproxy_server_current_sessions
started: haproxy_process_start_time_seconds

active: haproxy_server_current_sessions
cap: haproxy_server_limit_sessions
# A server counts a response at its headers, and a backend at its end.
live: haproxy_server_http_responses_total{code=~"1xx|2xx"} - haproxy_backend_http_responses_total{code=~"1xx|2xx"}
in_flight: haproxy_backend_current_sessions
unanswered: haproxy_server_sessions_total - haproxy_server_http_responses_total

attempts: haproxy_backend_sessions_total
accepted: haproxy_server_http_responses_total{code=~"1xx|2xx"}
accepted_fallback: haproxy_server_sessions_total  # for TCP mode; it counts retries and refusals too
hung_up: haproxy_backend_client_aborts_total
shed: haproxy_backend_http_responses_total{code="5xx"}
shed_fallback: haproxy_frontend_http_responses_total{code="5xx"}
front_errors: haproxy_frontend_http_responses_total{code="5xx"} - haproxy_backend_http_responses_total{code="5xx"}
front_denied: haproxy_frontend_requests_denied_total

route_label: proxy
peak: haproxy_backend_max_sessions
aborted: haproxy_backend_client_aborts_total or haproxy_backend_server_aborts_total
upstream_label: server
upstream_up: haproxy_server_status{state="UP"}
note: Every 5xx of the route is a shed, and so is one that a frontend denies. Clients that wait at a frontend's maxconn show nowhere, nor do streams that an old process keeps after a reload.
