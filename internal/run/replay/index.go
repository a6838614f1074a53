package replay

import (
	"context"
	"slices"
	"time"

	"stormwatch/model/view"
)

// index is what a pass ahead of the player has found: storms are detected, so only folding finds them.
type index struct {
	start, end time.Time
	// landmarks are the first ticks to show each storm and mark.
	landmarks []time.Time
	whole     bool
}

func (p *Player) buildIndex(ctx context.Context, path string) {
	defer p.control(func() { p.index.whole = true })
	t, err := openTape(path)
	if err != nil {
		return // it opened a moment ago, and the player can do without
	}
	defer t.close()
	passed := 0
	// The player reports damage when it gets there.
	_ = t.each(ctx, func(s *view.Snapshot) error {
		count := t.marks
		if s.Storm != nil {
			count += s.Storm.Number
		}
		p.control(func() {
			if p.index.end = s.Time; count > passed {
				p.index.landmarks = append(p.index.landmarks, s.Time)
			}
		})
		passed = count
		return nil
	})
}

// landmark returns the nearest one after or before a time: failing that, zero going forward and the start
// going back. It is not known while the index has yet to reach it.
func (x *index) landmark(from time.Time, forward bool) (at time.Time, known bool) {
	if forward {
		if i := slices.IndexFunc(x.landmarks, from.Before); i >= 0 {
			return x.landmarks[i], true
		}
		return time.Time{}, x.whole
	}
	known = x.whole || x.end.After(from)
	if i, _ := slices.BinarySearchFunc(x.landmarks, from, time.Time.Compare); i > 0 {
		return x.landmarks[i-1], known
	}
	return x.start, known
}
