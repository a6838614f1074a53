name: rolling-deploy
description: Three instances are drained and restarted in turn, while flags change.
# Under round robin, the last instance to restart first gathers three quarters of the fleet.
server: {instances: 3, max_streams: 800, retry_after: 1s..5s}
fleet:
  - {name: sdk, clients: 900, profile: recommended, reset_after: 1s}
steps:
  - restart: {instance: 1, drain: 3s}
  - publish: {}
  - restart: {instance: 2, drain: 3s}
  - publish: {}
  - restart: {instance: 3, drain: 3s}
  # The last one to restart is left with no streams. Turning them all over evens that out.
  - drain: {over: 4s}
  - publish: {}
expect:
  converged_within: 20s
  arrivals_per_second_at_most: 600
  shed_at_most: 50
  clients_gone_at_most: 0
  no_findings: all
