package storm

import (
	"math"

	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/view"
)

// surplus is the streams that came back from a loss on top of those that were lost.
type surplus struct {
	// onset is that of the latest storm to leave one, and seen when this one was first seen whole.
	onset, seen timeline.Instant
	usual       streams.Usual
	// levels are the open streams before the first such storm, and after each.
	levels []float64
	lost   float64
}

// noteSurplus compares the level after a storm with what was expected.
func (g *ledger) noteSurplus(e *episode, level float64) {
	extra := level - e.expected
	if extra < max(10, e.expected/4, 0.4*e.lost, 2*e.slackAt(g.run.Now)) || e.lost < 10 || e.plateau.holds {
		return
	}
	s := g.surplus
	if s == nil {
		s = &surplus{levels: []float64{e.expected}}
		g.surplus = s
	}
	if s.onset != e.stormAt {
		s.levels = append(s.levels[max(0, len(s.levels)-4):], 0)
		s.onset, s.seen, s.usual, s.lost = e.stormAt, g.run.Now, e.usual, e.lost
	}
	s.levels[len(s.levels)-1] = level
}

// tick reports whether the surplus is still there.
func (s *surplus) tick(now timeline.Instant, level float64) bool {
	age, first, last := now.Since(s.seen), s.levels[0], s.levels[len(s.levels)-1]
	left := (last - first) * math.Exp(-s.usual.Hazard*seconds(age))
	// The level falls to nothing in the next loss, which does not end it.
	fell := level < first*1.15 && level > first*0.85 && age > timeline.Minute
	return age <= doubtLifetime && left >= 0.15*first && !fell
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
