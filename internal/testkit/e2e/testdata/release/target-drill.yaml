name: staging-restart
target:
  stream: https://staging.example.com/events
  poll: https://staging.example.com/poll
  header: {X-Tenant: flags}
  version_from: json:version
  metrics: [staging.example.com:9100]
  preset: preset.yaml
  health: [https://staging.example.com/healthz]
  publish:
    http: {url: https://staging.example.com/publish, method: PUT, body: '{}', status: 204}
fleet:
  - {clients: 300, profile: eventsource}
steps:
  - name: restart the pods
    exec: {command: ./restart.sh, timeout: 2m, background: true}
  - publish: {}
cleanup:
  - exec: ./undo.sh
expect:
  converged_within: 1m
