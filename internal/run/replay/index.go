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
	// jumpTargets are the first ticks to show each storm and mark.
	jumpTargets []time.Time
	whole       bool
}

func (p *Player) buildIndex(ctx context.Context, path string) {
	defer p.control(func() { p.index.whole = true })
	c, err := openCursor(path)
	if err != nil {
		return // it opened a moment ago, and the player can do without
	}
	defer c.close()
	passed := 0
	p.checkpoints.taken = time.Now()
	// The player reports damage when it gets there.
	_ = c.each(ctx, func(s *view.Snapshot) error {
		count := c.marks
		if s.Storm != nil {
			count += s.Storm.Number
		}
		p.control(func() {
			if p.index.end = s.Time; count > passed {
				p.index.jumpTargets = append(p.index.jumpTargets, s.Time)
			}
		})
		passed = count
		p.checkpoints.offer(c)
		return nil
	})
}

// jumpTarget returns the nearest one after or before a time: failing that, zero going forward and the start
// going back. It is not known while the index has yet to reach it.
func (x *index) jumpTarget(from time.Time, forward bool) (at time.Time, known bool) {
	if forward {
		if i := slices.IndexFunc(x.jumpTargets, from.Before); i >= 0 {
			return x.jumpTargets[i], true
		}
		return time.Time{}, x.whole
	}
	known = x.whole || x.end.After(from)
	if i, _ := slices.BinarySearchFunc(x.jumpTargets, from, time.Time.Compare); i > 0 {
		return x.jumpTargets[i-1], known
	}
	return x.start, known
}
