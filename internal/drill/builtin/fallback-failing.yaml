name: fallback-failing
description: Clients fall back to polling in an outage, and the polls are shed like streams.
server:
  retry_after: 1s..3s
  break: [poll]  # repaired: break: []
fleet:
  - {name: sdk, clients: 100, ceiling: 4s, poll_interval: 1s, poll_jitter: 1s, poll_retry_ceiling: 1s}
steps:
  - outage: {status: 503, for: 9s}
  - publish: {}
expect:
  converged_within: 7s
  no_findings: all
