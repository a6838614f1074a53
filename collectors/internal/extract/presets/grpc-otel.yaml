name: grpc-otel
generic: true
priority: -1
detect: grpc_server_call_started_total
active: grpc_server_call_started_total - grpc_server_call_duration_seconds_count
attempts: grpc_server_call_started_total
shed: grpc_server_call_duration_seconds_count{grpc_status=~"RESOURCE_EXHAUSTED|UNAVAILABLE"}
route_label: grpc_method
completed: grpc_server_call_duration_seconds_count{grpc_status="OK"}
started: process_start_time_seconds
created_on_use: [shed]
note: Every call in progress of the method counts as a stream. Shed includes the open streams that the server ends as UNAVAILABLE.
