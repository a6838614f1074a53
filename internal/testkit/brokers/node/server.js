// Usage: node server.js KIND PORT. Each server has the channel "flags", denies "secret" and the token "bad",
// and answers /count with its own count of subscribers and /publish?version=N by publishing.
import { EventEmitter, on } from 'node:events'
import { createServer } from 'node:http'

const [kind, port] = process.argv.slice(2)
// With STORMWATCH_MANY_CLIENTS, heartbeats are the libraries' own and nothing is compressed, or thousands would swamp the server.
const brisk = !process.env.STORMWATCH_MANY_CLIENTS
const perMessageDeflate = brisk && { threshold: 0 }
const http = createServer((request, response) => {
  const url = new URL(request.url, 'http://any')
  if (url.pathname === '/publish') server.publish({ version: Number(url.searchParams.get('version')) })
  response.end(String(server.count()))
})

async function sockets (options) {
  const { WebSocketServer } = await import('ws')
  return new WebSocketServer({ server: http, perMessageDeflate, ...options })
}

const kinds = {
  async 'socket.io' () {
    const { Server } = await import('socket.io')
    const io = new Server(http, { ...(brisk && { pingInterval: 500, pingTimeout: 6000 }), connectionStateRecovery: {}, perMessageDeflate })
    io.use((socket, next) => next(socket.handshake.auth.token === 'bad' ? new Error('unauthorized') : undefined))
    io.on('connection', socket => socket.on('subscribe', (room, ack) => {
      if (room !== 'secret') socket.join(room)
      ack?.(room === 'secret' ? { error: 'not your room' } : { ok: true })
    }))
    return { count: () => io.sockets.adapter.rooms.get('flags')?.size ?? 0, publish: data => io.to('flags').emit('flags', data) }
  },

  async 'graphql-ws' () {
    const [{ useServer }, { buildSchema }] = await Promise.all([import('graphql-ws/use/ws'), import('graphql')])
    const feed = new EventEmitter().setMaxListeners(0)
    const schema = buildSchema('type Query { ok: Boolean } type Flags { version: Int } type Subscription { flags: Flags }')
    Object.assign(schema.getSubscriptionType().getFields().flags, { subscribe: () => on(feed, 'flags'), resolve: ([data]) => data })
    useServer({ schema, onConnect: ({ connectionParams }) => connectionParams?.token !== 'bad' }, await sockets(), brisk ? 3000 : undefined)
    return { count: () => feed.listenerCount('flags'), publish: data => feed.emit('flags', data) }
  },

  async aedes () {
    const [{ Aedes }, { createWebSocketStream }] = await Promise.all([import('aedes'), import('ws')])
    const broker = await Aedes.createBroker({
      authenticate: (client, user, password, done) => done(null, String(password) !== 'bad'),
      authorizeSubscribe: (client, subscription, done) => done(null, subscription.topic === 'secret' ? null : subscription)
    })
    // With compression, a refusal would be lost: the broker hangs up before it is sent.
    ;(await sockets({ perMessageDeflate: false })).on('connection', (socket, request) => broker.handle(createWebSocketStream(socket), request))
    return {
      count: () => Object.values(broker.clients).filter(client => client.subscriptions.flags).length,
      publish: data => broker.publish({ topic: 'flags', qos: 1, payload: JSON.stringify(data) }, () => {})
    }
  },

  // Not Phoenix, which needs Hex to install: a stand-in that its real client accepts.
  async phoenix () {
    const joined = new Set()
    ;(await sockets()).on('connection', socket => socket.on('close', () => joined.delete(socket)).on('error', () => {}).on('message', text => {
      const [joinRef, ref, topic, event] = JSON.parse(text)
      if (event === 'phx_join' && topic === 'flags') joined.add(socket)
      const reply = topic === 'secret' ? { status: 'error', response: { reason: 'unauthorized' } } : { status: 'ok', response: {} }
      socket.send(JSON.stringify([joinRef, ref, topic, 'phx_reply', reply]))
    }))
    return { count: () => joined.size, publish: data => joined.forEach(socket => socket.send(JSON.stringify([null, null, 'flags', 'update', data]))) }
  }
}

const server = await kinds[kind]()
http.listen({ port, host: '127.0.0.1', backlog: 4096 })
