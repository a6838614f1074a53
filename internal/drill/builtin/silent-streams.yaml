name: silent-streams
description: The server gzips its streams and does not flush, so clients that resume are connected and hear nothing.
server:
  break: [flush]  # repaired: break: []
fleet:
  - {name: sdk, clients: 100, poll: false}
steps:
  - drop: {fraction: 100%}
  - sleep: 1s
  - publish: {}
expect:
  converged_within: 12s
  no_findings: all
