name: duplicate-streams
description: After a loss, each client opens two streams.
fleet:
  - name: sdk
    clients: 300
    duplicate: 100%  # repaired: duplicate: 0%
steps:
  - drop: {fraction: 100%}
  - sleep: 2s
  - publish: {}
expect:
  converged_within: 15s
  streams_at_most: 300
  no_findings: all
