package view

import (
	"time"

	"stormwatch/model/observe"
)

// LongestConnectTimeout is past the 30 s that the more patient libraries wait for an answer.
const LongestConnectTimeout observe.Millis = 35_000

// CohortEvidence is how one cohort has behaved.
type CohortEvidence struct {
	Cohort
	// Waves are the latest times that the cohort lost streams, oldest first.
	Waves []*Wave
	// Stale counts clients that have been connected and not converged for longer than delivery can
	// take, and StaleFor the longest such time.
	Stale    int
	StaleFor observe.Millis
	// StaleEmpty counts those among them whose stream has carried nothing, and is compressed or their first.
	StaleEmpty int
	// Forgotten is set once older waves have been dropped.
	Forgotten bool
	// Endings samples the latest streams that ended with no action behind it, oldest first.
	Endings []Ending
	// NotSSE counts the clients that use WebSocket or another protocol.
	NotSSE int

	// GaveUp is the clients that are gone, and Unheard those at a tap that may yet be. Detail is what happened last.
	GaveUp, Unheard Symptom
	// GaveUpAtClose is set if the last thing that those who are gone saw was a clean close.
	GaveUpAtClose bool
	Pending       Symptom
	// Unsubscribed is the pending clients that have long had an open socket.
	Unsubscribed Symptom
	// NoTimeout is the clients that have waited LongestConnectTimeout for an answer, and never stopped waiting.
	NoTimeout Symptom
	// Undecoded is the streams, of the Encoded ones, that have carried nothing. Detail is the coding.
	Undecoded Symptom
	Encoded   int
	// Empty is the uncompressed event streams that have carried nothing.
	Empty Symptom
	// Held is the streams that a tap's blackhole has now. Unnoticed stays when it lifts.
	Held      Symptom
	Unnoticed Unnoticed

	// ExpiredLoop counts the clients that keep sending an expired cursor.
	ExpiredLoop int
	// RefusedLoop and PollsFailing have the latest answer as their Detail.
	RefusedLoop, PollsFailing Symptom
	// Flapping is the clients whose streams keep ending at once, with such a lifetime, and Redialing those
	// among them that have not slowed down, with their wait.
	Flapping, Redialing Symptom
	// Failing is the clients whose attempts keep failing while others are served, with the latest answer.
	Failing Symptom
	// LostSessions is the clients whose long-polling sessions keep being refused just after they open.
	LostSessions Symptom
	// TakenOver is the ids whose streams keep being closed when another opens, with a lifetime and one such id.
	TakenOver Symptom
	// Cycling is the clients that hang up and return at a regular interval. CycleEnd is Left, Silent if the stream
	// had carried nothing since it opened, or Ended from a log that does not say which side ended it.
	Cycling  Symptom
	CycleEnd observe.Outcome
	// AcceptClose is set if that fault was behind the latest stream that ended at once.
	AcceptClose bool
	// Duplicated is the clients that hold several streams, DuplicateStreams in all.
	Duplicated       Symptom
	DuplicateStreams int
}

// Buffered reports whether most compressed streams have carried nothing, which a few quiet feeds do not explain.
func (c *CohortEvidence) Buffered() bool {
	return c.Undecoded.Clients > 0 && 2*c.Undecoded.Clients >= c.Encoded
}

// Flaps reports whether more clients are flapping than chance makes among short-lived streams.
func (c *CohortEvidence) Flaps() bool {
	return c.Flapping.Clients >= max(min(2, c.Total+c.Logged), c.Total/20, 1)
}

// Symptom counts the clients that show something, and has its longest span.
type Symptom struct {
	Clients int
	For     observe.Millis
	Detail  string
	// Status is the HTTP status that Detail speaks of, if any.
	Status int
}

// Unnoticed is the clients that never hung up in the latest blackhole. Heartbeat is the pause between bytes
// that they were used to, or 0.
type Unnoticed struct {
	Symptom
	Heartbeat observe.Millis
}

// Ending is the end of one stream. Idle is the time since its last byte, or 0 if that is not known.
type Ending struct {
	At             time.Time
	Lifetime, Idle observe.Millis
}

// Wave is a run of stream losses in one cohort, and what its clients did next. A client can lose
// several streams in one wave. It is in a count of clients once, and in a count of losses each time.
type Wave struct {
	// Number counts the cohort's waves from 1.
	Number int
	// Planned is set when delays are those that a fleet meant, free of queueing.
	Planned bool
	// Unseen is set when the port was closed, so that a tap missed the first attempts.
	Unseen bool
	// Partial is set when an accepted attempt shows only once its stream has ended, as in a live log, and
	// Resolution when times are no finer than that.
	Partial    bool
	Resolution observe.Millis
	// Switches counts the changes of profile before it. Waves that differ in it ran on different policies.
	Switches int
	// LastLoss and LastSign are the times of the latest loss, and of the latest event of any kind.
	FirstLoss, LastLoss, LastSign time.Time

	// Lost counts the losses, and Away the clients that have had no stream since.
	Lost, Away int
	// FirstDelay runs from a loss to the next attempt. Hinted counts those that the server's retry: set.
	FirstDelay Spread
	Hinted     int
	// Returned counts the clients that made those attempts.
	Returned int
	// ShortestDelay holds, for each real client that lost a stream before, the least of its latest three first
	// delays. SameDelay counts those whose delay was the same as the last time.
	ShortestDelay Spread
	SameDelay     int
	// InTurn counts the clients that came back after one that lost its stream before them, as in a queue: half do
	// by chance. LastReturned is the latest one's number among the losses.
	InTurn, LastReturned int
	// LongestGap is the longest wait between a client's attempts, and MostRefusals the longest run of refusals.
	LongestGap   observe.Millis
	MostRefusals int
	// LastStatus is that of the latest refusal, and Closed counts the streams that ended cleanly.
	LastStatus int
	Closed     int

	// Refused counts clients that were refused three times and chose their own waits. NoGrowth counts
	// those among them whose third wait was at most 1.25 times their first. ThirdGap lacks those still waiting.
	Refused, NoGrowth  int
	FirstGap, ThirdGap Spread

	// Collapsed counts the clients whose waits grew and then stayed far shorter. CollapsedFrom has their longest
	// waits, and CollapsedTo their later ones.
	Collapsed                  int
	CollapsedFrom, CollapsedTo Spread

	// RetryAfter holds every value given. Told counts the clients given one, Early those that came back
	// before 0.9 of it, and Punctual the attempts made just as it ran out.
	RetryAfter            Spread
	Told, Early, Punctual int
	EarlyGap              Spread

	// Lifetime is that of every lost stream. The next three leave out streams that an action cut:
	// Unprompted holds their lifetimes, Recurring counts those whose client had lost one before, and
	// Repeated those among them that lasted as long as that one.
	Lifetime            Spread
	Unprompted          Spread
	Recurring, Repeated int

	// EndedAfter holds how long after the first loss each of those ended.
	EndedAfter Spread

	// Resumable counts the clients that held a cursor and retried, and Cursorless and Rewound those
	// that sent none, or an older one.
	Resumable, Cursorless, Rewound int
	// Looping counts clients that are sending an expired cursor for the third time or more.
	Looping int

	// Late is how long after its plan each attempt was made, and Local counts those never made for want of files or ports.
	Late  Spread
	Local int
}
