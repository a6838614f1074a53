# The first preset whose detect series is on a page wins, so servers come before the proxies that they
# can be built into. The keys are described in docs/sources.md.

- name: stormwatch
  detect: stormwatch_streams_active
  active: stormwatch_streams_active
  cap: stormwatch_streams_limit
  accepted: stormwatch_streams_accepted_total
  shed: stormwatch_streams_shed_total
  polls: stormwatch_polls_total
  origin_reads: stormwatch_origin_reads_total
  started: stormwatch_start_time_seconds
  server_version: stormwatch_flags_version
  hash_label: hash
  created_on_use: [shed]

- name: centrifugo
  detect: centrifugo_node_num_clients or centrifugo_client_connections_inflight
  active: centrifugo_client_connections_inflight
  active_fallback: centrifugo_node_num_clients
  accepted: centrifugo_client_connections_accepted
  shed: centrifugo_node_client_connection_limit
  started: process_start_time_seconds
  created_on_use: [accepted]
  note: Shed counts refusals at the connection limit, and not those of the rate limit.

- name: mercure
  detect: mercure_subscribers_connected
  active: mercure_subscribers_connected
  accepted: mercure_subscribers_total
  shed: mercure_subscriptions_rejected_total
  started: process_start_time_seconds
  created_on_use: [shed]

- name: ntfy
  detect: ntfy_subscribers_total
  active: ntfy_subscribers_total
  shed: ntfy_http_requests_total{http_code="429"}
  started: process_start_time_seconds
  created_on_use: [shed]
  note: ntfy updates its subscriber count about once a minute, so a short storm may not show.

- name: nchan
  detect: total_published_messages or nchan_version
  active: subscribers

- name: nats
  detect: max_control_line
  active: connections
  cap: max_connections
  accepted: total_connections
  started: start
  note: Accepted includes the connections that NATS then refused.

- name: unleash-edge
  detect: connected_streaming_clients
  active: connected_streaming_clients
  accepted: streaming_connections_made
  started: process_start_time_seconds
  note: Edge may update its count only when a client connects or a flag changes. Never run against a real Edge.

- name: launchdarkly-relay
  detect: launchdarkly_relay_connections
  active: launchdarkly_relay_connections
  accepted: launchdarkly_relay_newconnections
  note: Never run against a real Relay Proxy.

- name: haproxy
  proxy: true
  detect: haproxy_process_start_time_seconds or haproxy_server_current_sessions
  active: haproxy_server_current_sessions
  cap: haproxy_server_limit_sessions
  accepted: haproxy_server_http_responses_total{code=~"1xx|2xx"}
  accepted_fallback: haproxy_server_sessions_total  # for TCP mode; it counts retries and refusals too
  shed: haproxy_frontend_http_responses_total{code="5xx"}
  started: haproxy_process_start_time_seconds
  note: Every backend is counted, and every 5xx is a shed. Clients that wait at a frontend's maxconn show nowhere, nor do streams that an old process keeps after a reload.

- name: caddy
  proxy: true
  detect: caddy_config_last_reload_successful or caddy_http_requests_in_flight
  active: caddy_http_requests_in_flight{handler!="metrics"}
  accepted: caddy_http_response_duration_seconds_count{code=~"200|101",handler!="metrics"}
  shed: caddy_http_request_duration_seconds_count{code="503"}
  started: process_start_time_seconds
  created_on_use: [active, accepted, shed]
  while_unused: Caddy has counted no request yet; it counts none without the global option "metrics"
  note: Every request in flight counts as a stream.

- name: traefik
  proxy: true
  detect: traefik_config_reloads_total or traefik_open_connections
  active: traefik_open_connections{entrypoint!~"metrics|traefik"}
  shed: traefik_entrypoint_requests_total{code="429"}
  started: process_start_time_seconds
  created_on_use: [active, shed]
  note: Traefik counts sockets, idle ones too, and HTTP/2 streams share one.

- name: envoy
  proxy: true
  detect: envoy_http_downstream_rq_active
  active: envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix!="admin"}
  accepted: envoy_http_downstream_rq_xx{envoy_response_code_class=~"1|2",envoy_http_conn_manager_prefix!="admin"}
  shed: envoy_http_downstream_rq_xx{envoy_response_code_class="5",envoy_http_conn_manager_prefix!="admin"}
  note: Every request in flight counts as a stream, and every 5xx as a shed. Never run against a real Envoy.

- name: nginx
  proxy: true
  detect: nginx_connections_writing
  active: nginx_connections_writing
  own_streams: 1
  accepted: nginx_connections_accepted
  note: Accepted counts sockets, with those that were then refused.
