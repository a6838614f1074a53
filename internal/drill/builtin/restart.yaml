name: restart
description: The standard game day. Drop every client, and change a flag while they reconnect.
server:
  max_streams: 2400
  retry_after: 1s..5s
  # As after a real restart, only half of the clients fit at first.
  warmup_streams: 1000
  warmup_hold: 5s
  warmup_rate: 400
fleet:
  - name: sdk
    clients: 2000
    profile: recommended
    base: 4s  # the first backoff window
steps:
  - drop: {fraction: 100%, mode: reset}
  - sleep: 2s
  - publish: {}
expect:
  converged_within: 30s  # the version and its hash, on every client
  arrivals_per_second_at_most: 1000
  streams_at_most: 2400
  shed_at_least: 1
  shed_zero_within: 30s
  clients_gone_at_most: 0
  stayed_healthy: true
  no_findings: all
