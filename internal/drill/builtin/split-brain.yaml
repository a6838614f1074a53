name: split-brain
description: The server skips what a resuming client missed, so the client is connected and has the wrong state.
server:
  break: [replay]  # repaired: break: []
fleet:
  - {name: sdk, clients: 300, poll: false}
steps:
  - outage: {status: 503, for: 1s}
  - publish: {}
expect:
  converged_within: 15s
  no_findings: all
