name: spring-boot
generic: true
priority: -1
# Micrometer's name depends on its Prometheus client, and on whether histograms are on.
detect: http_server_requests_active_seconds_count or http_server_requests_active_seconds_gcount or http_server_requests_active_seconds_active_count
active: http_server_requests_active_seconds_gcount or http_server_requests_active_seconds_active_count
active_fallback: http_server_requests_active_seconds_count
own_streams: 1
shed: http_server_requests_seconds_count{status=~"429|50[234]"}
started: process_start_time_seconds
created_on_use: [shed]
note: Every request in flight counts as a stream, and a WebSocket does not. Never run against a real Spring Boot.
