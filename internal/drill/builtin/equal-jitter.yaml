name: equal-jitter
description: Equal jitter leaves the first half of the window empty, and doubles the peak.
fleet:
  - name: sdk
    clients: 300
    base: 2s
    jitter: equal  # repaired: jitter: full
steps:
  - drop: {fraction: 100%}
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
