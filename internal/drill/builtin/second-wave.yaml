name: second-wave
description: An autoscaler adds an instance for the spike, then removes it with its streams.
server: {instances: 2}
fleet:
  - {name: sdk, clients: 600, base: 3s}
steps:
  - drop: {fraction: 100%}
  - sleep: 500ms
  - add_instance: {}
  - wait_until: {state: steady, for: 3s}
  - remove_instance: {}  # repaired: sleep: 1s
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
