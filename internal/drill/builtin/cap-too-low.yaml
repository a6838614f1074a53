name: cap-too-low
description: The caps have room for all clients only while every instance is up.
server:
  instances: 3
  retry_after: 1s..4s
  max_streams: 120  # repaired: max_streams: 200
fleet:
  - {name: sdk, clients: 300}
steps:
  - remove_instance: {}
  - publish: {}
expect:
  converged_within: 20s
  shed_zero_within: 20s
  no_findings: all
