// Usage: node websocket.js URL. Prints what a WebSocket gets, and reconnects after each close.
import WebSocket from "ws";

function connect() {
  const socket = new WebSocket(process.argv[2]);
  socket.on("message", (text) => {
    const { event, id } = JSON.parse(text);
    console.log(event, id);
  });
  socket.once("ping", () => console.log("ping"));
  socket.on("error", () => {}); // a close follows
  socket.on("close", (code) => {
    console.log("close", code);
    setTimeout(connect, 50);
  });
}
connect();
