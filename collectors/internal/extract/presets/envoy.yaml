name: envoy
proxy: true
detect: envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix!=""}
# The admin port, and the listeners that are put in front of it, carry the scrape and the readiness checks.
active: envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix!~"(envoy.|eg.)?(admin|stats|metrics|prometheus|ready)(.(metrics|stats|listener|http|server))*"}
attempts: envoy_http_downstream_rq_total{envoy_http_conn_manager_prefix!~"(envoy.|eg.)?(admin|stats|metrics|prometheus|ready)(.(metrics|stats|listener|http|server))*"}
accepted: envoy_http_downstream_rq_xx{envoy_response_code_class=~"1|2",envoy_http_conn_manager_prefix!~"(envoy.|eg.)?(admin|stats|metrics|prometheus|ready)(.(metrics|stats|listener|http|server))*"}
shed: envoy_http_downstream_rq_xx{envoy_response_code_class="5",envoy_http_conn_manager_prefix!~"(envoy.|eg.)?(admin|stats|metrics|prometheus|ready)(.(metrics|stats|listener|http|server))*"}
route_label: envoy_http_conn_manager_prefix
note: Every request in flight on the listener counts as a stream, and every 5xx as a shed, but no 429. Never run against a real Envoy.
