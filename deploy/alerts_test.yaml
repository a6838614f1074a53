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
        eval_time: 9m
        exp_samples: []

  - name: a page says how many are missing, since when, and the finding, and lasts through a restart
    interval: 30s
    input_series:
      - {series: 'stormwatch_state{job="stormwatch", instance="w:9092", state="stuck"}', values: 1x9 stale _ 0 1x10}
      - {series: 'stormwatch_watch_streams{job="stormwatch", instance="w:9092"}', values: 1500000x30}
      - {series: 'stormwatch_watch_streams{job="stormwatch", instance="other:9092"}', values: 7x30}
      - {series: 'stormwatch_watch_missing_streams{job="stormwatch", instance="w:9092", bound="low"}', values: 71x30}
      - {series: 'stormwatch_watch_missing_streams{job="stormwatch", instance="w:9092", bound="estimate"}', values: 88x30}
      - {series: 'stormwatch_watch_missing_streams{job="stormwatch", instance="w:9092", bound="high"}', values: 104x30}
      - {series: 'stormwatch_watch_storm_onset_timestamp_seconds{job="stormwatch", instance="w:9092"}', values: 1798276500x30}
      - {series: 'stormwatch_finding{job="stormwatch", instance="w:9092", id="stranded"}', values: 1x30}
      - {series: 'stormwatch_finding{job="stormwatch", instance="w:9092", id="flapping"}', values: 0x30}
    alert_rule_test:
      - alertname: ReconnectionStorm
        eval_time: 2m
        exp_alerts: &page
          - exp_labels: {job: stormwatch, instance: "w:9092", severity: page}
            exp_annotations:
              summary: "Reconnection storm: 88 clients are missing"
              description: &figures >-
                88 clients are missing (71 to 104). 1500000 streams are open. The storm began at 2026-12-26 09:15:00 UTC.
                Finding: stranded. The page at http://w:9092/ has the evidence, and what to do.
      - {alertname: ReconnectionStorm, eval_time: 6m, exp_alerts: *page}
      - {alertname: ReconnectionStorm, eval_time: 7m, exp_alerts: *page}
      - alertname: ReconnectionStormStuck
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: stormwatch, instance: "w:9092", severity: page, state: stuck}
            exp_annotations: {summary: 88 clients are not coming back, description: *figures}

  - name: a page leaves out the figures that are not known
    interval: 30s
    input_series:
      - {series: 'stormwatch_state{job="stormwatch", instance="w:9092", state="storm"}', values: 1x9}
    alert_rule_test:
      - alertname: ReconnectionStorm
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: stormwatch, instance: "w:9092", severity: page}
            exp_annotations:
              summary: Reconnection storm
              description: The page at http://w:9092/ has the evidence, and what to do.

  - name: a recording that cannot be written makes a ticket
    interval: 30s
    input_series:
      - {series: 'stormwatch_all_clear{job="stormwatch", instance="w:9092"}', values: 1x20}
      - {series: 'stormwatch_watch_recording_ok{job="stormwatch", instance="w:9092"}', values: 1x5 0x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="StormwatchNotRecording"}', value: 1}]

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
