name: kube-apiserver
platform: true
detect: apiserver_longrunning_requests
active: apiserver_longrunning_requests{verb="WATCH"}
shed: apiserver_request_total{verb="WATCH",code=~"429|503"}
started: process_start_time_seconds
created_on_use: [shed]
note: The streams include the watches that the API server keeps on itself.
