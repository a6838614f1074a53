name: otel-http
generic: true
priority: -2
detect: http_server_active_requests
active: http_server_active_requests
shed: http_server_request_duration_seconds_count{http_response_status_code=~"429|50[234]"}
started: process_start_time_seconds
note: Every request in flight counts as a stream. Never run against a server that exports this gauge, which is optional.
