name: ntfy
detect: ntfy_subscribers_total
active: ntfy_subscribers_total
shed: ntfy_http_requests_total{http_code="429"}
started: process_start_time_seconds
created_on_use: [shed]
note: ntfy updates its subscriber count about once a minute, so a short storm may not show.
