// Package audit learns how one client behaves in a storm. A [Script] puts copies of it through
// situations, and [Infer] turns what they did into a profile and checks. Neither touches a socket or
// reads a clock, so both run as well on virtual time. docs/audit-checks.md has the method.
package audit

import (
	"time"

	"stormwatch/internal/protocol"
)

// Subject is one copy of the client, and the server that it talks to. Times count from the audit's start.
type Subject interface {
	Now() time.Duration
	// Traits is known once any copy has had a stream.
	Traits() Traits
	// Start begins a new process, whose first attempt Await then returns. A client that cannot be
	// restarted carries on, and is not fresh.
	Start() (fresh bool, err error)
	// Await waits for the next attempt, and leaves it unanswered.
	Await(until time.Duration) Arrival
	// Answer deals with the attempt that Await returned. It holds nothing past until.
	Answer(a Answer, until time.Duration) (Reaction, error)
}

// Traits say which situations a client can be put through.
type Traits struct {
	Carrier Carrier
	// CanSayBusy is set if its protocol has a refusal of its own that means "later".
	CanSayBusy bool
}

// Arrival is the end of a wait for an attempt.
type Arrival struct {
	At time.Duration
	// Came is false if the time ran out, or if the process Exited.
	Came, Exited bool
	// WithCursor is set if the request presented a cursor.
	WithCursor bool
}

// AnswerKind is what an attempt gets.
type AnswerKind uint8

// The kinds of answer.
const (
	Stream   AnswerKind = iota // the server's own answer, held and then ended
	HangUp                     // a reset before any answer: the one refusal that every protocol has
	Status                     // an HTTP status
	Page                       // a 200 of HTML
	InBand                     // the protocol's own "busy", inside an open socket
	NoAnswer                   // nothing, until the client gives it up
)

// Ending is how a stream ends.
type Ending uint8

// The endings.
const (
	Reset   Ending = iota
	Close          // as the protocol says to
	Silence        // no more bytes, until the client gives it up
)

// Answer is what is done with one attempt.
type Answer struct {
	Kind AnswerKind

	Status     int
	RetryAfter time.Duration
	AsDate     bool

	// Hold is how long a stream stays healthy, and Hint a retry: field that it opens with.
	Hold, Hint time.Duration
	// Busy asks for an event every second.
	Busy bool
	End  Ending
	// CloseCode is that of a Close.
	CloseCode int
	// Forget has the server seem to have lost the client's session.
	Forget bool
	// Expected is the number of subscriptions that are waited for after the Hold, for up to SubscribeWithin.
	Expected int
	// PortClosed is how long connections are refused from the stream's end.
	PortClosed time.Duration
}

// Carrier is what a stream runs on.
type Carrier uint8

// The carriers.
const (
	SSE Carrier = iota
	WebSocket
	TCP
)

// Reaction is what came of an answer.
type Reaction struct {
	Carrier Carrier
	// Ended is when the attempt or its stream was over, by either side. The next delay counts from it.
	Ended time.Duration
	// Left is set if the client ended it, after Quiet with no byte from the server.
	Left  bool
	Quiet time.Duration
	// Partial is set if the time ran out, or the client left, before the answer was complete.
	Partial bool
	// GaveCursor is set if the stream had a cursor to resume from, and Resumed if the client came with one.
	GaveCursor, Resumed bool
	// WasBusy is set if a Busy stream got its events.
	WasBusy bool
	// Doubled is set if the client opened a second stream, and kept both.
	Doubled bool

	// Lasted is how long a stream was healthy. In that time it carried so many Events, and Mute was the client's longest silence.
	Lasted, Mute time.Duration
	Events       int
	// Lost is set if the stream ended before the audit ended it. The answer is then Partial.
	Lost *Loss

	// These are as in a protocol.Agreement.
	Topics    []string
	Denied    int
	Restored  bool
	Heartbeat protocol.Heartbeat
}

// Loss is an end of a stream that the audit did not cause.
type Loss struct {
	ByClient bool
	// WrongServer is set if the client may have waited for an answer that the reference server does not give.
	WrongServer bool
	// Why and CloseCode are what the server said.
	Why       string
	CloseCode int
	// Quiet and Mute are how long the server and the client had sent nothing by then.
	Quiet, Mute time.Duration
}

// Step is one attempt, what it got, and the wait for the next.
type Step struct {
	Answer
	Reaction
	Next Arrival
}

// delay is how long the client took to come back, or how long it was waited for in vain.
func (s Step) delay() time.Duration { return max(s.Next.At-s.Ended, 0) }

// Trial is one process's way through one situation.
type Trial struct {
	Situation Situation
	Fresh     bool
	Steps     []Step
}

// Situation names what a trial tries, in words for a line of progress.
type Situation string

// The situations.
const (
	FirstDelay    Situation = "a reset"
	ResetsInRow   Situation = "resets in a row"
	CleanClose    Situation = "a clean close"
	Refusals      Situation = "a run of refusals"
	LateRefusals  Situation = "refusals after a long stream"
	StatusRun     Situation = "a run of 503s"
	BusyServer    Situation = "a busy server"
	Subscriptions Situation = "a lost session"
	Steady        Situation = "a stream left alone"
	OneStatus     Situation = "a status"
	HTMLPage      Situation = "a page of HTML"
	ClosedPort    Situation = "a refused port"
	RetryAfter    Situation = "Retry-After"
	RetryField    Situation = "retry:"
	Recovery      Situation = "a healthy stream"
	Cursor        Situation = "a cursor"
	Unanswered    Situation = "no answer"
	Silent        Situation = "a silent stream"
)
