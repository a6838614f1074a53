name: vernemq
# Version 2 puts vernemq_ before every name.
detect: vernemq_socket_open or socket_open{node!=""} or socket_close_timeout or mqtt_connack_sent{mqtt_version!=""}
active: vernemq_socket_open - vernemq_socket_close
active_fallback: socket_open - socket_close
attempts: vernemq_socket_open or socket_open
accepted: >-
  vernemq_mqtt_connack_sent{return_code="success"} or vernemq_mqtt_connack_sent{reason_code="success"}
  or mqtt_connack_sent{return_code="success"} or mqtt_connack_sent{reason_code="success"}
accepted_fallback: vernemq_socket_open or socket_open
shed: >-
  vernemq_mqtt_connack_sent{return_code="server_unavailable"}
  or vernemq_mqtt_connack_sent{reason_code=~"server_unavailable|server_busy|quota_exceeded|connection_rate_exceeded"}
  or mqtt_connack_sent{return_code="server_unavailable"}
  or mqtt_connack_sent{reason_code=~"server_unavailable|server_busy|quota_exceeded|connection_rate_exceeded"}
note: Active counts sockets, with those that have yet to log in. Never run against a real VerneMQ.
