package clients

import (
	"cmp"
	"math"
	"strconv"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

const (
	// A client that already waits this long may be at its ceiling, which is not a lack of backoff.
	longWait = 10 * timeline.Second
	// A client that has sent one expired cursor so many times is in a loop.
	loopExpired = 3
	// A backoff has collapsed after so many short waits in a row. Queueing alone can change a wait by queueingNoise,
	// so the backoff must have reached minCollapse before.
	collapsedGaps, queueingNoise, minCollapse = 12, 100, 400
)

// studyLoss adds a loss to the client's wave. It is prompted if an action caused it.
func (c *client) studyLoss(at timeline.Instant, e *observe.ClientEvent, prompted bool) {
	w := c.wave
	if w.Lost == 0 {
		w.FirstLoss = at.Time()
	}
	if at > timeline.InstantOf(w.LastLoss) {
		w.LastLoss = at.Time()
	}
	w.Lost++
	w.Away++
	if e.Outcome == observe.Closed {
		w.Closed++
	}
	w.Lifetime.Add(e.Lifetime)
	c.away, c.last, c.held, c.hint, c.place = true, e.At, e.Cursor, spanOf(e.RetryHint), int32(w.Lost)

	if prompted {
		c.lifetime = 0
		return
	}
	w.Unprompted.Add(e.Lifetime)
	w.EndedAfter.Add(at.Since(timeline.InstantOf(w.FirstLoss)))
	if c.lifetime != 0 {
		w.Recurring++
		if difference := e.Lifetime - c.lifetime.wide(); max(difference, -difference) <= 100+e.Lifetime/200 {
			w.Repeated++
		}
	}
	c.lifetime = spanOf(e.Lifetime)
}

func (c *client) studyAttempt(e *observe.ClientEvent) {
	w := c.wave
	if e.Planned != 0 {
		w.Late.Add(e.At - e.Planned)
	}
	// In a log, a slow attempt can be overtaken by the next.
	if gap := cmp.Or(e.Planned, e.At) - c.last; c.last != 0 && (gap >= -w.Resolution || !c.source.isLog()) {
		w.LongestGap = max(w.LongestGap, gap)
		if c.tries == 0 {
			c.studyReturn(gap, e.Cursor)
		} else {
			c.studyRetry(gap)
		}
	}
	if e.Outcome == observe.Accepted {
		c.sent = e.Cursor
		c.settle()
		return
	}

	if e.Outcome == observe.Expired && (c.expired == 0 || e.Cursor == c.sent) {
		if c.expired == loopExpired-1 {
			w.Looping++
		}
		c.expired = min(c.expired+1, loopExpired)
		c.conduct |= expiredLoop.when(c.expired == loopExpired)
	}
	c.steered = c.steered || denied(e) // the cure for that is to stop
	if c.tries = min(c.tries, math.MaxInt16-1) + 1; c.tries == 3 && !c.steered && c.first(refusedCount) {
		c.judged = true
		w.Refused++
	}
	c.last, c.sent, c.retryAfter, c.hint = e.At+e.Took, e.Cursor, spanOf(e.RetryAfter), spanOf(e.RetryHint)
	w.MostRefusals, w.LastStatus = max(w.MostRefusals, int(c.tries)), cmp.Or(e.Status, w.LastStatus)
	if e.RetryAfter > 0 {
		w.RetryAfter.Add(e.RetryAfter)
		if c.first(toldCount) {
			w.Told++
		}
	}
}

// studyReturn looks at the first attempt after a loss.
func (c *client) studyReturn(delay observe.Millis, cursor string) {
	w := c.wave
	if w.FirstDelay.Add(delay); c.first(returnedCount) {
		w.Returned++
	}
	if follows(delay, c.hint) {
		w.Hinted++
	}
	c.compareDelay(delay)
	if c.held == "" || !c.first(resumableCount) {
		return
	}
	w.Resumable++
	sent, errSent := strconv.ParseUint(cursor, 10, 64)
	held, errHeld := strconv.ParseUint(c.held, 10, 64)
	switch {
	case cursor == "":
		w.Cursorless++
	case errSent == nil && errHeld == nil:
		if sent < held {
			w.Rewound++
		}
	case cursor != c.held && cursor == c.sent: // opaque, and the same as before the stream moved on
		w.Rewound++
	}
}

// compareDelay holds a first delay against the client's own earlier ones, and its turn against its turn to lose.
func (c *client) compareDelay(delay observe.Millis) {
	w := c.wave
	if int(c.place) > w.LastReturned {
		w.InTurn++
	}
	w.LastReturned = int(c.place)
	if before := c.firstDelays[0].wide(); before != 0 && !w.Planned {
		if c.first(comparedCount) {
			w.ShortestDelay.Add(min(delay, before, cmp.Or(c.firstDelays[1].wide(), before)))
		}
		if difference := delay - before; max(difference, -difference) <= 10+delay/50 {
			w.SameDelay++
		}
	}
	c.firstDelays = [2]span{spanOf(max(delay, 1)), c.firstDelays[0]}
}

// studyRetry looks at the wait after a refusal.
func (c *client) studyRetry(gap observe.Millis) {
	w := c.wave
	if (gap+w.Resolution)*10 < c.retryAfter.wide()*9 {
		if c.early = true; c.first(earlyCount) {
			w.Early++
			w.EarlyGap.Add(gap)
		}
	}
	if follows(gap, c.retryAfter) {
		w.Punctual++
	}
	c.steered = c.steered || (c.retryAfter > 0 && !c.early) || follows(gap, c.hint)
	if (c.retryAfter == 0 || c.early) && !follows(gap, c.hint) {
		c.studyCollapse(gap)
	}
	switch {
	case c.tries == 1:
		c.firstGap = spanOf(gap)
	case c.tries == 3 && !c.steered && c.judged:
		w.FirstGap.Add(c.firstGap.wide())
		w.ThirdGap.Add(gap)
		if gap*4 <= c.firstGap.wide()*5 && gap < longWait && (w.Resolution == 0 || c.firstGap > 0) {
			w.NoGrowth++
		}
	}
}

// studyCollapse looks for a backoff that grew and then fell for good, as when its delay overflows. Jitter makes
// short waits too, but not so many in a row that are all alike.
func (c *client) studyCollapse(gap observe.Millis) {
	switch c.longestGap = max(c.longestGap, spanOf(gap)); {
	case gap*3 > c.longestGap.wide() || c.longestGap < minCollapse:
		if c.shortGaps = 0; c.collapsed {
			c.wave.Collapsed--
			c.collapsed, c.counted = false, c.counted&^collapsedCount
		}
	case c.shortGaps == 0 || gap > 2*c.shortGap.wide()+queueingNoise:
		c.shortGaps, c.shortGap = 1, spanOf(gap)
	case c.shortGaps < collapsedGaps:
		if c.shortGaps++; c.shortGaps == collapsedGaps && c.first(collapsedCount) {
			c.collapsed = true
			c.wave.Collapsed++
			c.wave.CollapsedFrom.Add(c.longestGap.wide())
			c.wave.CollapsedTo.Add(gap)
		}
	}
}

// follows reports whether a wait is the one that was asked for, allowing for queueing.
func follows(wait observe.Millis, told span) bool {
	asked := told.wide()
	return asked > 0 && wait*10 >= asked*9 && wait <= asked+asked/10+timeline.Second/2
}
