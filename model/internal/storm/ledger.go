package storm

import (
	"math"
	"slices"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// Shares of the expected streams.
const (
	// With fewer than this missing, the streams are back.
	allBack = 0.01
	// With fewer than this, a storm is over once the flows are ordinary.
	nearlyBack = 0.05
	// With this many or more, nothing is green, whatever the cause may be.
	material = 0.12
)

// ledger keeps account of the streams that should be open and are not. In calm times there are none:
// whatever is open is what demand asks for.
type ledger struct {
	run     *timeline.Run
	streams *streams.Tiers

	episode *episode
	// shortfalls are what earlier episodes left unexplained, and surplus what they left over.
	shortfalls []*shortfall
	surplus    *surplus
	// after hides the changes that are already accounted for.
	after timeline.Instant

	// These are the account at the latest tick. Missing counts only what is worth showing.
	level, expected, missing float64
	// whole is what was expected when every instance was last read, and unread how much of it cannot be now.
	whole, unread float64
}

func (g *ledger) covered() bool { return g.episode != nil && g.episode.covered }

// begin opens an episode, unless one is open, from the level before a time.
func (g *ledger) begin(l *streams.Layer, onset timeline.Instant) *episode {
	if g.episode == nil {
		if before := g.streams.Before(onset); before != nil {
			earlier := func(span observe.Millis) float64 { return float64(*g.streams.Before(onset.Add(-span))) }
			g.episode = newEpisode(l, onset, float64(*before), earlier(ebbSpan(l)/2), earlier(ebbSpan(l)))
			g.episode.excusable = g.streams.Overcount(onset)
		}
	}
	return g.episode
}

// storm puts a storm on the account. tracked is how many clients the probes follow.
func (g *ledger) storm(onset timeline.Instant, lost float64, tracked int) {
	l := g.streams.Primary()
	if l == nil {
		return
	}
	if e := g.episode; e != nil && e.storm && !e.covered {
		// What came on top after the last loss is there to be lost in this one.
		if before := g.streams.Before(onset); before != nil && float64(*before) > e.expected {
			g.noteSurplus(e, float64(*before))
			g.episode = nil
		}
	}
	var owed float64
	if e := g.episode; e != nil && !e.storm && onset.Since(e.onset) > longSpan(l) { // it has nothing to do with this storm
		if g.episode = nil; e.amissAt != 0 && e.amissAt < onset {
			owed = e.owedAt(onset)
		}
	}
	if e := g.begin(l, onset); e != nil {
		e.expected, e.churnAt = e.expected+owed, onset.Add(l.Cadence())
		e.storm, e.reload, e.lost, e.troubleAt, e.nearSince = true, false, lost, max(onset, l.Level().AsOf), 0
		e.covered = tracked > 0 && (l.IsProbe() || float64(tracked) >= 0.9*e.expected)
		e.calmSince = e.troubleAt
		e.stormAt, e.trace, e.flood, e.most = onset, nil, flood{}, max(e.expected, float64(tracked))
	}
}

// suspect opens an episode for a loss that is no storm, or not yet: a drain, a reload, or a fall that
// could be demand.
func (g *ledger) suspect(l *streams.Layer, level streams.Level) {
	span := longSpan(l)
	f := l.Flows(span, g.after)
	before := level.Active + level.Unseen + max(f.Fell, 0)
	floor, beyondUsual := lossFloor(l, before), f.Ended.Usual/2
	switch {
	case !l.CountsArrivals():
		floor = max(floor, 3*math.Sqrt(before))
	case f.Accepted.Seen < 0.75*f.Accepted.Usual: // fewer come, too, as in an ebb
		beyondUsual = 2 * f.Ended.Usual
	}
	fell := f.Ended.Above(max(floor, beyondUsual), 4.5) || (f.Longest > 2*timeline.Minute && f.Fell >= max(floor, before/2))
	if !fell && f.Moved+f.Emptied < max(5, before/50) {
		return
	}
	if e := g.begin(l, l.Onset(span, g.after, true)); e != nil {
		e.reload, e.troubleAt = l.IsProxy() && f.Emptied >= floor, g.run.Now
	}
}

// tick brings the account up to date. away counts the probed clients that are without a stream.
func (g *ledger) tick(trouble trouble, away int, stormOpen bool) {
	l := g.streams.Primary()
	if l == nil || !l.Level().Known {
		return
	}
	level := l.Level()
	if g.episode == nil && !l.IsProbe() {
		g.suspect(l, level)
	}
	g.shortfalls = slices.DeleteFunc(g.shortfalls, func(s *shortfall) bool {
		// An instance that cannot be read is no fall in demand.
		return !s.tick(g.run.Now, level.Active+max(0, min(level.Unseen, s.level-level.Active))) || g.reopen(l, s)
	})
	if e := g.episode; e != nil {
		e.over = !stormOpen
		e.tick(l, g.run.Now, trouble, away)
		g.review(l, e, stormOpen)
	}
	if g.surplus != nil && !g.surplus.tick(g.run.Now, level.Active) {
		g.surplus = nil
	}
	g.level, g.missing = level.Active, 0
	if e := g.episode; e != nil && e.amiss {
		g.missing = max(e.masked, e.missing)
	}
	for _, s := range g.shortfalls {
		g.missing += s.missing
	}
	g.expected, g.unread = g.level+g.missing, 0
	if level.Unseen == 0 {
		g.whole = g.expected
	} else { // what cannot be read is still expected
		g.unread = max(0, min(level.Unseen, g.whole-g.expected))
	}
}

// review closes an episode once the flows have nothing more to say about it.
func (g *ledger) review(l *streams.Layer, e *episode, stormOpen bool) {
	now := g.run.Now
	if e.covered {
		if !stormOpen {
			g.episode, g.after = nil, now
		}
		return
	}
	// Duplicates come in the one rush, and a crowd keeps coming.
	if crowd := e.overshotAt != 0 && now.Since(e.overshotAt) > max(3*streams.Window, 2*l.Cadence()); e.storm && e.quiet && !crowd {
		g.noteSurplus(e, e.level)
	} else if crowd && g.surplus != nil && g.surplus.onset == e.stormAt {
		g.surplus = nil
	}
	if g.surplus != nil && g.surplus.onset == e.stormAt {
		e.masked = 0
	}
	switch newcomers := e.plateau.outlasted(now, l.Cadence()); {
	case e.flood.since != 0 && (!newcomers || e.usual.Accepted > 0):
		return
	case newcomers:
		e.usual.Accepted, e.missing = e.plateau.rate, e.plateau.missing*math.Exp(-e.usual.Hazard*seconds(now.Since(e.plateau.since)))
		g.owe(l, e, max(e.masked, e.missing), 0, e.slackAt(e.plateau.since))
		g.streams.Relearn()
	case e.back && e.quietFor(now) >= max(30*timeline.Second, 3*l.Cadence()) && !e.plateau.holds:
		g.owe(l, e, e.masked, 0, e.masked)
	case !e.storm && !e.amiss && !e.usual.Known && l.Usual().Known:
		// It began with nothing to compare, so every arrival would count as a return and it would never settle.
	case e.settled:
		drift := e.drift(l, now)
		g.owe(l, e, max(e.masked, e.missing-drift), drift, e.slackAt(now))
	default:
		return
	}
	g.repay(-e.missing - e.slackAt(now)/2)
	// Each instance's next change begins at its last reading, and is not accounted for yet.
	g.episode, g.after = nil, max(e.troubleAt, l.Level().AsOf).Add(-1)
}

// repay credits the earlier shortfalls with streams that came on top of those expected.
func (g *ledger) repay(streams float64) {
	for _, s := range g.shortfalls {
		paid := max(0, min(streams, s.missing))
		s.initial, streams = s.initial*(1-paid/s.missing), streams-paid
	}
}

// alarm makes a storm of an episode that began as none, once its clients are plainly out or rush back.
func (g *ledger) alarm(l *streams.Layer, after timeline.Instant) *alarm {
	e := g.episode
	if e == nil || e.storm {
		return nil
	}
	f, floor := l.Flows(streams.Window, after), lossFloor(l, e.expected)
	if e.moved < floor/2 && !g.streams.Draining() && e.deepest >= floor && f.Accepted.Above(floor, noiseMargin) && f.Fell <= -floor/2 {
		return &alarm{e.onset, text.CountOf(int64(e.deepest), "stream") + " ended, and came back in a rush", e.deepest}
	}
	// A drain hands its streams on, so it does not leave most of them missing. A proxy sees both ends in one reading.
	beyondDoubt := e.missing - e.unseen - e.slackAt(g.run.Now)
	if gone := beyondDoubt - e.excusable - f.InTransit; l.IsProxy() && f.Moved >= floor && gone >= max(floor, e.expected/2) {
		return &alarm{l.Onset(streams.Window, after, true), "at least " + text.CountOf(int64(gone), "stream") + " ended", gone}
	}
	// A drained client has some time to come back. The drains can hide as much of an ebb as was seen beside them.
	overdue := min(e.moved, beyondDoubt-e.ebbed) - l.Flows(max(2*streams.Window, twoReadings(l)), 0).Moved
	recent := g.run.Now.Since(e.movedAt) <= max(timeline.Minute, 2*l.Cadence())
	if recent && e.moved >= floor && e.unseen == 0 && overdue >= floor && (!e.returning || e.amissFor(g.run.Now) > timeline.Minute) {
		return &alarm{e.onset, text.CountOf(int64(e.missing), "stream") + " did not come back after a drain", e.missing}
	}
	return nil
}

// owed reports whether the streams alone keep a storm open.
func (g *ledger) owed() bool {
	if e := g.episode; e != nil && e.storm {
		return !e.back
	}
	return slices.ContainsFunc(g.shortfalls, (*shortfall).stuck)
}

// accept takes the present level as all that there should be.
func (g *ledger) accept() {
	g.episode, g.shortfalls, g.surplus, g.after = nil, nil, nil, g.run.Latest
	g.streams.Relearn()
}

func seconds(span observe.Millis) float64 { return float64(span) / 1000 }
