name: resync-stampede
description: Refused clients fall back to polling, and every poll reads the database.
server:
  break: [cache]  # repaired: break: []
fleet:
  - {name: sdk, clients: 300, ceiling: 8s, poll_interval: 2s, poll_jitter: 1s}
steps:
  - outage: {status: 503, for: 4s}
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
