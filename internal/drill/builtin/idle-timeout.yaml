name: idle-timeout
description: A load balancer cuts every stream that is silent for longer than its timeout.
server:
  heartbeat: 15s  # repaired: heartbeat: 500ms
fleet:
  - {name: sdk, clients: 300, reset_after: 1s}
steps:
  - idle_timeout: {after: 3s, for: 12s}
expect:
  arrivals_per_second_at_most: 30
  no_findings: all
