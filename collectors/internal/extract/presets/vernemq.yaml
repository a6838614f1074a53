name: vernemq
detect: socket_open{node!=""} or socket_close_timeout or mqtt_connack_sent{mqtt_version!=""}
active: socket_open - socket_close
attempts: socket_open
accepted: mqtt_connack_sent{return_code="success"} or mqtt_connack_sent{reason_code="success"}
accepted_fallback: socket_open
shed: mqtt_connack_sent{return_code="server_unavailable"} or mqtt_connack_sent{reason_code=~"server_unavailable|server_busy|quota_exceeded|connection_rate_exceeded"}
note: Active counts sockets, with those that have yet to log in. Never run against a real VerneMQ.
