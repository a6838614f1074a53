name: istio
proxy: true
generic: true
detect: istio_build{component="proxy"} or istio_requests_total or envoy_http_downstream_rq_active{http_conn_manager_prefix!=""}
active: envoy_http_downstream_rq_active{http_conn_manager_prefix=~".+",http_conn_manager_prefix!~"admin|agent|stats"}
accepted: envoy_http_downstream_rq{http_conn_manager_prefix=~".+",http_conn_manager_prefix!~"admin|agent|stats",response_code_class=~"1xx|2xx"}
shed: istio_requests_total{response_code=~"429|50[234]"}
# A sidecar also reports its application's own calls, as their source. A gateway reports nothing else.
stream_requests: istio_requests_total{reporter="destination"}
# A gateway's HTTPS server that has a name is counted in a family of its own, envoy_http_NAME_downstream_rq_active.
traffic: istio_requests_total{response_code=~"101|2.."} or envoy_server_total_connections
route_label: http_conn_manager_prefix
created_on_use: [shed]
note: Istio exports streams only once proxyStatsMatcher.inclusionRegexps has ".*downstream_rq.*". Every request in flight on the listener counts as one. For an HTTPS server that has a name, give --active and --accepted the series that start with envoy_http_NAME_downstream_rq. Never run against a real Istio.
