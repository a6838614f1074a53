name: cap-exceeded
description: The server checks its cap first and takes the slot later, so a burst of clients exceeds it.
server:
  max_streams: 600
  retry_after: 1s..4s
  break: [cap]  # repaired: break: []
fleet:
  - {name: sdk, clients: 500}
steps:
  - cap: {max_streams: 100, for: 4s}
  - drop: {fraction: 100%}
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
