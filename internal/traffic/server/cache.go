package server

import (
	"sync"
	"sync/atomic"
	"time"
)

// cache stands between an instance and the origin. A publish empties it, so it is never stale.
type cache struct {
	origin *Origin
	ttl    time.Duration
	reads  atomic.Int64

	// mu is held during a read, which coalesces everyone who asks meanwhile into that one read.
	mu     sync.Mutex
	state  *state
	readAt time.Time
}

func (c *cache) get() *state {
	asked := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state == nil || c.state.version != c.origin.latest().version || asked.Sub(c.readAt) > c.ttl {
		c.state = c.bypass()
		c.readAt = time.Now()
	}
	return c.state
}

func (c *cache) bypass() *state {
	c.reads.Add(1)
	return c.origin.read()
}
