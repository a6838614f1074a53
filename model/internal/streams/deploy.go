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
	// replaced names the instances that restarted all but empty, some with too few streams to be seen draining.
	replaced map[string]bool
}

// drains takes a drain that has been confirmed.
func (p *deploy) drains(l *Layer, d *decline, holders int) {
	if p.began == 0 && l.troubled {
		return // in a storm, servers empty for other reasons
	}
	if p.began == 0 {
		p.began, p.total, p.replaced = d.began, holders-l.spares(d.began), map[string]bool{}
	}
	if slices.ContainsFunc(p.drained, func(other *decline) bool { return other.holder.name == d.holder.name }) {
		return // every proxy sees the same server
	}
	p.drained = append(p.drained, d)
	if d.unseen {
		l.note(d.began, "deploy or crash: the %s of %s moved between two readings", text.CountOf(d.top, "stream"), d.holder.name)
	} else {
		l.note(d.began, "deploy: %s is draining %s", d.holder.name, text.CountOf(d.top, "stream"))
	}
}

// restarts takes an instance's restart, before its new streams are known.
func (p *deploy) restarts(in *instance) {
	if l := in.layer; p.began != 0 && !l.troubled && len(in.upstreams) == 0 && in.level*int64(p.total)*4 < l.gauges.active {
		p.replaced[in.name] = true
	}
}

// spares counts the instances that were started shortly before a drain, to take its streams.
func (l *Layer) spares(drain timeline.Instant) (n int) {
	for _, in := range l.instances {
		if in.joined.Since(l.first) > l.cadence && drain.Since(in.joined) <= deployPause && in.decline == nil {
			n++
		}
	}
	return n
}

func (p *deploy) done() int {
	n := len(p.replaced)
	for _, d := range p.drained {
		if d.finished && !p.replaced[d.holder.name] {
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
	done := p.done()
	p.total = max(p.total, len(p.drained), done)
	if done > p.logged {
		p.logged = done
		l.note(last, "deploy: %d of %s drained", done, text.CountOf(p.total, "instance"))
	}
	if pause := now.Since(last); pause > max(deployPause, 3*l.cadence) || (done == p.total && pause > max(Window, l.cadence)) {
		l.note(last, "deploy ended: %d of %s drained", done, text.CountOf(p.total, "instance"))
		*p = deploy{}
	}
}

// Deploying reports whether a run of drains is under way.
func (l *Layer) Deploying() bool { return l.deploy.began != 0 }

// BeforeDrains moves an onset back to before the drains that began after a time. A slow one takes a while to be sure of.
func (l *Layer) BeforeDrains(onset, after timeline.Instant) timeline.Instant {
	for _, d := range slices.Concat(l.declines, l.deploy.drained) {
		if from := d.began.Add(-l.cadence); from > after && l.isDrain(d) {
			onset = min(onset, from)
		}
	}
	return onset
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
