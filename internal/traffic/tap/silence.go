package tap

import (
	"sync/atomic"
	"time"

	"stormwatch/model/observe"
)

// Bytes that come closer together than this are one burst, and no sign of a heartbeat.
const minHeartbeat = 100 * time.Millisecond

// pauses follows the times between a stream's bytes.
type pauses struct {
	lastByte time.Time
	longest  time.Duration
	// interval is the longest pause, once another has come close to it; else 0. The roster reads it.
	interval atomic.Int64
}

func (p *pauses) note(now time.Time) {
	switch pause := now.Sub(p.lastByte); {
	case pause > 2*p.longest:
		p.interval.Store(0)
	case 2*pause >= p.longest && pause >= minHeartbeat:
		p.interval.Store(int64(max(pause, p.longest)))
	}
	p.longest, p.lastByte = max(p.longest, now.Sub(p.lastByte)), now
}

// heard records that a stream has carried content.
func (r *roster) heard(c *client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.emptySince = time.Time{}
	r.update(c)
}

// reviewHolds reports the clients whose streams a blackhole has taken or let go.
func (r *roster) reviewHolds(now time.Time, blackhole bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !blackhole && !r.holding {
		return
	}
	r.holding = blackhole
	for _, c := range r.clients {
		if held := c.latest != nil && c.latest.stream.Held(); held == c.heldSince.IsZero() {
			c.heldSince, c.report.Heartbeat = time.Time{}, 0
			if held {
				c.heldSince, c.report.Heartbeat = now, observe.ToMillis(time.Duration(c.latest.interval.Load()))
			}
			r.update(c)
		}
	}
}
