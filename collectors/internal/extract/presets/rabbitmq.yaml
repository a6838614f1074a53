name: rabbitmq
broker: true
detect: rabbitmq_connections_opened_total
active: rabbitmq_connections
accepted: rabbitmq_connections_opened_total
attempts: rabbitmq_auth_attempts_total{protocol!="http"}
started: process_start_time_seconds
note: RabbitMQ has no count of refusals. They show as arrivals that are not accepted.
