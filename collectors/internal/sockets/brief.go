package sockets

import (
	"math"
	"time"
)

const (
	// longestBrief is a little more than the longest usual keep-alive timeout, nginx's 75 seconds.
	longestBrief = 90 * time.Second
	// briefMemory is the seconds over which brief connections are averaged.
	briefMemory = 300
)

// briefTime works out how many of the open connections will not last. By Little's law, that is the sum of the lives
// of those that ended early, divided by the time watched.
type briefTime struct {
	// lived and watched are in seconds, and fade alike.
	lived, watched float64
	at             time.Time
}

// add takes the life of a connection that has ended.
func (b *briefTime) add(life time.Duration) {
	if life <= longestBrief {
		b.lived += life.Seconds()
	}
}

// mean moves on to a time, and returns the mean number of brief connections.
func (b *briefTime) mean(at time.Time) int64 {
	if elapsed := at.Sub(b.at).Seconds(); !b.at.IsZero() {
		kept := math.Exp(-elapsed / briefMemory)
		b.lived, b.watched = b.lived*kept, (b.watched+elapsed)*kept
	}
	b.at = at
	return int64(b.lived / max(b.watched, longestBrief.Seconds()))
}
