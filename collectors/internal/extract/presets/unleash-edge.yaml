name: unleash-edge
detect: connected_streaming_clients
active: connected_streaming_clients
accepted: streaming_connections_made
started: process_start_time_seconds
note: Edge may update its count only when a client connects or a flag changes. Never run against a real Edge.
