name: lockstep
description: Clients with a fixed delay all come back in the same instant.
fleet:
  - name: sdk
    clients: 300
    profile: fixed  # repaired: profile: recommended
steps:
  - drop: {fraction: 100%}
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
