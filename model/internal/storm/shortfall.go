package storm

import (
	"math"
	"slices"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// Real libraries wait 30 s and more, and longer after a long outage. Until then, silence proves nothing.
	shortestSilence = 45 * timeline.Second
	longestSilence  = 150 * timeline.Second
	// What the figures cannot decide is let go after this long.
	doubtLifetime = 60 * timeline.Minute
	maxShortfalls = 8
)

// shortfall is the streams that an episode left missing once the flows were ordinary. It shrinks as their
// visits would have ended anyway.
type shortfall struct {
	from *episode
	// settled is when the episode ended, quiet when the last stream came back, and silence how long to wait for more.
	settled, quiet timeline.Instant
	silence        observe.Millis

	// least is the fewest that can be missing, given the slack in the count.
	initial, missing, least, slack float64
	// drift is how many have been put down to a fall in demand, and are not in initial.
	drift float64
	// level is the open streams now, and travelled the furthest that they have been from where they settled.
	level, travelled float64
	// proven is set when no change of demand can explain it, and hidden once newcomers or latecomers have made it up.
	proven, hidden bool
	// disturbed is set once a later storm or deploy has moved the level, which then says nothing of demand.
	disturbed bool
}

// owe books what an episode left missing, unless it is within the doubt of the count.
func (g *ledger) owe(l *streams.Layer, e *episode, missing, drift, slack float64) {
	now := g.run.Now
	s := &shortfall{from: e, settled: now, quiet: e.troubleAt, initial: missing, missing: missing, least: missing - slack/2, slack: slack, drift: drift, level: e.level}
	s.proven = (e.storm || e.proven) && missing-slack >= refusalFloor(e.expected)
	s.hidden = e.masked > 0
	if e.moved > 0 && !e.storm {
		missing -= min(slack, e.drainAllowance(now))
	}
	if !s.proven && missing < max(10, material*e.expected) {
		return
	}
	for _, earlier := range slices.Backward(e.trace) {
		if earlier.returning {
			s.quiet = max(s.quiet, earlier.at.Add(-streams.LongWindow))
			break
		}
	}
	s.silence = max(shortestSilence, min(e.refusedAt.Since(e.onset), longestSilence), 2*l.Cadence())
	g.shortfalls = append(g.shortfalls[max(0, len(g.shortfalls)-maxShortfalls+1):], s)
}

// tick reports whether the shortfall still matters.
func (s *shortfall) tick(now timeline.Instant, level float64) bool {
	e, age := s.from, now.Since(s.settled)
	s.level, s.travelled = level, max(s.travelled, math.Abs(level-e.level))
	gained := level - e.level
	beyondTrend := gained - (e.usual.Accepted-e.usual.Hazard*e.level)*fading(e.usual, age)
	// A rise that comes to an end is no ebb: what is missing was counted without it.
	if age >= streams.LongWindow && age <= longestSilence && !e.reload && !s.disturbed && e.plateau.reached == 0 {
		s.excuse(-beyondTrend-1.5*math.Sqrt(2*e.usual.Hazard*level*seconds(age)), age)
	}
	s.missing, s.least = s.initial, s.initial-s.slack/2
	if e.counted { // the length of a visit is known only roughly
		s.missing *= math.Exp(-0.8 * e.usual.Hazard * seconds(age))
		s.least *= math.Exp(-1.1 * e.usual.Hazard * seconds(age))
	}
	// A level that stays flat shows that nobody is taking the places of those who would have left.
	if s.initial >= 2*material*e.expected && s.travelled < s.initial/2 && age < 15*timeline.Minute {
		s.missing = max(s.missing, s.initial-s.travelled)
	}
	if !e.counted {
		s.missing = min(s.missing, s.initial-math.Abs(gained))
	}
	if e.reload { // each stream that the old process loses is replaced in the new one
		s.missing = min(s.missing, s.initial-gained)
	}
	s.least = min(s.least, s.missing)
	s.hidden = s.hidden || beyondTrend >= 0.8*s.initial
	if age > doubtLifetime && (!s.proven || s.hidden || !e.counted) {
		return false
	}
	return (s.proven && s.least >= refusalFloor(level+s.missing)) || s.missing >= max(8, 0.8*material*(level+s.missing))
}

