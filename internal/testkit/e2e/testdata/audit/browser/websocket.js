// A WebSocket that reconnects with full jitter. Like any in a browser, it cannot read Retry-After.
import { delay } from "./backoff.js";

let retries = 0;
(function connect() {
  new WebSocket(STORMWATCH_URL).onclose = () => setTimeout(connect, delay(retries++));
})();
