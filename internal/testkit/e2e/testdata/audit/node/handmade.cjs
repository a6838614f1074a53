// A WebSocket client that does everything right, but for the bug that the argument names: node handmade.cjs stops-on-1000
const WebSocket = require("ws");

const bug = process.argv[2];
const [base, ceiling, healthyAfter, timeout] = [500, 4000, 5000, 15_000];
let retries = 0, cursor = "", streams = 0, hasBeenHealthy = false;

function connect() {
  const socket = new WebSocket(process.env.STORMWATCH_URL + (cursor && `?since=${cursor}`), { handshakeTimeout: timeout });
  let healthy, silence, leaving, asked = 0;
  const heard = () => {
    clearTimeout(silence);
    silence = setTimeout(() => socket.terminate(), timeout);
  };
  socket.on("open", () => {
    heard();
    if (streams++ === 0 || bug !== "subscribes-once") socket.send(JSON.stringify({ type: "subscribe", channel: "flags" }));
    healthy = setTimeout(() => { retries = 0; hasBeenHealthy = true; }, healthyAfter);
    if (bug === "hangs-up") leaving = setTimeout(() => socket.close(), 4000);
  });
  socket.on("ping", heard).on("message", message => {
    heard();
    cursor = JSON.parse(message).id ?? cursor;
  });
  socket.on("unexpected-response", (_, { statusCode, headers }) => {
    const after = headers["retry-after"] ?? 0;
    asked = isNaN(after) ? Date.parse(after) - Date.now() : after * 1000;
    if (statusCode === 410) cursor = "";
    socket.terminate();
  });
  socket.on("error", () => {}).on("close", code => {
    [healthy, silence, leaving].forEach(clearTimeout);
    if (bug === "stops-on-1000" && code === 1000) return;
    const delay = bug === "fast-after-5s" && hasBeenHealthy ? 20 : Math.random() * Math.min(base * 2 ** retries++, ceiling);
    setTimeout(connect, asked + delay);
  });
}

connect();
