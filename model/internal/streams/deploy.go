package streams

import (
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/view"
)

// A deploy is over when no instance has drained for this long, or for three readings.
const deployPause = 90 * timeline.Second

// deploy follows a run of drains.
type deploy struct {
	began timeline.Instant
	total int
	// drained holds the latest drain of each instance, and logged how many of them the log has as done.
	drained []*decline
	logged  int
}

// drains takes a drain that has been confirmed.
func (p *deploy) drains(l *Layer, d *decline, holders int) {
	if p.began == 0 && l.troubled {
		return // in a storm, servers empty for other reasons
	}
	if p.began == 0 {
		p.began, p.total = d.began, holders
	}
	if slices.ContainsFunc(p.drained, func(other *decline) bool { return other.name == d.name }) {
		return // every proxy sees the same server
	}
	p.drained = append(p.drained, d)
	if d.unseen {
		l.note(d.began, "deploy or crash: the %s of %s moved between two readings", text.CountOf(d.top, "stream"), d.name)
	} else {
		l.note(d.began, "deploy: %s is draining %s", d.name, text.CountOf(d.top, "stream"))
	}
}

func (p *deploy) done() (n int) {
	for _, d := range p.drained {
		if d.finished {
			n++
		}
	}
	return n
}

func (p *deploy) tick(l *Layer) {
	if p.began == 0 {
		return
	}
	now, last := l.run.Now, p.began
	p.drained = slices.DeleteFunc(p.drained, func(d *decline) bool { return !d.drain })
	for _, d := range p.drained {
		last = max(last, d.last)
	}
	p.total = max(p.total, len(p.drained))
	done := p.done()
	if done > p.logged {
		p.logged = done
		l.note(last, "deploy: %d of %s drained", done, text.CountOf(p.total, "instance"))
	}
	if pause := now.Since(last); pause > max(deployPause, 3*l.cadence) || (done == p.total && pause > max(Window, l.cadence)) {
		l.note(last, "deploy ended: %d of %s drained", done, text.CountOf(p.total, "instance"))
		*p = deploy{}
	}
}

func (p *deploy) describe() *view.Deploy {
	if p.began == 0 {
		return nil
	}
	return &view.Deploy{Began: p.began.Time(), Done: p.done(), Total: p.total}
}

// note logs a step of a deploy. A proxy sees the same deploy as its servers, so only one layer tells of it.
func (l *Layer) note(at timeline.Instant, format string, args ...any) {
	if l.primary {
		l.run.Note(at, view.LogDeploy, format, args...)
	}
}
