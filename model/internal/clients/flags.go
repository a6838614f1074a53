package clients

import "stormwatch/model/observe"

// flags are the part of a group's key that says how its clients are doing.
type flags uint32

// From a client's latest report.
const (
	noReport  flags = 1 << iota // it has no usable one
	byEventID                   // its version is an event id, which is compared only while it is shared
	notSSE
	pending
	subscribing // its pending attempt has an open socket
	duplicated
	encoded // its stream is compressed
	empty   // its stream has carried nothing
	held    // a tap's blackhole has its stream

	// From its events.

	left          // it hung up on a healthy stream, and is in no count
	afterClose    // it is between two streams after an ordinary clean end
	afterReset    // the same, after an ordinary reset
	timesOut      // it has hung up on a silent stream, and so has a read timeout
	expiredLoop   // it keeps sending an expired cursor
	refusedLoop   // it keeps retrying a denial
	pollsFailing  // its polls keep failing
	flapping      // its streams keep ending at once
	redialing     // and it has not slowed down
	failing       // its attempts keep failing while others are served
	noTimeout     // it has waited for an answer for longer than any usual connect timeout
	takenOver     // its streams keep being closed in favour of newer ones with its id
	cycling       // it keeps hanging up at regular times, and returning
	losesSessions // the server keeps refusing the sessions that it has just opened

	routine = afterClose | afterReset
	loops   = expiredLoop | refusedLoop | pollsFailing | flapping | redialing | failing
	// These hold through a stream, until they expire.
	recurrent  = takenOver | cycling | losesSessions
	fromEvents = left | routine | timesOut | noTimeout | loops | recurrent
)

func (f flags) has(oneOf flags) bool { return f&oneOf != 0 }

func (f flags) when(holds bool) flags {
	if holds {
		return f
	}
	return 0
}

func flagsOf(report *observe.ClientReport) flags {
	silent := report.SilentSince != 0 && report.Transport == observe.Streaming
	return notSSE.when(report.Protocol != "" && report.Protocol != observe.ProtocolSSE) |
		pending.when(report.PendingSince != 0 && report.Transport != observe.Streaming) |
		subscribing.when(report.Subscribing && report.PendingSince != 0 && report.Transport != observe.Streaming) |
		duplicated.when(report.Streams > 1) |
		encoded.when(report.Encoding != "" && report.Transport == observe.Streaming) |
		empty.when(silent && !report.Held) | held.when(silent && report.Held)
}

// withConduct returns the key with the flags that the client's events have earned.
func (c *client) withConduct(key groupKey) groupKey {
	conduct := c.conduct
	switch {
	case key.transport == observe.Streaming:
		conduct &^= left | routine
	case key.has(pending), conduct.has(cycling):
		conduct &^= left
	}
	key.flags = key.flags&^fromEvents | conduct
	return key
}
