name: flagd
detect: feature_flag_flagd_sync_active_streams or feature_flag_flagd_impression_total
active: feature_flag_flagd_sync_active_streams
started: process_start_time_seconds
note: Only gRPC sync streams count, and flagd exports no count before its first. Never run against a real flagd.
