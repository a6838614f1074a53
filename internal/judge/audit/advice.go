package audit

// advice explains a failed check: what it does to many such clients, and how to fix it.
type advice struct{ atScale, change string }

var (
	neverReturns = advice{
		"A client that loses its stream gets no more updates until it is restarted. The server looks calm.",
		"Reconnect after any lost stream, with a backoff."}
	staysUnsubscribed = advice{
		"After a server restarts, clients are connected and get no messages. The number of connections looks normal.",
		"Subscribe in the handler that runs on every connect. Skip that only if the server says that it has kept the session."}
	subscribesTwice = advice{
		"Each reconnect adds subscriptions, so the server sends every message several times.",
		"Resubscribe in one place only. If the library does it, do not also do it in the connect handler."}
	losesStreams = advice{
		"Clients drop and reconnect all day when nothing is wrong. Each drop can lose messages, and adds to the load.",
		"Send pings on time even while messages arrive, answer the server's pings, and keep the read timeout above the heartbeat interval."}
	lockstep = advice{
		"Clients that are dropped together come back in the same instant, and again after each refusal.",
		"Wait a random time from 0 to the current backoff (full jitter). For an EventSource, have the server send a random retry: field."}
	narrowJitter = advice{
		"Clients come back within a short time of each other, so the peak of arrivals is higher than it need be.",
		"Wait a random time from 0 to the current backoff (full jitter)."}
	noBackoff = advice{
		"Clients retry at the full rate for as long as an outage lasts, which can keep the server from starting again.",
		"Multiply the delay by 1.5 to 2 after each failure, up to a ceiling of about 30 s."}
	backoffLost = advice{
		"The backoff works in a short test and not in a real outage, where clients then retry far faster than designed.",
		"Use one backoff for every kind of failure. Reset it once for each healthy stream, and limit the exponent so that it cannot overflow."}
	jitterLost = advice{
		"In a long outage all clients wait equally long, so a wave of them repeats and never spreads out.",
		"Apply the ceiling first, and the jitter after it."}
	ceilingLost = advice{
		"After a long outage, clients stay away for far longer than designed.",
		"When the backoff is reset, keep its ceiling."}
	givesUp = advice{
		"After an outage that outlasts their attempts, clients never come back. The load falls, which looks like recovery.",
		"Keep retrying for ever, with the delay at its ceiling."}
	resetsOnConnect = advice{
		"An overloaded server accepts clients and then drops them. They all come back after the shortest delay, again and again.",
		"Reset the backoff only after a stream has lasted some seconds."}
	ratchet = advice{
		"Each drop raises the delay for good, so the clients that have run longest are the slowest to come back.",
		"Reset the backoff once a stream has been open for 5 to 60 s, whatever it carries."}
	stopsOnClose = advice{
		"Servers and proxies close streams in this way during a deploy, and those clients never come back.",
		"Reconnect after every close that the client did not ask for, whatever its code."}
	stopsOnShed = advice{
		"After one refusal, or one error of a proxy during a restart, a client never comes back. Refusals then fall, which looks like recovery.",
		"Retry 429, 502, 503 and 504. For an EventSource, open a new one when it closes, or have the server refuse with 200 and retry:."}
	stopsOnBusy = advice{
		"A server that is starting or overloaded refuses clients in this way, and those clients never come back.",
		"Retry when the server says that it is busy or unavailable. In MQTT.js, set reconnectOnConnackError."}
	stopsOnRefusedPort = advice{
		"After a restart that closes the port for a few seconds, clients never come back.",
		"Retry a refused connection like any other failure."}
	ignoresRetryAfter = advice{
		"The server cannot spread out or slow down the clients that it refuses.",
		"Wait at least as long as Retry-After says, in seconds or as a date. A browser's WebSocket cannot read it: use --waive retry-after."}
	noResume = advice{
		"Each reconnect needs a full snapshot or misses events, so a storm of connections is also a storm of reads.",
		"Keep the last cursor and send it: as Last-Event-ID, in the query, or in the protocol's own way."}
	stuckOnCursor = advice{
		"After an outage that is longer than the server's history, no client gets a stream again.",
		"On 410, forget the cursor and ask again, after a random wait."}
	staysOnDeadLink = advice{
		"When a network path or a server dies without closing its connections, clients seem connected and get nothing.",
		"Keep heartbeats on, and reconnect when two in a row are missing or get no answer."}
	duplicates = advice{
		"Each drop adds streams, so the server comes back to more load than it lost.",
		"Close the old stream before opening another, and keep one reconnect timer."}
)
