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
	duplicated
	encoded // its stream is compressed
	empty   // its stream has carried nothing
	held    // a tap's blackhole has its stream

	// From its events.

	left         // it hung up on a healthy stream, and is in no count
	afterClose   // it is between two streams after an ordinary clean end
	afterReset   // the same, after an ordinary reset
	timesOut     // it has hung up on a silent stream, and so has a read timeout
	expiredLoop  // it keeps sending an expired cursor
	refusedLoop  // it keeps retrying a denial
	pollsFailing // its polls keep failing
	flapping     // its streams keep ending at once
	redialing    // and it has not slowed down

	routine    = afterClose | afterReset
	loops      = expiredLoop | refusedLoop | pollsFailing | flapping | redialing
	fromEvents = left | routine | timesOut | loops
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
	case key.has(pending):
		conduct &^= left
	}
	key.flags = key.flags&^fromEvents | conduct
	return key
}
