name: every-step
description: Every step and check of the first release, on the reference server.
server: {max_streams: 1200, retry_after: 1s..5s, instances: 2, transport: websocket}
fleet:
  - {name: sdk, clients: 900, profile: recommended}
  - {name: legacy, clients: 100, profile: fixed, base: 2s}
steps:
  - drop: {fraction: 50%, cohort: sdk, mode: close}
  - outage: {status: 503, for: 2s, retry_after: 3s}
  - sleep: 200ms
  - publish: {}
  - blackhole: {for: 4s}
  - idle_timeout: {after: 3s, for: 6s}
  - accept_close: {for: 1s}
  - cap: {max_streams: 500, for: 5s}
  - drain: {over: 2s}
  - heal: {}
  - profile: {profile: recommended, cohort: legacy}
  - restart: {instance: 1, drain: 1s, down: 2s}
  - add_instance: {}
  - remove_instance: {drain: 1s}
  - wait_until: {state: steady, streams_at_least: 990, timeout: 40s}
abort_if: {clients_gone_at_least: 10, for: 5s}
expect:
  converged_within: 30s
  streams_at_most: 1200
  shed_at_least: 1
  shed_at_most: 9000
  shed_zero_within: 25s
  arrivals_per_second_at_most: 800
  clients_gone_at_most: 0
  stayed_healthy: true
  findings: [lockstep]
  no_findings: [stranded, split-brain]
