name: retry-overload
description: Handshakes queue for longer than clients wait, so the server works only for those who have left.
server:
  handshake_time: 20ms  # 50 a second
  retry_after: 1s..4s
  accept_rate: 0  # repaired: accept_rate: 45
fleet:
  - {name: sdk, clients: 300, poll: false, connect_timeout: 1s, ceiling: 3s}
steps:
  - drop: {fraction: 100%}
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
