// Usage: node libraries.js LIBRARY URL... Runs one client of a library for each URL, with the library's own way of
// reconnecting. Where the application must subscribe again, it does so each time that the client connects.
import ws from 'ws'

const ignore = () => {}
// One client's error must not end the others.
process.on('uncaughtException', ignore).on('unhandledRejection', ignore)
const socketOf = url => url.replace('http', 'ws')

// As in a browser, an error needs no listener.
class WebSocket extends ws {
  constructor (...args) {
    super(...args)
    this.on('error', ignore)
  }
}

const mqtt = protocolVersion => async url => {
  const { default: { connect } } = await import('mqtt')
  const client = connect(socketOf(url), { protocolVersion, resubscribe: false })
  client.on('connect', () => client.subscribe('flags', ignore)).on('error', ignore)
}

const libraries = {
  async eventsource (url) {
    const { EventSource } = await import('eventsource')
    new EventSource(url)
  },
  async 'fetch-event-source' (url) {
    Object.assign(globalThis, { window: globalThis, document: { removeEventListener: ignore } })
    const { fetchEventSource } = await import('@microsoft/fetch-event-source')
    fetchEventSource(url, { openWhenHidden: true })
  },
  // The settings are those that LaunchDarkly's Node SDK gives it.
  async launchdarkly (url) {
    const { EventSource } = (await import('launchdarkly-eventsource')).default
    new EventSource(url, {
      initialRetryDelayMillis: 1000, maxBackoffMillis: 30_000, jitterRatio: 0.5, retryResetIntervalMillis: 60_000,
      errorFilter: ({ status }) => !status || status >= 500 || [400, 408, 429].includes(status)
    }).onerror = ignore
  },
  async 'reconnecting-websocket' (url) {
    const ReconnectingWebSocket = (await import('reconnecting-websocket')).default
    new ReconnectingWebSocket(socketOf(url), [], { WebSocket, connectionTimeout: 60_000 })
  },
  async partysocket (url) {
    const party = await import('partysocket')
    new party.WebSocket(socketOf(url), [], { WebSocket, connectionTimeout: 60_000 })
  },
  async 'graphql-ws' (url) {
    const { createClient } = await import('graphql-ws')
    createClient({ url: socketOf(url), webSocketImpl: WebSocket }).subscribe({ query: 'flags' }, { next: ignore, error: ignore, complete: ignore })
  },
  async phoenix (url) {
    const { Socket } = await import('phoenix')
    const socket = new Socket(socketOf(url), { transport: WebSocket, timeout: 60_000 })
    socket.connect()
    socket.channel('flags').join()
  },
  async 'socket.io' (url) {
    const { io } = await import('socket.io-client')
    const socket = io(new URL(url).origin, { path: new URL(url).pathname, transports: ['websocket'] })
    socket.on('connect', () => socket.emit('subscribe', 'flags', ignore))
  },
  mqtt: mqtt(4),
  mqtt5: mqtt(5),
  async centrifuge (url) {
    const { Centrifuge } = await import('centrifuge')
    const client = new Centrifuge(socketOf(url), { websocket: WebSocket, timeout: 60_000 })
    client.on('error', ignore).newSubscription('flags').on('error', ignore).subscribe()
    client.connect()
  },
  async signalr (url) {
    const { HubConnectionBuilder, LogLevel } = await import('@microsoft/signalr')
    const hub = new HubConnectionBuilder().withUrl(url).withAutomaticReconnect().configureLogging(LogLevel.None).build()
    const subscribe = () => hub.invoke('Subscribe', 'flags')
    hub.onreconnected(subscribe)
    hub.start().then(subscribe)
  }
}

const [library, ...urls] = process.argv.slice(2)
for (const url of urls) await libraries[library](url)
setInterval(ignore, 1000)
