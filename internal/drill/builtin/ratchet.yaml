name: ratchet
description: A backoff that is never reset makes each drop last longer than the one before.
fleet:
  - name: sdk
    clients: 500
    base: 400ms
    reset_after: never  # repaired: reset_after: 5s
steps:
  - drop: {fraction: 100%}
  - wait_until: {streams_at_least: 500, for: 6s}
  - drop: {fraction: 100%}
  - wait_until: {streams_at_least: 500, for: 6s}
  - drop: {fraction: 100%}
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
