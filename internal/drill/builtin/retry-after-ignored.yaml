name: retry-after-ignored
description: The server sends Retry-After, and clients retry sooner.
server: {max_streams: 400, retry_after: 2s..5s, warmup_streams: 100, warmup_hold: 2s, warmup_rate: 300}
fleet:
  - name: sdk
    clients: 300
    ceiling: 8s
    retry_after: ignore  # repaired: retry_after: honour
steps:
  - drop: {fraction: 100%}
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
