// Usage: node pod.js PORT. Serves SSE on /events and WebSockets on /ws, with metrics. SIGTERM drains it in a second.
import { createServer } from "node:http";
import { WebSocketServer } from "ws";

const started = Date.now() / 1000;
const streams = new Set();
const accepted = { sse: 0, ws: 0 };
let draining = false;

function hold(transport, connection, end) {
  const stream = { transport, end };
  streams.add(stream);
  accepted[transport]++;
  connection.on("close", () => streams.delete(stream));
}

function metrics() {
  const lines = Object.entries(accepted).flatMap(([transport, total]) => [
    `push_open_streams{transport="${transport}"} ${[...streams].filter((s) => s.transport === transport).length}`,
    `push_requests_total{transport="${transport}",code="200"} ${total}`,
    `push_requests_total{transport="${transport}",code="503"} 0`,
  ]);
  return [...lines, `process_start_time_seconds ${started}`, ""].join("\n");
}

const server = createServer((request, response) => {
  if (request.url === "/metrics") return response.setHeader("Content-Type", "text/plain; version=0.0.4").end(metrics());
  if (draining) return request.socket.destroy(); // nginx then tries the next pod
  response.writeHead(200, { "Content-Type": "text/event-stream" }).write("retry: 200\n\n");
  hold("sse", response, () => response.end());
});
const sockets = new WebSocketServer({ noServer: true });
server.on("upgrade", (request, socket, head) => {
  if (draining) return socket.destroy();
  sockets.handleUpgrade(request, socket, head, (ws) => hold("ws", ws.on("error", () => {}), () => ws.close(1001)));
});
server.listen(Number(process.argv[2]), "127.0.0.1", () => console.log("listening"));

process.on("SIGTERM", () => {
  draining = true;
  [...streams].forEach((stream, i, all) => setTimeout(stream.end, (1000 * i) / all.length));
  setTimeout(process.exit, 1200);
});
