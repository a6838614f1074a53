name: ingress-nginx
proxy: true
detect: nginx_ingress_controller_nginx_process_connections or nginx_ingress_controller_config_last_reload_successful
active: nginx_ingress_controller_nginx_process_connections{state="writing"}
own_streams: 1
accepted: nginx_ingress_controller_nginx_process_connections_total{state="accepted"}
shed: nginx_ingress_controller_requests{status=~"429|50[234]"}
created_on_use: [shed]
note: Every request in flight counts as a stream, on any ingress, and accepted counts sockets. Never run against a real ingress-nginx.
