name: nginx
proxy: true
detect: nginx_connections_writing
active: nginx_connections_writing
own_streams: 1
accepted: nginx_connections_accepted
note: Accepted counts sockets, with those that were then refused.
