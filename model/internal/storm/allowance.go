package storm

import (
	"math"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// followEbb takes note of a fall in demand that shows during an episode.
func (e *episode) followEbb(l *streams.Layer, step observe.Millis, trouble trouble, latest streams.Flows) {
	elapsed := seconds(min(step, l.Cadence()))
	if trouble.churning && e.storm {
		e.churnAt = trouble.lastLoss
	} else if f := l.Flows(streams.Window, e.churnAt.Add(-1)); f.Seconds > 0 && (e.storm || e.ebbsBesideDrain(f)) {
		// Beside a storm or a drain, streams that end slowly are an ebb.
		ebbed := min(max(0, f.Ended.Excess()-math.Sqrt(f.Ended.Usual))/f.Seconds, streams.FastestEbb*e.expected) * elapsed
		e.expected, e.ebbed = e.expected-ebbed, e.ebbed+ebbed
	}
	usual := e.usual.Accepted * latest.Seconds
	if absent := usual - latest.Accepted.Seen; !trouble.keptOut && absent > 3*math.Sqrt(usual) {
		e.ebbed += absent / latest.Seconds * elapsed
	}
}

// ebbsBesideDrain reports whether the streams that end apart from a drain stay away, and go no faster than demand does.
func (e *episode) ebbsBesideDrain(f streams.Flows) bool {
	stayAway := f.Accepted.Excess()-f.Moved < f.Ended.Excess()/2
	return e.moved+f.Moved > 0 && stayAway && f.Fell-f.InTransit <= 2*streams.FastestEbb*e.expected*f.Seconds
}

// slackAt is how many streams could seem missing with nobody kept out: demand may have moved, arrivals are
// random, and a server counts a stream for a while after its client has left.
func (e *episode) slackAt(now timeline.Instant) float64 {
	visits := max(e.usual.Accepted, e.usual.Hazard*e.expected, e.turnover)
	span := fading(e.usual, now.Since(e.since))
	slack := visits*(span/4+10) + 2.5*math.Sqrt(visits*span)
	if e.moved > 0 && !e.storm { // a deploy is long, but it can only strand the clients that it moves
		return min(slack+visits*span/2, e.moved/4)
	}
	return slack + e.excusable
}

// drainAllowance is the part of that slack which may still be green. The rest only keeps a drain from being called a storm.
func (e *episode) drainAllowance(now timeline.Instant) float64 {
	return min(e.slackAt(now), e.expected/50+e.excusable+e.ebbed)
}

// drift is how many of the missing streams are explained by demand, which has turned out to fall faster or
// rise slower than it did before the episode.
func (e *episode) drift(l *streams.Layer, now timeline.Instant) float64 {
	f := l.Flows(longSpan(l), e.troubleAt-1)
	if f.Seconds == 0 {
		return 0
	}
	noise := math.Sqrt(max(0, f.Accepted.Seen+f.Ended.Seen))
	lag := (e.usual.Accepted-e.usual.Hazard*e.level)*f.Seconds + f.Fell - noise
	e.turnover = min(f.Accepted.Seen, f.Ended.Seen) / f.Seconds
	return max(0, lag) / f.Seconds * fading(e.usual, now.Since(e.since))
}
