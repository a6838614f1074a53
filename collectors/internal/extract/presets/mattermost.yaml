name: mattermost
detect: mattermost_http_websockets_total or mattermost_process_start_time_seconds
active: mattermost_http_websockets_total  # a gauge, whatever its name
started: mattermost_process_start_time_seconds
note: Never run against a real Mattermost.
