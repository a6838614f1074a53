name: centrifugo
detect: centrifugo_node_num_clients or centrifugo_client_connections_inflight
active: centrifugo_client_connections_inflight
active_fallback: centrifugo_node_num_clients
accepted: centrifugo_client_connections_accepted
shed: centrifugo_node_client_connection_limit
started: process_start_time_seconds
created_on_use: [accepted]
note: Shed counts refusals at the connection limit, and not those of the rate limit.
