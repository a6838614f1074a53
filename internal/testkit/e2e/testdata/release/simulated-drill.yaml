name: zone-restart
server: {instances: 6, zones: 3, accept_rate: 50, network_delay: 20ms..120ms}
fleet:
  - {name: web, clients: 600, profile: socket.io, visit: 20m}
  - {name: sdk, clients: 300, profile: profile.yaml}
steps:
  - restart: {zone: a, down: 3s}
  - publish: {}
expect:
  converged_within: 2m
  clients_gone_at_most: 0
