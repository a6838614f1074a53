package monitor

import (
	"sync"
	"time"
)

// A wall clock this far ahead of ours means that the machine slept.
const sleepThreshold = 5 * time.Second

// clock tells the time of a run. It follows the monotonic clock, so a wall clock that is set back changes
// no rate. The monotonic clock stops during sleep, though, and that time has to be skipped, or hours
// of a server's counting would read as one second's storm.
type clock struct {
	// read returns the wall time and the monotonic time since some fixed point.
	read func() (time.Time, time.Duration)

	mu     sync.Mutex
	origin time.Time
}

func systemClock() *clock {
	began := time.Now()
	return &clock{read: func() (time.Time, time.Duration) {
		now := time.Now()
		return now.Round(0), now.Sub(began)
	}}
}

// now is in whole milliseconds of UTC, which a recording keeps exactly.
func (c *clock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	wall, elapsed := c.read()
	if c.origin.IsZero() || wall.Sub(c.origin.Add(elapsed)) > sleepThreshold {
		c.origin = wall.Add(-elapsed)
	}
	return c.origin.Add(elapsed).UTC().Truncate(time.Millisecond)
}
