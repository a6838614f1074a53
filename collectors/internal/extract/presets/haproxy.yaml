name: haproxy
proxy: true
detect: haproxy_process_start_time_seconds or haproxy_server_current_sessions
active: haproxy_server_current_sessions
cap: haproxy_server_limit_sessions
accepted: haproxy_server_http_responses_total{code=~"1xx|2xx"}
accepted_fallback: haproxy_server_sessions_total  # for TCP mode; it counts retries and refusals too
shed: haproxy_frontend_http_responses_total{code="5xx"}
started: haproxy_process_start_time_seconds
note: Every backend is counted, and every 5xx is a shed. Clients that wait at a frontend's maxconn show nowhere, nor do streams that an old process keeps after a reload.
