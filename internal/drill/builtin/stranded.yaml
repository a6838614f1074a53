name: stranded
description: A 503 stops a browser's EventSource for good, and the quiet looks like recovery.
server:
  max_streams: 400
  warmup_streams: 100
  warmup_hold: 3s
  warmup_rate: 300
  retry_hint: 500ms..3s
  retry_after: 1s..4s
  shed_with: status  # repaired: shed_with: retry
fleet:
  - {name: browser, clients: 300, profile: eventsource}
steps:
  - drop: {fraction: 100%}
  - publish: {}
expect:
  converged_within: 15s
  shed_zero_within: 15s
  clients_gone_at_most: 0
  no_findings: all
