package storm

import (
	"math"
	"slices"

	"stormwatch/model/internal/streams"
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
			if g.lostShortlyBefore(l, onset) { // that fall was no ebb
				earlier = func(observe.Millis) float64 { return float64(*before) }
			}
			g.episode = newEpisode(l, onset, float64(*before), earlier(ebbSpan(l)/2), earlier(ebbSpan(l)))
			g.episode.excusable = g.streams.Overcount(onset)
		}
	}
	return g.episode
}

// lostShortlyBefore reports whether streams that are still missing went within the readings that an episode begins from.
func (g *ledger) lostShortlyBefore(l *streams.Layer, onset timeline.Instant) bool {
	from := onset.Add(-ebbSpan(l) - 3*l.Cadence())
	return slices.ContainsFunc(g.shortfalls, func(s *shortfall) bool { return s.proven && s.from.troubleAt > from })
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
	disturbed := l.Deploying() || (g.episode != nil && g.episode.storm)
	g.shortfalls = slices.DeleteFunc(g.shortfalls, func(s *shortfall) bool {
		s.disturbed = s.disturbed || disturbed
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
	case !e.storm && e.moved > 0 && l.Deploying() && e.missing > e.moved/20:
		return // what each drain leaves missing adds up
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
	if e.storm || !g.lostShortlyBefore(l, e.onset) { // or it began from a level that was still recovering
		g.repay(-e.missing - e.slackAt(now)/2)
	}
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
