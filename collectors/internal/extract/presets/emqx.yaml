name: emqx
detect: emqx_live_connections_count or emqx_connections_count
active: emqx_live_connections_count
active_fallback: emqx_connections_count
accepted: emqx_client_connected
shed: emqx_overload_protection_new_conn or emqx_packets_connack_error
note: Shed includes failed logins. Read each node's /api/v5/prometheus/stats in its default mode, as the others count the whole cluster. Never run against a real EMQX.
