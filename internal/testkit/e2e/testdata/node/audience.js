// Usage: node audience.js ADDRESS WEBSOCKETS EVENTSOURCES. Holds unmodified clients, and prints their own counts.
import { EventSource } from "eventsource";
import ReconnectingWebSocket from "reconnecting-websocket";
import WebSocket from "ws";

const [address, webSockets, eventSources] = process.argv.slice(2);
const many = (count, open) => Array.from({ length: Number(count) }, open);
const options = { WebSocket, minReconnectionDelay: 200, maxReconnectionDelay: 1000, connectionTimeout: 60_000 };
const sockets = many(webSockets, () => new ReconnectingWebSocket(`ws://${address}/ws`, [], options));
const sources = many(eventSources, () => new EventSource(`http://${address}/events`));

setInterval(() => {
  const connected = [...sockets, ...sources].filter((client) => client.readyState === client.OPEN).length;
  console.log(`${connected} connected, ${sources.filter((source) => source.readyState === source.CLOSED).length} gave up`);
}, 100);
