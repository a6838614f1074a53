name: lost-cursor
description: Clients forget the last event id, so every reconnect costs a full snapshot.
fleet:
  - name: sdk
    clients: 300
    resume: false  # repaired: resume: true
steps:
  - drop: {fraction: 100%}
  - publish: {}
expect:
  converged_within: 20s
  no_findings: all
