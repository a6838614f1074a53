name: etcd
platform: true
detect: etcd_debugging_mvcc_watch_stream_total
active: etcd_debugging_mvcc_watch_stream_total
accepted: grpc_server_started_total{grpc_service="etcdserverpb.Watch"}
started: process_start_time_seconds
created_on_use: [accepted]
note: A stream is one Watch call, which may carry many watches. To count those, give --active etcd_debugging_mvcc_watcher_total.
