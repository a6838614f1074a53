name: traefik
proxy: true
detect: traefik_config_reloads_total or traefik_open_connections
active: traefik_open_connections{entrypoint!~"metrics|traefik"}
shed: traefik_entrypoint_requests_total{code="429"}
started: process_start_time_seconds
created_on_use: [active, shed]
note: Traefik counts sockets, idle ones too, and HTTP/2 streams share one.
