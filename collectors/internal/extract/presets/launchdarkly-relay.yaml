name: launchdarkly-relay
detect: launchdarkly_relay_connections or launchdarkly_relay_requests or launchdarkly_relay_requests_total or http_server_active_requests{launchdarkly_relay_endpoint_type!=""}
active: http_server_active_requests{launchdarkly_relay_endpoint_type="stream"}
accepted: launchdarkly_relay_requests_total{launchdarkly_relay_endpoint_type="stream"}
# Version 8 and before
active_fallback: launchdarkly_relay_connections
accepted_fallback: launchdarkly_relay_newconnections or launchdarkly_relay_newconnections_total
note: Relay exports no count of streams before its first. Version 9 has no page, so read it through Prometheus or a collector; its accepted includes refused streams. Never run against a real Relay Proxy.
