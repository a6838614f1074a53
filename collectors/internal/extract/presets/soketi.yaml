name: soketi
detect: soketi_connected or soketi_process_start_time_seconds
active: soketi_connected
accepted: soketi_new_connections_total
started: soketi_process_start_time_seconds
created_on_use: [accepted]
note: Soketi exports no count of streams before its first client. Never run against a real Soketi.
