name: push
note: Every key that a preset could have in the first release.
proxy: false
detect: push_build_info
active: push_open_streams
active_fallback: push_sockets
own_streams: 1
accepted: push_requests_total{code="200"}
accepted_fallback: push_sockets_total
shed: push_requests_total{code=~"503|429"}
cap: push_limit
server_version: push_version
hash_label: hash
started: process_start_time_seconds
polls: push_polls_total
origin_reads: push_origin_reads_total
created_on_use: [accepted, shed]
while_unused: nobody has connected yet
