package observe

// ProbePage is one answer of GET /v1/clients: what a fleet or tap has seen since the caller's cursor.
// Its times are offsets on the probe's own monotonic clock, so host clocks need not agree.
type ProbePage struct {
	Kind ProbeKind `json:"kind"`
	// Epoch changes when the probe restarts. Send it back with Cursor to get only what is new.
	Epoch  string `json:"epoch"`
	Cursor string `json:"cursor"`
	Now    Millis `json:"now_ms"`
	// Full is set when Clients lists every client, and not only those that changed.
	Full bool `json:"full,omitempty"`
	// More is set when the answer was cut at the reader's limit, and the next page carries on from it. The
	// list that a Full page begins then ends with the first page that has no More.
	More bool `json:"more,omitempty"`
	// Lost counts events that were overwritten before the caller came for them.
	Lost int `json:"lost"`

	// Streams are open now. Accepted and Shed count from the probe's start.
	Streams  int64 `json:"streams"`
	Accepted int64 `json:"accepted"`
	Shed     int64 `json:"shed"`
	// Pending attempts await an answer now. From the probe's start, Attempts counts those that reached the
	// server, Abandoned those among them whose client stopped waiting, and Left the streams that their own
	// client hung up. Each is nil from a probe that does not count it.
	Pending   *int64 `json:"pending,omitempty"`
	Attempts  *int64 `json:"attempts,omitempty"`
	Abandoned *int64 `json:"abandoned,omitempty"`
	Left      *int64 `json:"left,omitempty"`
	// Ended counts the streams that ended, Left among them, from a probe that cannot count open ones.
	Ended *int64 `json:"ended,omitempty"`
	ProbeState
	// Faults are those that the probe itself imposes, whoever asked for them: in force, or lifted of late.
	Faults []FaultReport `json:"faults,omitempty"`
	// Notices are those of a log since its last page.
	Notices []Notice `json:"notices,omitempty"`

	Clients []ClientReport `json:"clients"`
	Events  []ClientEvent  `json:"events"`

	// RoundTrip is filled in by the reader: Now was read at most this long before the observation's time.
	RoundTrip Millis `json:"round_trip_ms,omitempty"`
}

// ProbeState is what a probe says about itself.
type ProbeState struct {
	// Ramping is set until every client of a fleet has had the answer to its first attempt.
	Ramping bool `json:"ramping,omitempty"`
	// Ambiguous says why ids do not each name one client. No per-client claim is made while it is set.
	Ambiguous string `json:"ambiguous,omitempty"`
	// Error says why clients cannot reach the probe, such as a port that it could not get back.
	Error string `json:"error,omitempty"`
	// Resolution is the step of a log's timestamps; 0 means a millisecond or finer.
	Resolution Millis `json:"resolution_ms,omitempty"`
	// LateAccepts is set by a log that shows an accepted attempt only when its stream ends. Accepted and
	// Attempts are then totals that give no rate.
	LateAccepts bool `json:"late_accepts,omitempty"`
	// A log has the line of every request that ended after LinesFrom, and a past log none after LinesUntil.
	LinesFrom  Millis `json:"lines_from_ms,omitempty"`
	LinesUntil Millis `json:"lines_until_ms,omitempty"`
	// ZoneUnknown is set when a log's times name no zone, and are given as if they were in UTC.
	ZoneUnknown bool `json:"zone_unknown,omitempty"`
}

// Notice is a proxy's own message in its log, such as that a server is down.
type Notice struct {
	At      Millis `json:"at_ms"`
	Text    string `json:"text"`
	Trouble bool   `json:"trouble,omitempty"`
}

// FaultReport is an action that a probe carried out on its streams.
type FaultReport struct {
	// Number counts the probe's actions from 1.
	Number   int    `json:"number"`
	Action   Action `json:"action"`
	Affected int    `json:"affected"`
	// Until is when it lifts, or did. For a drop that is From.
	From  Millis `json:"from_ms"`
	Until Millis `json:"until_ms"`
}

// ProbeKind tells test clients from real ones seen in passing.
type ProbeKind string

// The kinds of probe.
const (
	ProbeFleet ProbeKind = "fleet" // versions are those that clients applied
	ProbeTap   ProbeKind = "tap"   // versions are those delivered to clients
	// ProbeLog is a proxy's access log. A request is logged when it ends, so Streams and every Transport are
	// unknown, and events come late and out of order.
	ProbeLog ProbeKind = "log"
)

