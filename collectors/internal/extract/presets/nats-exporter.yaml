name: nats-exporter
broker: true
detect: gnatsd_varz_connections or gnatsd_connz_total
alive: gnatsd_connz_total
active: gnatsd_connz_total
active_fallback: gnatsd_varz_connections
cap: gnatsd_varz_max_connections
accepted: gnatsd_varz_total_connections
started: gnatsd_varz_start
note: Run the exporter with -varz and -connz. With -varz alone, it repeats its last figures while NATS is down.
