# Prometheus rules for `stormwatch watch --export`, scraped as job="stormwatch". See docs/export.md.
groups:
  - name: stormwatch
    rules:
      # One alert for all three states, so that a storm pages once and not at each change of state.
      - alert: ReconnectionStorm
        expr: max without (state) (stormwatch_state{state=~"storm|recovering|stuck"}) == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: A reconnection storm has lasted a minute
          description: "The page at http://{{ $labels.instance }}/ has its cause and outlook."

      - alert: ReconnectionStormStuck
        expr: stormwatch_state{state="stuck"} == 1
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Clients have stopped coming back
          description: "The page at http://{{ $labels.instance }}/ has the findings."

      - alert: StormwatchFinding
        expr: stormwatch_finding == 1
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "Stormwatch found {{ $labels.id }}"
          description: "The page at http://{{ $labels.instance }}/ has the evidence and the fix."

      - alert: StormwatchNotAllClear
        expr: stormwatch_all_clear == 0 and ignoring (state) stormwatch_state{state="steady"} == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: There is no storm, but something has been amiss for 15 minutes
          description: "The page at http://{{ $labels.instance }}/ gives the reason."

      - alert: StormwatchSourceDown
        expr: stormwatch_source_up == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Stormwatch cannot read {{ $labels.source }}"
          description: "The page at http://{{ $labels.instance }}/ has the error."

      # While any of the next three fires, none of the above can.
      - alert: StormwatchNoData
        expr: stormwatch_state{state="no-data"} == 1
        for: 3m
        labels: {severity: page}
        annotations:
          summary: Stormwatch has no data, and would not see a storm
          description: "The page at http://{{ $labels.instance }}/ gives the reason."

      - alert: StormwatchDown
        expr: up{job="stormwatch"} == 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: "Stormwatch at {{ $labels.instance }} does not answer"

      - alert: StormwatchAbsent
        expr: absent(stormwatch_all_clear) unless on () up{job="stormwatch"} == 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: Prometheus scrapes no Stormwatch
