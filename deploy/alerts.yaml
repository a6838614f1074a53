# Prometheus rules for `stormwatch watch --export`, scraped as job="stormwatch". See docs/export.md.
# keep_firing_for, which needs Prometheus 2.42, carries an alert through a restart of the watch.
groups:
  - name: stormwatch
    rules:
      # One alert for all three states, so that a storm pages once and not at each change of state.
      - alert: ReconnectionStorm
        expr: max without (state) (stormwatch_state{state=~"storm|recovering|stuck"}) == 1
        for: 1m
        keep_firing_for: 3m
        labels: {severity: page}
        annotations:
          summary: >-
            Reconnection storm
            {{- with printf `stormwatch_watch_missing_streams{job=%q,instance=%q,bound="estimate"}` $labels.job $labels.instance | query -}}
            : {{ first . | value | printf "%.0f" }} clients are missing{{ end }}
          description: &figures >-
            {{ $watch := printf `job=%q,instance=%q` $labels.job $labels.instance -}}
            {{ with printf `stormwatch_watch_missing_streams{%s}` $watch | query | sortByLabel "bound" -}}
            {{ index . 0 | value | printf "%.0f" }} clients are missing
            ({{ index . 2 | value | printf "%.0f" }} to {{ index . 1 | value | printf "%.0f" }}). {{ end -}}
            {{ with printf `stormwatch_watch_streams{%s}` $watch | query -}}
            {{ first . | value | printf "%.0f" }} streams are open. {{ end -}}
            {{ with printf `stormwatch_watch_storm_onset_timestamp_seconds{%s}` $watch | query -}}
            The storm began at {{ (first . | value | toTime).UTC.Format "2006-01-02 15:04:05" }} UTC. {{ end -}}
            {{ range printf `stormwatch_finding{%s} == 1` $watch | query | sortByLabel "id" -}}
            Finding: {{ label "id" . }}. {{ end -}}
            The page at http://{{ $labels.instance }}/ has the evidence, and what to do.

      - alert: ReconnectionStormStuck
        expr: stormwatch_state{state="stuck"} == 1
        for: 2m
        keep_firing_for: 3m
        labels: {severity: page}
        annotations:
          summary: >-
            {{ with printf `stormwatch_watch_missing_streams{job=%q,instance=%q,bound="estimate"}` $labels.job $labels.instance | query -}}
            {{ first . | value | printf "%.0f" }} clients{{ else }}Clients{{ end }} are not coming back
          description: *figures

      - alert: StormwatchFinding
        expr: stormwatch_finding == 1
        for: 2m
        keep_firing_for: 3m
        labels: {severity: ticket}
        annotations:
          summary: "Stormwatch found {{ $labels.id }}"
          description: *figures

      - alert: StormwatchNotAllClear
        expr: stormwatch_all_clear == 0 and ignoring (state) stormwatch_state{state="steady"} == 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: There is no storm, but the dashboard has not been green for 15 minutes
          description: *figures

      - alert: StormwatchSourceDown
        expr: stormwatch_source_up == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Stormwatch cannot read {{ $labels.source }}"
          description: "The page at http://{{ $labels.instance }}/ has the error."

      - alert: StormwatchNotRecording
        expr: stormwatch_watch_recording_ok == 0
        for: 1m
        labels: {severity: ticket}
        annotations:
          summary: Stormwatch could not write a recording
          description: "Check the free space of its volume. The page at http://{{ $labels.instance }}/ has the error."

      # While any of the next three fires, a storm would page nobody.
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
