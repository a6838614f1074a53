name: shed-health-check
description: A full server refuses its health check too, and would be taken out of rotation.
server:
  max_streams: 400
  retry_after: 1s..4s
  warmup_streams: 100
  warmup_hold: 4s
  warmup_rate: 300
  break: [health]  # repaired: break: []
fleet:
  - {name: sdk, clients: 300}
steps:
  - drop: {fraction: 100%}
  - publish: {}
expect:
  converged_within: 20s
  stayed_healthy: true
  no_findings: all
