package streams

import (
	"cmp"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/view"
)

// A deploy is over when no instance has drained for this long, or for three readings.
const deployPause = 90 * timeline.Second

// deploy follows a run of servers that give up their streams in turn. It is a label, and changes no count.
type deploy struct {
	began, last timeline.Instant
	// finished says of each server that has had its turn whether that is over, and done counts those.
	finished            map[string]bool
	total, done, logged int
	// lone is the latest server to be emptied between two readings, outside a deploy. By itself, that may be a crash.
	lone turn
}

type turn struct {
	name        string
	at, started timeline.Instant
}

func (p *deploy) begin(l *Layer, at timeline.Instant, servers int) {
	if p.began == 0 {
		*p = deploy{began: at, last: at, total: servers - l.spares(at), finished: map[string]bool{}}
	}
}

// drains takes a server that is seen to drain.
func (p *deploy) drains(l *Layer, s *server, servers int) {
	p.begin(l, s.decline.began, servers)
	p.last = max(p.last, s.decline.last)
	if _, known := p.finished[s.name]; !known { // Every proxy sees the same server.
		p.finished[s.name] = false
		l.note(s.decline.began, "deploy: %s is draining %s", s.name, text.CountOf(s.decline.top, "stream"))
	}
	if s.level == 0 {
		p.finish(s.name, s.decline.last)
	}
}

// turn takes a server that was emptied between two readings, which a drain would fit between. It takes a second
// server, at another time, to make that a deploy.
func (p *deploy) turn(l *Layer, name string, at, started timeline.Instant) {
	first, apart := p.lone, at.Since(p.lone.at) > l.cadence
	if first.started != 0 && started != 0 {
		apart = max(started.Since(first.started), first.started.Since(started)) > together
	}
	if p.began == 0 && first.name != name && apart && at.Since(first.at) <= max(deployPause, 3*l.cadence) && at.Since(l.lastAllDown) > deployPause {
		p.begin(l, cmp.Or(first.started, first.at), l.reporting)
		l.note(p.began, "deploy: %s and then %s were replaced between two readings", first.name, name)
		p.finish(first.name, at)
	}
	p.lone = turn{name, at, started}
	p.finish(name, at)
}

// finish ends a server's turn, if there is a deploy.
func (p *deploy) finish(name string, at timeline.Instant) {
	if p.began != 0 && !p.finished[name] {
		p.finished[name], p.done, p.last = true, p.done+1, max(p.last, at)
	}
}

// spares counts the instances that were started shortly before a drain, to take its streams.
func (l *Layer) spares(drain timeline.Instant) (n int) {
	for _, in := range l.instances {
		if in.joined.Since(l.first) > l.cadence && drain.Since(in.joined) <= deployPause && !in.decline.steep {
			n++
		}
	}
	return n
}

func (p *deploy) tick(l *Layer) {
	if p.began == 0 {
		return
	}
	p.total = max(p.total, len(p.finished))
	if p.done > p.logged {
		p.logged = p.done
		l.note(p.last, "deploy: %d of %s drained", p.done, text.CountOf(p.total, "instance"))
	}
	if pause := l.run.Now.Since(p.last); pause > max(deployPause, 3*l.cadence) || (p.done == p.total && pause > max(Window, l.cadence)) {
		l.note(p.last, "deploy ended: %d of %s drained", p.done, text.CountOf(p.total, "instance"))
		*p = deploy{}
	}
}

func (p *deploy) describe() *view.Deploy {
	if p.began == 0 {
		return nil
	}
	return &view.Deploy{Began: p.began.Time(), Done: p.done, Total: p.total}
}

// note logs a step of a deploy. A proxy sees the same deploy as its servers, so only one layer tells of it.
func (l *Layer) note(at timeline.Instant, format string, args ...any) {
	if l.primary {
		l.run.Note(at, view.LogDeploy, format, args...)
	}
}
