name: unleash-edge
detect: connected_streaming_clients or client_feature_fetch_count
active: connected_streaming_clients
accepted: streaming_connections_made
started: process_start_time_seconds
note: Recent versions update the count only when a client connects or a flag changes, so a drop shows late. The page is /internal-backstage/metrics. Never run against a real Edge.
