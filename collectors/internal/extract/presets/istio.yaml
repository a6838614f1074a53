name: istio
proxy: true
generic: true
detect: istio_build{component="proxy"} or istio_requests_total or envoy_http_downstream_rq_active{http_conn_manager_prefix!=""}
active: envoy_http_downstream_rq_active{http_conn_manager_prefix=~"(in|out)bound.*"}
accepted: envoy_http_downstream_rq{http_conn_manager_prefix=~"(in|out)bound.*",response_code_class=~"1xx|2xx"}
shed: istio_requests_total{response_code=~"429|50[234]"}
# A sidecar also reports its application's own calls, as their source. A gateway reports nothing else.
stream_requests: istio_requests_total{reporter="destination"}
route_label: http_conn_manager_prefix
created_on_use: [shed]
note: Istio exports streams only once proxyStatsMatcher.inclusionRegexps has ".*downstream_rq.*". Every request in flight on the listener counts as one. Never run against a real Istio.
