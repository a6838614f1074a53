package replay

import (
	"time"

	"stormwatch/model/view"
	"stormwatch/ui"
)

// control changes what the player is asked to do, and wakes it.
func (p *Player) control(change func()) {
	p.mu.Lock()
	change()
	p.mu.Unlock()
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// TogglePause pauses or plays. At the end, it plays again from the start.
func (p *Player) TogglePause() {
	p.control(func() {
		if p.paused = !p.paused; p.ended && p.goal.IsZero() {
			p.goal = p.index.start
		}
	})
}

// Step pauses and moves on by one tick.
func (p *Player) Step() { p.control(func() { p.paused, p.steps = true, p.steps+1 }) }

// Faster doubles the speed.
func (p *Player) Faster() { p.control(func() { p.speed = min(2*p.speed, fastest) }) }

// Slower halves the speed.
func (p *Player) Slower() { p.control(func() { p.speed = max(p.speed/2, slowest) }) }

// Seek moves by a time, and by one tick at least.
func (p *Player) Seek(by time.Duration) {
	p.control(func() {
		goal := p.destination().Add(by)
		if by < 0 && goal.After(p.before) && p.goal.IsZero() {
			goal = p.before
		}
		if p.goal = goal; goal.Before(p.index.start) {
			p.goal = p.index.start
		}
	})
}

// SkipTo moves on to a time, if that is ahead.
func (p *Player) SkipTo(t time.Time) {
	p.control(func() {
		if t.After(p.destination()) {
			p.goal = t
		}
	})
}

// Jump goes to the next or the previous storm or mark. With none ahead it stays, and with none behind it
// goes to the start.
func (p *Player) Jump(forward bool) { p.control(func() { p.jumps = append(p.jumps, forward) }) }

// Position says where the player stands. The length grows until the file has been read once.
func (p *Player) Position() ui.Position {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := p.destination().Sub(p.index.start)
	return ui.Position{At: at, Length: max(at, p.index.end.Sub(p.index.start)), Speed: p.speed, Paused: p.paused}
}

// Snapshots holds the newest snapshot.
func (p *Player) Snapshots() <-chan *view.Snapshot { return p.newest }

// Clients returns a page of the client table.
func (p *Player) Clients(q view.ClientQuery) view.ClientPage {
	c := p.shownCursor()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.analyzer.Clients(q)
}

// Client returns one client with its history.
func (p *Player) Client(id string) (view.ClientDetail, bool) {
	c := p.shownCursor()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.analyzer.Client(id)
}

func (p *Player) shownCursor() *cursor {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shown
}
