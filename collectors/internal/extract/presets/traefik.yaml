name: traefik
proxy: true
detect: traefik_config_reloads_total or traefik_open_connections or traefik_entrypoint_open_connections
active: traefik_open_connections{entrypoint!~"metrics|traefik"}
active_fallback: traefik_entrypoint_open_connections{entrypoint!~"metrics|traefik"}  # Traefik 2
shed: traefik_entrypoint_requests_total{code=~"429|50[234]"}
stream_requests: traefik_entrypoint_requests_total{protocol=~"sse|websocket"}
route_label: entrypoint
started: process_start_time_seconds
created_on_use: [shed]
note: Traefik 3 counts sockets, idle ones too, by entry point alone, and HTTP/2 streams share one.
