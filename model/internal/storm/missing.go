package storm

import (
	"cmp"
	"math"

	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/streams"
	"stormwatch/model/view"
)

// A storm goes on while the low end is this share of the clients.
const stillOut = 0.05

// count returns the missing clients. Probes count theirs one by one, so with all of them followed the range is a point.
func (t *Tracker) count() estimator.Estimate {
	m, away := t.estimate(), float64(t.clients.Away)
	if t.streams.Covered() {
		m = estimator.Estimate{Open: m.Open}
	}
	// A server counts a stream until it notices the end. Where streams end at once, their clients may have left before.
	if s := t.latest; t.open() && s.churn != nil && !s.churn.AllOpen && !t.streams.Covered() {
		if all := float64(orZero(s.baseline)); all > m.High {
			m.High, m.Suspect = all, min(m.Open, all-m.High)
		}
	}
	m.Low, m.Likely, m.High = max(m.Low, away), max(m.Likely, away), max(m.High, away)
	return m
}

// wanted counts the clients that have a stream or want one.
func (t *Tracker) wanted() float64 {
	if t.streams.Covered() {
		return max(t.missing.Open, float64(t.followed))
	}
	return t.missing.Open + t.missing.Likely
}

func (t *Tracker) allDown() bool {
	l := t.streams.Primary()
	return l != nil && l.AllDown()
}

func (t *Tracker) outage() bool { return t.allDown() && t.streams.Primary().Outage() }

// fewMissing reports whether the range proves that few clients are missing. The clients that probes follow
// speak for themselves, as some may be between two streams.
func (t *Tracker) fewMissing() bool {
	m := t.estimate()
	return t.streams.Covered() || (m.High <= estimator.MarginOf(t.wanted()) && m.Low < estimator.Notable(t.wanted()) && t.lostGroup() == nil)
}

// surelyOut reports whether the streams alone keep a storm going.
func (t *Tracker) surelyOut() bool {
	m, floor := t.estimate(), max(estimator.Notable(0), stillOut*t.wanted())
	return !t.streams.Covered() && (max(m.Low, m.Unseen) >= floor || (m.Returning && m.Likely >= floor && t.raging()) || t.lostGroup() != nil)
}

// lostGroup returns the group of which the largest share is known to be missing, if that matters in any.
func (t *Tracker) lostGroup() (worst *streams.Group) {
	l := t.streams.Primary()
	if l == nil {
		return nil
	}
	share := func(g *streams.Group) float64 { return g.Missing.Low / (g.Missing.Open + g.Missing.Likely) }
	for _, g := range l.Groups() {
		if g.Lost() && (worst == nil || share(g) > share(worst)) {
			worst = g
		}
	}
	return worst
}

// strandedGroup returns a lost group that has waited for longer than its clients would, if not all groups have.
func (t *Tracker) strandedGroup() *streams.Group {
	if g := t.lostGroup(); g != nil && g.Missing.Quiet >= g.Missing.Silence && g.Missing.Open+g.Missing.Likely < 0.9*t.wanted() {
		return g
	}
	return nil
}

func rangeOf(m estimator.Estimate) view.Range {
	return view.Range{Low: int64(math.Round(m.Low)), Estimate: int64(math.Round(m.Likely)), High: int64(math.Round(m.High))}
}

func (t *Tracker) describeMissing(s *view.Snapshot) {
	active := s.Streams.Active
	if active == nil && !t.allDown() && t.followed == 0 && (!t.logAlone() || !t.log.Known) {
		return
	}
	missing := rangeOf(t.missing)
	s.Streams.Missing, s.Streams.Margin = &missing, int64(estimator.MarginOf(t.wanted()))
	s.Streams.Suspect = int64(math.Round(t.missing.Suspect))
	s.Streams.Wanted = max(int64(math.Round(t.wanted())), missing.Estimate)
	expected := orZero(active) + missing.Estimate
	switch {
	case t.streams.Covered() && active == nil:
		expected = int64(t.followed)
	case t.streams.Covered(): // The server and the probes are read at different moments, so a client can be in both counts, or in neither.
		if t.open() {
			expected = max(expected, orZero(t.latest.baseline))
		}
		expected = min(expected, max(*active, int64(t.followed)))
	case active == nil && !t.allDown():
		return
	}
	s.Streams.Expected = &expected
}

// absence is the evidence of clients who are not coming back. There is none while streams are still cut or refused.
func (t *Tracker) absence() *view.Absence {
	l, m, a := t.streams.Primary(), t.estimate(), &view.Absence{}
	if t.fewMissing() || (!t.logAlone() && (l == nil || !l.Level().Known)) || t.surplus != nil {
		return nil
	}
	floor := max(estimator.Notable(0), stillOut*t.wanted())
	if g := t.strandedGroup(); g != nil && (g.Missing.Low >= 0.7*m.Low || m.Quiet < m.Silence) {
		m, a.Group, floor = g.Missing, groupName(g.Label, g.Value), 0
	}
	a.Missing, a.Expected, a.Quiet = rangeOf(m), int64(math.Round(m.Open+m.Likely)), millis(m.Quiet)
	switch {
	case a.Group != "":
	case t.trouble.turnedAway || t.trouble.churning || (m.Returning && t.raging()):
		return nil
	case m.Low >= floor && m.Quiet < m.Silence:
		a.Doubt = view.MayBeWaiting
	case m.Low < floor, m.Doubt == estimator.Uncounted:
		a.Doubt = doubtOf(m, l)
	}
	return a
}

func doubtOf(m estimator.Estimate, l *streams.Layer) view.Doubt {
	if m.Doubt == estimator.Unlogged {
		return view.MayBeUnlogged
	}
	if down, _ := l.Down(); m.Doubt == estimator.Unread && l.IsProxy() && down == 0 {
		return view.MayBeReload
	}
	return map[estimator.Doubt]view.Doubt{
		estimator.ByChance: view.MayBeChance, estimator.DemandFell: view.MayBeDemand,
		estimator.DemandRose: view.MayBeBack, estimator.Unread: view.MayBeUnread, estimator.Uncounted: view.MayBeChurn,
	}[m.Doubt]
}

func groupName(label, value string) string { return label + " " + cmp.Or(value, "(none)") }
