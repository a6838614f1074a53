name: refused-loop
description: A tenth of the clients are denied for a while, and present the same token again and again.
fleet:
  - {name: sdk, clients: 135}
  - name: expired
    clients: 15
    poll: false
    retry_on: any
    base: 8s
    ceiling: 500ms  # repaired: ceiling: 8s
steps:
  - outage: {status: 403, cohort: expired, for: 2s}
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
