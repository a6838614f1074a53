// Usage: node eventsource.js STREAM_URL COUNT. Holds unmodified EventSource clients and prints what they get.
import { EventSource } from "eventsource";

const [url, count] = process.argv.slice(2);
for (let i = 0; i < Number(count); i++) {
  const source = new EventSource(`${url}?user=${i}`);
  source.addEventListener("delta", (event) => console.log("delta", event.lastEventId));
  source.onerror = () => source.readyState === source.CLOSED && console.log("gave up");
}
setInterval(() => {}, 60_000); // stay, even when every client has given up
