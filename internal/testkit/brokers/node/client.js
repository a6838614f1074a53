// Usage: node client.js KIND URL COUNT CHANNEL TOKEN. Runs real clients with their default ways of reconnecting,
// and prints "got N" for each version that one receives.
import WebSocket from 'ws'

const [kind, url, count, channel, token] = process.argv.slice(2)
const got = data => console.log('got', data.version)
const ws = url.replace('http', 'ws')

const socketIO = transports => async user => {
  const { io } = await import('socket.io-client')
  const socket = io(url, { forceNew: true, query: { user }, auth: { token }, ...(transports && { transports }) })
  socket.on('connect', () => socket.emit('subscribe', channel)).on('flags', got)
  socket.io.on('open', () => socket.io.engine.on('upgrade', () => console.log('upgraded')))
}

const mqtt = protocolVersion => async user => {
  const { default: { connect } } = await import('mqtt')
  const client = connect(`${ws}/?user=${user}`, { protocolVersion, ...(token === 'bad' && { username: 'user', password: token }) })
  client.once('connect', () => client.subscribe(channel, () => {})).on('message', (_, payload) => got(JSON.parse(payload))).on('error', () => {})
}

const kinds = {
  'socket.io': socketIO(),
  'socket.io polling': socketIO(['polling']),
  'socket.io websocket': socketIO(['websocket']),
  mqtt: mqtt(4),
  mqtt5: mqtt(5),

  async 'graphql-ws' (user) {
    const { createClient } = await import('graphql-ws')
    createClient({ url: `${ws}/?user=${user}`, webSocketImpl: WebSocket, connectionParams: { token } })
      .subscribe({ query: channel }, { next: result => got(result.data.flags), error () {}, complete () {} })
  },

  async phoenix (user) {
    const { Socket } = await import('phoenix')
    const socket = new Socket(`${ws}/socket`, { transport: WebSocket, params: { user } })
    socket.connect()
    const topic = socket.channel(channel)
    topic.on('update', got)
    topic.join()
  }
}

for (let user = 0; user < count; user++) await kinds[kind](user)
setInterval(() => {}, 1000)
