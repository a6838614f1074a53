name: launchdarkly-relay
detect: launchdarkly_relay_connections
active: launchdarkly_relay_connections
accepted: launchdarkly_relay_newconnections
note: Never run against a real Relay Proxy.
