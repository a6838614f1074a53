name: envoy
proxy: true
detect: envoy_http_downstream_rq_active
active: envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix!="admin"}
accepted: envoy_http_downstream_rq_xx{envoy_response_code_class=~"1|2",envoy_http_conn_manager_prefix!="admin"}
shed: envoy_http_downstream_rq_xx{envoy_response_code_class="5",envoy_http_conn_manager_prefix!="admin"}
note: Every request in flight counts as a stream, and every 5xx as a shed. Never run against a real Envoy.
