name: grpc
generic: true
priority: -1
detect: grpc_server_started_total{grpc_type=~"server_stream|bidi_stream"}
active: grpc_server_started_total{grpc_type=~"server_stream|bidi_stream"} - grpc_server_handled_total{grpc_type=~"server_stream|bidi_stream"}
attempts: grpc_server_started_total{grpc_type=~"server_stream|bidi_stream"}
shed: grpc_server_handled_total{grpc_type=~"server_stream|bidi_stream",grpc_code=~"ResourceExhausted|Unavailable"}
route_label: grpc_method
started: process_start_time_seconds
created_on_use: [shed]
note: Shed includes the open streams that the server ends as Unavailable.
