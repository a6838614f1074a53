name: flapping
description: A release closes each stream as it opens, and clients that reset their backoff on connecting never slow down.
fleet:
  - name: sdk
    clients: 200
    poll: false
    ceiling: 8s
    reset_after: 0s  # repaired: reset_after: 5s
steps:
  - accept_close: {for: 7s}
  - drop: {fraction: 100%}
  - publish: {}
expect:
  converged_within: 25s
  no_findings: all
