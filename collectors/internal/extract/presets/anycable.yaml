name: anycable
detect: anycable_go_clients_num
active: anycable_go_clients_num
note: AnyCable updates its count every few seconds, so a short storm may not show. Never run against a real AnyCable.
