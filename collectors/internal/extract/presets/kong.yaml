name: kong
proxy: true
detect: kong_nginx_connections_total or kong_nginx_http_current_connections or kong_datastore_reachable
active: kong_nginx_connections_total{state="writing",subsystem="http"}
accepted: kong_nginx_connections_total{state="accepted",subsystem="http"}
shed: kong_http_requests_total{code=~"429|50[234]"}
# Kong 2
active_fallback: kong_nginx_http_current_connections{state="writing"}
accepted_fallback: kong_nginx_http_current_connections{state="accepted"}
shed_fallback: kong_http_status{code=~"429|50[234]"}
own_streams: 1
# Each worker of Kong 3 keeps a request open for its events.
own_stream_each: kong_memory_workers_lua_vms_bytes{kong_subsystem="http"}
note: Every request in flight counts as a stream, and accepted counts sockets. Kong 3 exports sheds only with the plugin's status_code_metrics. Never run against a real Kong.
