# promtool test rules deploy/alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 30s
tests:
  - name: a drop that is over in half a minute pages nobody
    interval: 30s
    input_series:
      - {series: 'stormwatch_state{job="stormwatch", instance="w:9092", state="steady"}', values: 1x3 0 1x40}
      - {series: 'stormwatch_state{job="stormwatch", instance="w:9092", state="storm"}', values: 0x3 1 0x40}
      - {series: 'stormwatch_all_clear{job="stormwatch", instance="w:9092"}', values: 1x3 0 1x40}
      - {series: 'up{job="stormwatch", instance="w:9092"}', values: 1x45}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 20m
        exp_samples: []

  - name: a storm pages once through its states, and resolves
    interval: 30s
    input_series:
      - {series: 'stormwatch_state{job="stormwatch", instance="w:9092", state="storm"}', values: 0 1 1 0x20}
      - {series: 'stormwatch_state{job="stormwatch", instance="w:9092", state="recovering"}', values: 0 0 0 1 1 0x18}
      - {series: 'stormwatch_state{job="stormwatch", instance="w:9092", state="stuck"}', values: 0x4 1x5 0x12}
      - {series: 'stormwatch_state{job="stormwatch", instance="w:9092", state="steady"}', values: 1 0x9 1x12}
      - {series: 'stormwatch_all_clear{job="stormwatch", instance="w:9092"}', values: 1 0x9 1x12}
      - {series: 'stormwatch_finding{job="stormwatch", instance="w:9092", id="retry-overload"}', values: 0x4 1x5 0x12}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 1m30s
        exp_samples: [{labels: '{alertname="ReconnectionStorm"}', value: 1}]
      - expr: *firing
        eval_time: 2m30s
        exp_samples: [{labels: '{alertname="ReconnectionStorm"}', value: 1}]
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="ReconnectionStorm"}', value: 1}, {labels: '{alertname="ReconnectionStormStuck"}', value: 1}, {labels: '{alertname="StormwatchFinding"}', value: 1}]
      - expr: *firing
        eval_time: 6m
        exp_samples: []

  - name: a source that is down makes a ticket
    interval: 30s
    input_series:
      - {series: 'stormwatch_state{job="stormwatch", instance="w:9092", state="steady"}', values: 1x40}
      - {series: 'stormwatch_all_clear{job="stormwatch", instance="w:9092"}', values: 0x40}
      - {series: 'stormwatch_source_up{job="stormwatch", instance="w:9092", source="prom:9090"}', values: 0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 9m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples: [{labels: '{alertname="StormwatchNotAllClear"}', value: 1}, {labels: '{alertname="StormwatchSourceDown"}', value: 1}]

  - name: no data pages
    interval: 30s
    input_series:
      - {series: 'stormwatch_state{job="stormwatch", instance="w:9092", state="no-data"}', values: 1x40}
      - {series: 'stormwatch_state{job="stormwatch", instance="w:9092", state="steady"}', values: 0x40}
      - {series: 'stormwatch_all_clear{job="stormwatch", instance="w:9092"}', values: 0x40}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 16m
        exp_samples: [{labels: '{alertname="StormwatchNoData"}', value: 1}]

  - name: a dead watcher pages once
    interval: 30s
    input_series:
      - {series: 'stormwatch_all_clear{job="stormwatch", instance="w:9092"}', values: 1 1 stale}
      - {series: 'up{job="stormwatch", instance="w:9092"}', values: 1 1 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="StormwatchDown"}', value: 1}]

  - name: a watcher that left discovery pages
    interval: 30s
    input_series:
      - {series: 'stormwatch_all_clear{job="stormwatch", instance="w:9092"}', values: 1 1 stale}
      - {series: 'up{job="stormwatch", instance="w:9092"}', values: 1 1 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="StormwatchAbsent"}', value: 1}]