// excuse takes it that demand, which has fallen by so many streams since the episode, fell as fast during it.
// A few seconds of that say little about a long episode.
func (s *shortfall) excuse(fallen float64, age observe.Millis) {
	e := s.from
	if drift := fallen / seconds(age) * fading(e.usual, min(s.settled.Since(e.since), 10*age)); drift > s.drift {
		s.initial, s.drift = s.initial-(drift-s.drift), drift
		s.proven = s.proven && s.initial-s.slack >= refusalFloor(e.expected)
	}
}

// stuck reports whether it is enough, and sure enough, to keep its storm open.
func (s *shortfall) stuck() bool {
	return s.proven && !s.hidden && s.least >= nearlyBack*(s.level+s.missing)
}

// reopen makes an episode of a shortfall again when its clients come back after all. After the time that
// libraries wait, only a rush is taken for them.
func (g *ledger) reopen(l *streams.Layer, s *shortfall) bool {
	if g.episode != nil {
		return false
	}
	e, f := s.from, l.Flows(streams.Window, s.settled.Add(-l.Cadence()))
	gained := -f.Fell - (e.usual.Accepted-e.usual.Hazard*s.level)*f.Seconds
	back := e.isRush(f) && gained >= max(10, s.missing/4, 4*math.Sqrt(f.Accepted.Usual+f.Ended.Usual))
	if !back && g.run.Now.Since(s.quiet) < s.silence && !e.reload && !s.hidden {
		f = l.Flows(longSpan(l), s.settled.Add(-l.Cadence()))
		gained = -f.Fell - (e.usual.Accepted-e.usual.Hazard*s.level)*f.Seconds
		back = gained > 0 && e.elevated(f)
	}
	if !back || !e.counted {
		return false
	}
	e.expected, e.at, e.troubleAt, e.proven = s.level-gained+s.missing, g.run.Now, g.run.Now, s.proven
	if e.masked > 0 { // they are in the shortfall, and so among the expected
		e.latecomers = 0
	}
	e.since, g.episode = g.run.Now.Add(-observe.Millis(f.Seconds*1000)), e
	return true
}

func (s *shortfall) describe(now timeline.Instant) *view.Shortfall {
	d := &view.Shortfall{Missing: int64(math.Round(s.missing)), Expected: int64(math.Round(s.level + s.missing)), Quiet: now.Since(s.quiet)}
	switch {
	case s.from.reload:
		d.Doubt = view.MayBeReload
	case !s.from.counted:
		d.Doubt = view.ArrivalsUncounted
	case s.hidden:
		d.Doubt = view.MayBeBack
	case !s.proven:
		d.Doubt = view.MayBeEbb
	case d.Quiet < s.silence:
		d.Doubt = view.MayBeWaiting
	case !s.stuck():
		d.Doubt = view.MayBeEbb
	}
	return d
}

// shortfall returns the evidence of streams that are not coming back, the surest and largest first.
func (g *ledger) shortfall() (found *view.Shortfall) {
	for _, s := range g.shortfalls {
		d := s.describe(g.run.Now)
		if found == nil || (d.Doubt == 0 && found.Doubt != 0) || (found.Doubt != 0 && d.Missing > found.Missing) {
			found = d
		}
	}
	e := g.episode
	if found != nil || e == nil || !e.amiss || e.covered || max(e.missing, e.masked) <= 0 {
		return found
	}
	d := &view.Shortfall{Missing: int64(math.Round(e.missing)), Expected: int64(math.Round(e.expected)), Quiet: e.quietFor(g.run.Now)}
	switch {
	case e.reload:
		d.Doubt = view.MayBeReload
	case e.masked > 0:
		d.Missing, d.Expected, d.Doubt = int64(e.masked), int64(e.level+e.masked), view.MayBeBack
	case !e.storm && (e.moved == 0 || e.missing-e.slackAt(g.run.Now) < material*e.expected):
		d.Doubt = view.MayBeEbb
	case e.unseen > 0 && !e.back && !e.returning && d.Quiet >= shortestSilence:
		d.Doubt = view.MayBeUnread
	default:
		return nil
	}
	return d
}
