name: signalr
detect: signalr_server_active_connections or signalr_server_connection_duration_seconds_count
active: signalr_server_active_connections
shed: kestrel_rejected_connections_total or aspnetcore_rate_limiting_requests_total{aspnetcore_rate_limiting_result=~"endpoint_limiter|global_limiter"}
note: It needs the meter Microsoft.AspNetCore.Http.Connections. Shed counts the refusals of Kestrel and of the rate limiter, on any path. Never run against a real SignalR.
