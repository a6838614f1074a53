package simulator

import "time"

const (
	// A timer further off than this many milliseconds is looked at once for each turn of the wheel.
	wheelSlots = 1 << 16
	// A slot that grew past this, as in a wave, is left to the collector.
	largestRecycled = 1024
	// visitEnds marks the timer that ends a client's visit, which runs beside its other one.
	visitEnds = 1 << 31
)

// timer wakes a client. at is in milliseconds, and may wrap.
type timer struct{ at, client uint32 }

// timerWheel is a hashed timing wheel. Unlike a heap's, its cost for each timer does not grow with their number.
type timerWheel struct {
	slots [wheelSlots][]timer
	spare [][]timer
}

// add sets a timer for the first millisecond that is after now and not before at, and returns it.
func (q *timerWheel) add(client uint32, at, now time.Duration) uint32 {
	ms := uint32((max(at, now+1) + time.Millisecond - 1) / time.Millisecond)
	q.put(timer{ms, client})
	return ms
}

func (q *timerWheel) put(t timer) {
	slot := &q.slots[t.at%wheelSlots]
	if n := len(q.spare); *slot == nil && n > 0 {
		*slot, q.spare = q.spare[n-1], q.spare[:n-1]
	}
	*slot = append(*slot, t)
}

// take removes the timers that are due, in the order that they were set.
func (q *timerWheel) take(now time.Duration) []timer {
	ms := uint32(now / time.Millisecond)
	all := q.slots[ms%wheelSlots]
	if all == nil {
		return nil
	}
	q.slots[ms%wheelSlots] = nil
	due := all[:0]
	for _, t := range all {
		if t.at == ms {
			due = append(due, t)
		} else {
			q.put(t)
		}
	}
	return due
}

func (q *timerWheel) recycle(taken []timer) {
	if cap(taken) <= largestRecycled {
		q.spare = append(q.spare, taken[:0])
	}
}
