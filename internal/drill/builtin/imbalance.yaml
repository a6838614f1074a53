name: imbalance
description: An instance comes back from a crash, and no stream ever moves to it.
server: {instances: 3}
fleet:
  - {name: sdk, clients: 300}
steps:
  - restart: {instance: 1, down: 1500ms}
  - sleep: 1s  # repaired: drain: {over: 3s}
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
