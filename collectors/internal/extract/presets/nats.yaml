name: nats
detect: max_control_line
active: connections
cap: max_connections
accepted: total_connections
started: start
note: Accepted includes the connections that NATS then refused.
