name: mercure
detect: mercure_subscribers_connected
active: mercure_subscribers_connected
accepted: mercure_subscribers_total
shed: mercure_subscriptions_rejected_total
started: process_start_time_seconds
created_on_use: [shed]
