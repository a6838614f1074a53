preset: preset.yaml
interval: 100ms
match: 'zone="a"'
source_header:
  X-Tenant: flags
client_version: app_version
client_label: pod
timeout: 2m
min_clients: 2
converged: 100%
environments:
  staging:
    want: 7
  production:
    prometheus: https://prometheus.example.com
    since: 5m
    max_streams: 1,200
