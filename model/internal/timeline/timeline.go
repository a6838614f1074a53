// Package timeline is what every part of the fold shares: the time, the event log and the faults in force.
package timeline

import (
	"time"

	"stormwatch/model/observe"
)

// Instant is a time in Unix milliseconds: small enough to keep per client, and exact in a recording.
type Instant int64

// InstantOf truncates t.
func InstantOf(t time.Time) Instant { return Instant(t.UnixMilli()) }

// Time converts i.
func (i Instant) Time() time.Time { return time.UnixMilli(int64(i)).UTC() }

// Add returns the instant that is m later.
func (i Instant) Add(m observe.Millis) Instant { return i + Instant(m) }

// Since returns the span from past to i.
func (i Instant) Since(past Instant) observe.Millis { return observe.Millis(i - past) }

// Spans of time.
const (
	Second observe.Millis = 1000
	Minute                = 60 * Second
	// ClockSlack is how early an event may seem, as a probe's clock is known only to within a round trip.
	ClockSlack = Second / 4
)

// Run is the timeline of one run.
type Run struct {
	// Start is the time of the first observation, Now that of the latest tick, and Latest the newest of all.
	Start, Now, Latest Instant
	Faults             Faults
	Log
}