// ClientReport is the present state of one client.
type ClientReport struct {
	ID        string    `json:"id"`
	Cohort    string    `json:"cohort,omitempty"`
	Transport Transport `json:"transport"`
	Version   string    `json:"version,omitempty"`
	Hash      string    `json:"hash,omitempty"`
	// Attempts counts stream attempts since the probe first saw the client.
	Attempts int `json:"attempts,omitempty"`
	// NextRetry is when the next stream attempt is planned; 0 when none is, or the probe cannot know.
	NextRetry Millis `json:"next_retry_ms,omitempty"`
	LastError string `json:"last_error,omitempty"`

	// VersionIs says whether Version can be compared between clients.
	VersionIs VersionKind `json:"version_is,omitempty"`
	// Protocol is that of the latest attempt: [ProtocolSSE], [ProtocolWebSocket], or a name such as "mqtt".
	Protocol string `json:"protocol,omitempty"`
	// PendingSince is when an attempt began that has no answer yet. A probe may leave out its first second.
	PendingSince Millis `json:"pending_since_ms,omitempty"`
	// Subscribing is set if that attempt has an open socket, on which no subscription is confirmed yet.
	Subscribing bool `json:"subscribing,omitempty"`
	// Left is set from when the client hangs up on a healthy stream until it is seen again.
	Left bool `json:"left,omitempty"`
	// Streams is set when a loss has left the client with more than one.
	Streams int `json:"streams,omitempty"`

	// Encoding is the content coding of the open stream, such as "gzip".
	Encoding string `json:"encoding,omitempty"`
	// SilentSince is when the stream opened, until a byte of its content, once decoded, has come. With Held,
	// it is when the probe's blackhole took the stream, and Heartbeat is its longest pause before that.
	SilentSince Millis `json:"silent_since_ms,omitempty"`
	Held        bool   `json:"held,omitempty"`
	Heartbeat   Millis `json:"heartbeat_ms,omitempty"`
}

// VersionKind says what a client's version is. Left empty, a tap's is an event id and a fleet's is shared.
type VersionKind string

// The kinds of version.
const (
	// VersionShared is one that every client should reach, as the user or the protocol says.
	VersionShared VersionKind = "shared"
	// VersionEventID may be a cursor in a feed of the client's own. It is compared only on evidence.
	VersionEventID VersionKind = "event-id"
)

// The protocols that have no layer above them.
const (
	ProtocolSSE       = "sse"
	ProtocolWebSocket = "websocket"
)

// Transport is how a client gets its updates now. It is empty for an application that only reports a version.
type Transport string

// The transports.
const (
	Streaming Transport = "streaming"
	Polling   Transport = "polling"
	Waiting   Transport = "waiting" // between attempts
	Gone      Transport = "gone"    // gave up, or silent for too long
)

// ClientEvent is something that happened to one client. A client's events come in order.
type ClientEvent struct {
	Kind   EventKind `json:"kind"`
	Client string    `json:"client"`
	// At is when an attempt or poll began, or when a stream ended.
	At      Millis  `json:"at_ms"`
	Outcome Outcome `json:"outcome,omitempty"`
	// Cursor is the one that an attempt or poll presented, or the last id that an ended stream's client had got.
	Cursor string `json:"cursor,omitempty"`

	// Planned is when a fleet client meant to make the attempt. It is 0 for a client's very first
	// attempt and at a tap, which cannot know.
	Planned Millis `json:"planned_ms,omitempty"`
	// Took is how long a failed or refused attempt waited for that outcome. The client's backoff begins after it.
	Took Millis `json:"took_ms,omitempty"`
	// Status is the HTTP status of the answer, if there was one.
	Status int `json:"status,omitempty"`
	// Reason is the server's own, for a refusal inside an open socket, whose Status tells nothing.
	Reason string `json:"reason,omitempty"`
	// Abandoned is set on an attempt that failed because its client stopped waiting for the answer.
	Abandoned bool `json:"abandoned,omitempty"`
	// RetryAfter is the wait that the answer's Retry-After header asked for, honoured or not.
	RetryAfter Millis `json:"retry_after_ms,omitempty"`
	// RetryHint is the retry: value in force after a shed or the end of a stream.
	RetryHint Millis `json:"retry_hint_ms,omitempty"`

	// Lifetime is how long an ended stream was open, and Silence its longest time without a byte.
	Lifetime Millis `json:"lifetime_ms,omitempty"`
	Silence  Millis `json:"silence_ms,omitempty"`
	// Idle is the time from its last byte to its end.
	Idle Millis `json:"idle_ms,omitempty"`
}

// ReasonSessionRefused is the Reason of an attempt or an end where a later request of a long-polling session got
// the event's Status.
const ReasonSessionRefused = "a request of the session was refused"

// EventKind is the kind of a [ClientEvent].
type EventKind string

// The kinds of client event.
const (
	EventAttempt EventKind = "attempt" // a request for a stream, reported once its outcome is known
	EventEnd     EventKind = "end"     // exactly one follows each accepted attempt
	EventPoll    EventKind = "poll"
	EventLogin   EventKind = "login"  // a fleet client's request for a token
	EventForget  EventKind = "forget" // the probe no longer tracks the client
)

// Outcome is how an attempt or poll was answered, or how a stream ended.
type Outcome string

// Outcomes of attempts and polls.
const (
	Accepted Outcome = "accepted"
	Shed     Outcome = "shed"     // a status that means "later", or a 200 that carried only retry:
	Expired  Outcome = "expired"  // 410: the cursor is too old
	Rejected Outcome = "rejected" // any other status, a denial inside the socket, or a bad certificate
	Failed   Outcome = "failed"   // no answer: a refused socket, DNS, a timeout
	Local    Outcome = "local"    // the probe itself was out of files or ports; the server saw nothing
)

// Outcomes of streams.
const (
	Reset  Outcome = "reset"
	Closed Outcome = "closed" // a clean end
	Silent Outcome = "silent" // nothing came within the read timeout
	Left   Outcome = "left"   // the client hung up of its own accord
	Ended  Outcome = "ended"  // from a log that does not say which side ended it
)
