package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"stormwatch/model/view"
)

const (
	slowest, fastest = 0.25, 256
	// A longer gap between ticks means that the recorder was asleep, and is not waited out.
	longestGap = 30 * time.Second
	// For this long after a storm or mark, jumping back goes past it, or a playing replay could never do so.
	jumpGrace = 2 * time.Second
)

// Player plays a recording at a chosen pace. It is a dashboard's ui.Feed and ui.Player, and is safe
// for concurrent use. A seek folds the file again from the nearest checkpoint.
type Player struct {
	newest      chan *view.Snapshot
	wake        chan struct{}
	checkpoints checkpoints
	// These three belong to Run. During a seek, cursor is not the one shown until it has caught up.
	cursor *cursor
	due    time.Time
	err    error

	mu    sync.Mutex
	shown *cursor
	// at is the time of the snapshot shown, and before that of the tick before it.
	before, at time.Time
	ended      bool
	index      index

	paused bool
	speed  float64
	// goal is the time being sought, if any. steps and jumps have been asked for and not made yet.
	goal  time.Time
	steps int
	jumps []bool
}

// Open returns a player that stands at a recording's first snapshot. Run must follow.
func Open(ctx context.Context, path string) (*Player, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil, fmt.Errorf("%s cannot be read twice, which seeking needs: save it to a file, or use --json", path)
	}
	c, err := atFirstTick(ctx, path)
	if err != nil {
		return nil, err
	}
	p := &Player{newest: make(chan *view.Snapshot, 1), wake: make(chan struct{}, 1), cursor: c, speed: 1}
	p.checkpoints.spacing, p.checkpoints.budget = checkpointSpacing, checkpointBudget
	p.index = index{start: c.snapshot.Time, end: c.snapshot.Time}
	p.show()
	return p, nil
}

// Run plays until ctx ends. It returns the last snapshot shown, and the damage that it ran into, if any.
func (p *Player) Run(ctx context.Context) (*view.Snapshot, error) {
	var indexing sync.WaitGroup
	path := p.cursor.path
	indexing.Go(func() { p.buildIndex(ctx, path) })
	for ctx.Err() == nil {
		p.move(ctx)
	}
	indexing.Wait()
	p.cursor.close()
	return p.shown.snapshot, p.err
}

// move does the one thing that is needed next.
func (p *Player) move(ctx context.Context) {
	p.mu.Lock()
	p.resolveJumps()
	goal, stepping, paused := p.goal, p.steps > 0 && p.goal.IsZero(), p.paused
	if stepping {
		p.steps--
	}
	p.mu.Unlock()

	switch c := p.cursor; {
	case goal.IsZero() && !stepping && (paused || time.Now().Before(p.due)):
		p.wait(ctx, paused)
	case goal.IsZero():
		if p.advance(ctx) {
			p.show()
		}
	case !goal.After(c.before):
		p.restart(ctx, goal)
	case goal.After(c.snapshot.Time) && !c.ended:
		if !p.skipTowards(goal) {
			p.advance(ctx)
		}
	default:
		p.arrive(goal)
	}
}

func (p *Player) wait(ctx context.Context, paused bool) {
	var due <-chan time.Time
	if !paused {
		due = time.After(time.Until(p.due))
	}
	select {
	case <-due:
	case <-p.wake:
	case <-ctx.Done():
	}
}

func (p *Player) advance(ctx context.Context) (ok bool) {
	if p.cursor.ended {
		return true
	}
	err := p.cursor.advance(ctx)
	if ctx.Err() != nil {
		return false
	}
	switch {
	case errors.Is(err, io.EOF) && p.cursor.reader.Cut():
		p.cursor.warn("the recording was cut short here")
	case err != nil && !errors.Is(err, io.EOF):
		p.err = err
		p.cursor.warn("the recording cannot be read past this point")
	}
	return true
}

// skipTowards goes to a checkpoint ahead, unless folding on from here is as quick.
func (p *Player) skipTowards(goal time.Time) bool {
	nearest, _ := p.checkpoints.latestBefore(goal)
	if previous, ok := p.checkpoints.latestBefore(nearest.at); !ok || previous.at.Before(p.cursor.snapshot.Time) {
		return false
	}
	c, err := nearest.resume(p.cursor.path)
	if err == nil {
		p.cursor.close()
		p.cursor = c
	}
	return err == nil
}

// restart goes back to the latest checkpoint before goal, or to the start.
func (p *Player) restart(ctx context.Context, goal time.Time) {
	var c *cursor
	var err error
	if nearest, ok := p.checkpoints.latestBefore(goal); ok {
		c, err = nearest.resume(p.cursor.path)
	} else {
		c, err = atFirstTick(ctx, p.cursor.path)
	}
	if err != nil { // the file was moved or changed: stay where we are
		p.cursor.warn("cannot go back: " + err.Error())
		p.control(func() { p.goal = time.Time{} })
		p.show()
		return
	}
	p.cursor.close()
	p.cursor = c
}

// arrive ends a seek, unless another has been asked for meanwhile.
func (p *Player) arrive(goal time.Time) {
	p.show()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.goal.Equal(goal) {
		p.goal = time.Time{}
	}
}

// show hands the cursor's snapshot to the dashboard. The next is due after as long as this one took live.
func (p *Player) show() {
	c := p.cursor
	p.mu.Lock()
	p.shown, p.before, p.at, p.ended = c, c.before, c.snapshot.Time, c.ended
	p.paused = p.paused || c.ended
	gap := p.at.Sub(p.before)
	if gap > longestGap {
		gap = 0
	}
	gap = time.Duration(float64(gap) / p.speed)
	p.mu.Unlock()

	// Counting from when it was due keeps the pace true, unless a pause or a seek came between.
	if now := time.Now(); now.Sub(p.due).Abs() > gap+10*time.Millisecond || now.Before(p.due) {
		p.due = now
	}
	p.due = p.due.Add(gap)
	select {
	case <-p.newest:
	default:
	}
	p.newest <- c.snapshot
}

// resolveJumps turns jumps into a goal, as far as the index can answer them yet. The caller holds mu.
func (p *Player) resolveJumps() {
	for len(p.jumps) > 0 {
		from, forward := p.destination(), p.jumps[0]
		if !forward && !p.paused {
			from = from.Add(-time.Duration(float64(jumpGrace) * p.speed))
		}
		to, known := p.index.jumpTarget(from, forward)
		if !known {
			return
		}
		if p.jumps = slices.Delete(p.jumps, 0, 1); !to.IsZero() {
			p.goal = to
		}
	}
}

// destination is where the player stands, or will once a seek is done. The caller holds mu.
func (p *Player) destination() time.Time {
	switch {
	case p.goal.IsZero():
		return p.at
	case p.index.whole && p.goal.After(p.index.end):
		return p.index.end
	}
	return p.goal
}
