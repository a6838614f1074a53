package storm

import (
	"math"

	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// longestRush bounds how long admissions alone keep a storm going.
	longestRush = 15 * timeline.Minute
	// A surplus is let go after this long.
	longestSurplus = 60 * timeline.Minute
)

// surplus is the streams that came back from a loss on top of those that were lost.
type surplus struct {
	// storm is the number of the latest to leave one, and seen when this one was first seen.
	storm int
	seen  timeline.Instant
	// levels are the open streams before the first such storm, and after each.
	levels []float64
	lost   float64
}

// overshoot is how long admissions have gone on at a rush with more than all the streams back. A server that does
// not notice that its clients have given up counts each of their retries as a stream.
func (t *Tracker) overshoot() observe.Millis {
	if !t.open() || t.latest.overshotAt == 0 {
		return 0
	}
	return t.run.Now.Since(t.latest.overshotAt) + 1
}

// followSurplus compares the streams after a storm with those before it.
func (t *Tracker) followSurplus() {
	l, m, s, now := t.streams.Primary(), t.missing, t.latest, t.run.Now
	if l == nil || s == nil || !l.Level().Known {
		return
	}
	before, f := m.Open-m.Surplus, l.Flows(timeline.Second, 0)
	s.rushing = !t.streams.Covered() && f.Accepted.Above(max(estimator.Notable(before), 3*f.Accepted.Baseline))
	switch {
	case !s.rushing || m.Surplus < estimator.MarginOf(before) || now.Since(s.onset) > longestRush:
		s.overshotAt = 0
	case s.overshotAt == 0:
		s.overshotAt = now
	}
	if now.Since(s.noticed) <= max(t.stuckAfter(), millis(m.Age)) && s.lost >= 10 && !t.trouble.turnedAway && !t.trouble.churning {
		t.noteSurplus(s, before)
	}
	if t.surplus != nil && !t.surplus.lasts(now, m.Open, l.Baseline().Leaving) {
		t.surplus = nil
	}
}

func (t *Tracker) noteSurplus(s *storm, before float64) {
	m, u := t.missing, t.surplus
	// Duplicates come in the one rush, while new clients keep coming.
	if m.Surplus < max(10, before/4, 0.4*s.lost) || t.overshoot() > max(3*streams.Window, 2*t.streams.Cadence()) {
		if u != nil && u.storm == s.number && m.Cut > 0 && m.Quiet <= m.Silence && m.Open >= u.levels[len(u.levels)-1] {
			t.surplus = nil
		}
		return
	}
	if u == nil {
		// The reading just before the onset may have missed streams that were moving.
		earlier := orZero(t.streams.Before(s.onset.Add(-timeline.Minute)))
		u = &surplus{levels: []float64{float64(orZero(s.baseline))}}
		if float64(earlier) > 1.15*u.levels[0] {
			u.levels[0] = float64(earlier)
		}
		t.surplus = u
	}
	if u.storm != s.number {
		u.levels = append(u.levels[max(0, len(u.levels)-4):], 0)
		u.storm, u.seen, u.lost = s.number, t.run.Now, max(s.lost, m.Cut)
	}
	if s.rushing {
		u.seen = t.run.Now
	}
	if m.Quiet == 0 || u.levels[len(u.levels)-1] == 0 {
		u.levels[len(u.levels)-1] = m.Open
	}
}

// lasts reports whether the surplus is still there.
func (s *surplus) lasts(now timeline.Instant, level, leaving float64) bool {
	age, first, last := now.Since(s.seen), s.levels[0], s.levels[len(s.levels)-1]
	left := (last - first) * math.Exp(-leaving*age.Seconds())
	// The level falls to nothing in the next loss, which does not end it.
	fell := level < first*1.15 && level > first*0.85 && age > timeline.Minute
	return age <= longestSurplus && left >= 0.15*first && !fell
}

func (s *surplus) describe(now timeline.Instant, level float64) *view.Surplus {
	if s == nil || level < s.levels[0]*1.15 {
		return nil
	}
	d := &view.Surplus{Lost: int64(s.lost), For: now.Since(s.seen)}
	for _, level := range s.levels {
		d.Levels = append(d.Levels, int64(math.Round(level)))
	}
	return d
}
