package clients

import (
	"cmp"
	"strconv"

	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// A loss this long after the one before starts a new wave, once the old one is big enough to learn from.
	waveGap       = timeline.Second
	minWave       = 20
	maxWaveLength = 600 * timeline.Second
	maxWaves      = 8
	maxCohorts    = 256
	// A client that already waits this long may be at its ceiling, which is not a lack of backoff.
	longWait = 10 * timeline.Second
)

// retryTrace is what one client has done since it last had a stream.
type retryTrace struct {
	wave *view.Wave
	// last is the time of its loss or latest attempt, on its probe's clock; 0 while it has a stream.
	last  observe.Millis
	tries int
	// retryAfter and hint are what the server last asked for.
	retryAfter, hint observe.Millis
	firstGap         observe.Millis
	// held is the cursor that it had at its loss, and sent the one on its latest attempt.
	held, sent string
	lifetime   observe.Millis
	expired    int

	away, told, early bool
	// steered is set once a wait was the server's choice, and so says nothing about backoff.
	steered bool
}

// settle takes a client that is back, or no longer tracked, out of its wave's running counts.
func (c *retryTrace) settle() {
	if c.away {
		c.wave.Away--
	}
	if c.expired >= 3 {
		c.wave.Looping--
	}
	*c = retryTrace{sent: c.sent, lifetime: c.lifetime}
}

type waveLog struct {
	byCohort map[string][]*view.Wave
	switches int
}

// away counts the clients that lost a stream and have not had one since.
func (l *waveLog) away() (n int) {
	for _, waves := range l.byCohort {
		for _, w := range waves {
			n += w.Away
		}
	}
	return n
}

// waveFor returns the cohort's latest wave, or a new one if a loss at this time begins one.
func (l *waveLog) waveFor(c *client, at timeline.Instant, loss bool) *view.Wave {
	waves := l.byCohort[c.group.cohort]
	if n := len(waves); n > 0 {
		w := waves[n-1]
		apart := at.Since(timeline.InstantOf(w.LastLoss)) > waveGap || at.Since(timeline.InstantOf(w.FirstLoss)) > maxWaveLength
		if !loss || (w.Lost > 0 && (w.Lost < minWave || !apart)) {
			return w
		}
	}
	w := &view.Wave{Planned: !c.source.isTap(), Switches: l.switches}
	if l.byCohort == nil {
		l.byCohort = map[string][]*view.Wave{}
	}
	if waves != nil || len(l.byCohort) < maxCohorts {
		l.byCohort[c.group.cohort] = append(waves[max(0, len(waves)-maxWaves+1):], w)
	}
	return w
}

// study adds a client's event to the evidence.
func (r *Roster) study(c *client, at timeline.Instant, e *observe.ClientEvent) {
	switch {
	case e.Kind == observe.EventEnd && e.Outcome == observe.Left:
		c.settle()
		return
	case e.Kind == observe.EventEnd:
		c.settle()
		c.wave = r.waves.waveFor(c, at, true)
		r.studyLoss(c, at, e)
	case c.wave == nil:
		c.wave = r.waves.waveFor(c, at, false)
	}
	w := c.wave
	if at > timeline.InstantOf(w.LastSign) {
		w.LastSign = at.Time()
	}
	switch {
	case e.Outcome == observe.Local:
		w.Local++
		c.last, c.steered = 0, true
	case e.Kind == observe.EventAttempt:
		c.studyAttempt(e)
	}
	if !w.Planned && !w.Unseen && e.Kind != observe.EventPoll && c.tries <= 1 {
		w.Unseen = r.run.Faults.Around(at, 0, func(a observe.Action) bool { return a.Kind == observe.ActionOutage && a.Status == 0 })
	}
}

func (r *Roster) studyLoss(c *client, at timeline.Instant, e *observe.ClientEvent) {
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
	c.away, c.last, c.held, c.hint = true, e.At, e.Cursor, e.RetryHint

	if r.run.Faults.Around(at, timeline.Second, func(a observe.Action) bool { return a.Kind != observe.ActionIdleTimeout && a.Kind != observe.ActionCap }) {
		c.lifetime = 0
		return
	}
	w.Unprompted.Add(e.Lifetime)
	if c.lifetime != 0 {
		w.Recurring++
		if difference := e.Lifetime - c.lifetime; max(difference, -difference) <= 100+e.Lifetime/200 {
			w.Repeated++
		}
	}
	c.lifetime = e.Lifetime
}

func (c *retryTrace) studyAttempt(e *observe.ClientEvent) {
	w := c.wave
	if e.Planned != 0 {
		w.Late.Add(e.At - e.Planned)
	}
	if c.last != 0 {
		gap := cmp.Or(e.Planned, e.At) - c.last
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
		if c.expired++; c.expired == 3 {
			w.Looping++
		}
	}
	if c.tries++; c.tries == 3 && !c.steered {
		w.Refused++
	}
	c.last, c.sent, c.retryAfter, c.hint = e.At, e.Cursor, e.RetryAfter, e.RetryHint
	w.MostRefusals, w.LastStatus = max(w.MostRefusals, c.tries), cmp.Or(e.Status, w.LastStatus)
	if e.RetryAfter > 0 {
		w.RetryAfter.Add(e.RetryAfter)
		if !c.told {
			c.told = true
			w.Told++
		}
	}
}

// studyReturn looks at the first attempt after a loss.
func (c *retryTrace) studyReturn(delay observe.Millis, cursor string) {
	w := c.wave
	w.FirstDelay.Add(delay)
	if follows(delay, c.hint) {
		w.Hinted++
	}
	if c.held == "" {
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

// studyRetry looks at the wait after a refusal.
func (c *retryTrace) studyRetry(gap observe.Millis) {
	w := c.wave
	if gap*10 < c.retryAfter*9 && !c.early {
		c.early = true
		w.Early++
		w.EarlyGap.Add(gap)
	}
	if follows(gap, c.retryAfter) {
		w.Punctual++
	}
	c.steered = c.steered || (c.retryAfter > 0 && !c.early) || follows(gap, c.hint)
	switch {
	case c.tries == 1:
		c.firstGap = gap
	case c.tries == 3 && !c.steered:
		w.FirstGap.Add(c.firstGap)
		w.ThirdGap.Add(gap)
		if gap*4 <= c.firstGap*5 && gap < longWait {
			w.NoGrowth++
		}
	}
}

// follows reports whether a wait is the one that was asked for, allowing for queueing.
func follows(wait, asked observe.Millis) bool {
	return asked > 0 && wait*10 >= asked*9 && wait <= asked+asked/10+timeline.Second/2
}
