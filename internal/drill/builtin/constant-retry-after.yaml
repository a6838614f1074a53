name: constant-retry-after
description: Every client gets the same Retry-After, so they all return at once.
server:
  max_streams: 400
  warmup_streams: 100
  warmup_hold: 2s
  warmup_rate: 300
  retry_after: 4s  # repaired: retry_after: 2s..6s
fleet:
  - {name: sdk, clients: 300, poll: false}
steps:
  - drop: {fraction: 100%}
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
