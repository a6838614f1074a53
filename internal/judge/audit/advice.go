package audit

// advice explains a failed check.
type advice struct{ atScale, change string }

var (
	neverReturns = advice{
		"Every client that loses its stream stays stale until it is restarted, and the server looks calm.",
		"Reconnect after any lost stream, with a backoff."}
	lockstep = advice{
		"Clients that are dropped together come back in the same instant, and again after each refusal.",
		"Draw each delay evenly from 0 to its window (full jitter). For an EventSource, send each stream a random retry:."}
	narrowJitter = advice{
		"Nobody returns in the first part of the window, so the rest of it takes a higher peak.",
		"Draw each delay evenly from 0 to its window (full jitter)."}
	noBackoff = advice{
		"An outage gets the full rate of retries for as long as it lasts, and so does the server that is trying to come back.",
		"Multiply the delay by 1.5 to 2 after each failure, up to a ceiling of about 30 s."}
	jitterLost = advice{
		"In a long outage all clients wait equally long, so any wave among them repeats and never spreads.",
		"Apply the ceiling to the window, and the jitter after it."}
	givesUp = advice{
		"An outage that outlasts the attempts strands every client. The load falls, and it looks like recovery.",
		"Retry for ever, at the ceiling."}
	resetsOnConnect = advice{
		"A server that accepts and then drops, as an overloaded one does, gets every client back at the shortest delay.",
		"Reset the backoff only after a stream has lasted some seconds."}
	ratchet = advice{
		"Each drop raises the delay for good, so clients that have run for long are the slowest to return.",
		"Reset the backoff once a stream has been open for 5 to 60 s, whatever it carries."}
	stopsOnClose = advice{
		"A graceful deploy ends streams cleanly, and so strands every client.",
		"Treat a clean end as a lost stream."}
	stopsOnShed = advice{
		"One shed, or one error of a proxy during a restart, strands the client. The shed rate then falls, and it looks like recovery.",
		"Retry 429, 502, 503 and 504. For an EventSource, open a new one when it closes, or shed with 200 and retry:."}
	stopsOnRefusedPort = advice{
		"A restart that closes the port for a few seconds strands every client.",
		"Retry a refused connection like any other failure."}
	ignoresRetryAfter = advice{
		"The server cannot spread out or slow the clients that it sheds.",
		"Wait at least as long as Retry-After says, in seconds or as a date."}
	noResume = advice{
		"Each reconnect needs a full snapshot or misses events, so a storm of connections is also one of reads.",
		"Keep the last cursor and present it: as Last-Event-ID, in the query, or in the protocol's own way."}
	stuckOnCursor = advice{
		"After an outage that outlasts the server's history, no client gets a stream again.",
		"On 410, forget the cursor and ask again, after a random wait."}
	duplicates = advice{
		"Each drop adds streams, so the server comes back to more load than it lost.",
		"Close the old stream before opening another, and keep one reconnect timer."}
)
