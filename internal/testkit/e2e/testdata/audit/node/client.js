// One client of the library that the argument names, with its default settings: node client.js eventsource
import { createRequire } from "node:module";

const url = process.env.STORMWATCH_URL;
const ignore = () => {};
const webSocket = async () => (await import("ws")).default;

const clients = {
  async eventsource() {
    const { EventSource } = await import("eventsource");
    new EventSource(url);
  },
  async "fetch-event-source"() {
    globalThis.window = globalThis;
    globalThis.document = { removeEventListener: ignore };
    const { fetchEventSource } = await import("@microsoft/fetch-event-source");
    await fetchEventSource(url, { openWhenHidden: true });
  },
  // The settings are those that LaunchDarkly's Node SDK gives it.
  async launchdarkly() {
    const { EventSource } = (await import("launchdarkly-eventsource")).default;
    new EventSource(url, {
      initialRetryDelayMillis: 1000, maxBackoffMillis: 30_000, jitterRatio: 0.5, retryResetIntervalMillis: 60_000, readTimeoutMillis: 300_000,
      errorFilter: ({ status }) => !status || status >= 500 || [400, 408, 429].includes(status),
    }).onerror = ignore;
  },
  async "reconnecting-websocket"() {
    const ReconnectingWebSocket = (await import("reconnecting-websocket")).default;
    new ReconnectingWebSocket(url, [], { WebSocket: await asInABrowser() });
  },
  async partysocket() {
    const { WebSocket } = await import("partysocket");
    new WebSocket(url, [], { WebSocket: await asInABrowser() });
  },
  async phoenix() {
    const { Socket } = await import("phoenix");
    new Socket(url, { transport: await asInABrowser(), decode: ignore }).connect();
  },
  async "socket.io"() {
    const { io } = await import("socket.io-client");
    io(new URL(url).origin);
  },
  async "mqtt.js"() {
    const { connect } = await import("mqtt");
    connect(url).on("error", ignore).subscribe("flags");
  },
  async "graphql-ws"() {
    const { createClient } = await import("graphql-ws");
    createClient({ url, webSocketImpl: await webSocket() })
      .subscribe({ query: "subscription { flags { version } }" }, { next: ignore, error: ignore, complete: ignore });
  },
};

// Releases with a known bug, and those that fixed it.
for (const version of ["1.0.0", "1.0.1", "1.1.0"]) {
  clients[`eventsource-${version}`] = async () => {
    const EventSource = (await import(`eventsource-${version}`)).default;
    new EventSource(url).onerror = ignore;
  };
}
const mqttSettings = {
  "5.0.0": { clean: false, clientId: `audit-${process.pid}` },
  "5.0.1": { clean: false, clientId: `audit-${process.pid}` },
  "5.5.5": { keepalive: Number(process.argv[3]) },
  "5.6.0": { keepalive: Number(process.argv[3]) },
};
for (const [version, settings] of Object.entries(mqttSettings)) {
  clients[`mqtt-${version}`] = async () => {
    const { connect } = createRequire(import.meta.url)(`mqtt-${version}`);
    const client = connect(url, settings).on("error", ignore).once("connect", () => client.subscribe("flags"));
  };
}

// It pings as it has promised, and never looks for an answer.
clients["mqtt-without-timeout"] = async () => {
  const { connect } = await import("mqtt");
  const client = connect(url, { keepalive: 2 }).on("error", ignore).subscribe("flags");
  client.onKeepaliveTimeout = ignore;
};

// These subscribe when they first connect, or whenever the server has not kept their rooms.
for (const when of ["once", "on"]) {
  clients[`socket.io-subscribes-${when}`] = async () => {
    const { io } = await import("socket.io-client");
    const socket = io(new URL(url).origin)[when]("connect", () => socket.recovered || socket.emit("subscribe", "flags"));
  };
}

// In Node an error with no listener ends the process, and these libraries drop theirs before they close a socket.
async function asInABrowser() {
  return class extends (await webSocket()) {
    constructor(...args) {
      super(...args);
      this.on("error", ignore);
    }
  };
}

await clients[process.argv[2]]();
