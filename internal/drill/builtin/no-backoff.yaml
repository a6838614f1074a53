name: no-backoff
description: Clients retry just as fast all through an outage.
fleet:
  - name: sdk
    clients: 600
    poll: false
    multiplier: 1  # repaired: multiplier: 2
    ceiling: 8s
steps:
  - outage: {status: 503, for: 4s}
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
