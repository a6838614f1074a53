package streams

import (
	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/timeline"
)

// overlap keeps streams that move from being counted twice: on the instance that was read before they left it,
// and on the one that was read after they arrived.
type overlap struct {
	// gained is the running sum of what instances have gained, and marks what it was at each tick since the oldest reading.
	gained int64
	marks  []mark
}

type mark struct {
	at     timeline.Instant
	gained int64
}

// twice is how many of the open streams may be counted twice. They are those that were gained since the oldest
// reading, as far as the sum exceeds the clients that there can be.
func (o *overlap) twice(g *gauges, e *estimator.Estimator, now timeline.Instant) int64 {
	if n := len(o.marks); n == 0 || o.marks[n-1].gained != o.gained {
		o.marks = append(o.marks, mark{now, o.gained})
	}
	for len(o.marks) > 1 && o.marks[1].at <= g.oldest.Add(timeline.Second) {
		o.marks = o.marks[1:]
	}
	clients, chance := e.Most()
	if extra := float64(g.active) - clients; clients > 0 && extra > max(chance, 2*estimator.Notable(clients)) && g.newest.Since(g.oldest) > timeline.Second {
		return min(int64(extra), o.gained-o.marks[0].gained)
	}
	return 0
}
