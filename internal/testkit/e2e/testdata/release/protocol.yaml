subprotocol: house.v1
send: '{"op": "hello", "user": "{client}"}'
ready: {op: welcome}
subscribe: '{"op": "sub", "channel": "{subscribe}"}'
resume: '{"op": "sub", "channel": "{subscribe}", "after": {cursor}}'
live: {op: subscribed}
shed: [{op: error, code: busy}, {op: full}]
token_expired: {op: error, code: expired}
refused: {op: error}
reason: code
heartbeat: {op: ping}
heartbeat_reply: '{"op": "pong"}'
ping: '{"op": "alive"}'
ping_every: 100ms
event: {op: update, data: '*'}
payload: data
cursor: seq
version: flags.version
