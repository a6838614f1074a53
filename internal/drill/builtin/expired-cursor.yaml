name: expired-cursor
description: Clients send a cursor that the server no longer has, again and again.
server: {retain: 1, refuse_expired: true}
fleet:
  - name: sdk
    clients: 300
    poll: false
    ceiling: 4s
    resync_jitter: 2s
    on_expired: repeat  # repaired: on_expired: resync
steps:
  - outage: {for: 1s}
  - publish: {}
  - publish: {}
  - publish: {}
expect:
  converged_within: 15s
  no_findings: all
