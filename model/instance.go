package model

import (
	"cmp"
	"slices"

	"stormwatch/model/internal/text"
)

// instance is one process that counts streams: a server, a proxy, or a probe.
type instance struct {
	key, name, preset string
	source            *source
	layer             *layer
	every             Millis
	down              string
	up                bool

	// joined and read are the times of its first and latest readings.
	joined, read instant
	// started is the process's own start time, and watched when we first read this process.
	started, watched instant
	restarts         int

	active, limit *int64
	// hasActive is set once it has exported its streams. low and high are their extremes since the last tick.
	hasActive        bool
	low, high        int64
	peak, highestCap int64

	accepted, shed, polls, originReads counter
	// arrivals counts every attempt, however it was answered.
	arrivals meter

	version *version
	hash    string

	usual usual
	// unwatched is set while the next change would span a time when Stormwatch was not running.
	unwatched bool
}

func (f *Fold) reading(s *source, at instant, r *Reading) {
	s.yielded = true
	in := s.instances[r.Instance]
	switch {
	case r.Removed:
		if in != nil {
			f.note(at, LogInfo, "%s is no longer listed", in.name)
			f.delist(in, at)
		}
	case r.Down != "":
		if in == nil {
			in = f.join(s, r, f.layerFor(r))
		}
		if in.down == "" {
			f.note(at, LogWarning, "%s is down: %s", in.name, r.Down)
		}
		in.down = Plain(r.Down)
	default:
		l := f.layerFor(r)
		if in != nil && in.layer != l { // it has been recognised, or another program answers now
			f.depart(in, at)
			in = nil
		}
		if in == nil {
			in = f.join(s, r, l)
		}
		f.update(in, at, r, 0)
	}
}

func (f *Fold) join(s *source, r *Reading, l *layer) *instance {
	in := &instance{key: r.Instance, name: cmp.Or(Plain(r.Instance), s.name), source: s, layer: l}
	s.instances[r.Instance] = in
	l.instances = append(l.instances, in)
	return in
}

// delist tells the detector of the streams that left with an instance, and have not turned up on another.
func (f *Fold) delist(in *instance, at instant) {
	f.depart(in, at)
	l, before := in.layer, streamsBefore(f.history, in.read)
	if l != f.layerOf(signalActive) || l.rank >= rankTap || in.active == nil || before == nil {
		return
	}
	if fell := min(*in.active, *before-l.gauges().active); fell > 0 {
		l.changes = append(l.changes, change{instance: in, from: in.read, at: at, seen: f.latest, ended: fell, fell: fell})
	}
}

func (f *Fold) depart(in *instance, at instant) {
	delete(in.source.instances, in.key)
	in.layer.instances = slices.DeleteFunc(in.layer.instances, func(other *instance) bool { return other == in })
	if in.active != nil && *in.active > 0 {
		in.layer.lost = max(in.layer.lost, in.read)
	}
	if in.layer == f.layerOf(signalActive) && in.read != 0 {
		f.pressure.departed(in, at)
	}
}

// update takes a reading. unanswered counts the attempts that only a probe can see.
func (f *Fold) update(in *instance, at instant, r *Reading, unanswered int64) {
	if at < in.read {
		return // an old sample would look like a reset
	}
	var started instant
	if !r.Started.IsZero() {
		started = instantOf(r.Started)
	}
	first := in.read == 0
	restarted := !first && in.restartedAt(started, r)
	if first || restarted {
		in.watched = at
	}
	if restarted {
		in.restarts++
		in.accepted.series, in.shed.series, in.polls.series, in.originReads.series = nil, nil, nil, nil
		f.note(at, LogRestart, "%s restarted", in.name)
	}
	// All that a process counted happened within the run, if the process began within it.
	beganInRun := in.layer.first != 0 && started > in.layer.first && started <= at
	baseline := first && !beganInRun

	c := change{instance: in, from: in.read, at: at, seen: f.latest}
	c.accepted, c.shed = in.accepted.read(at, r.Accepted, baseline), in.shed.read(at, r.Shed, baseline)
	in.arrivals.add(at, c.accepted+c.shed+unanswered, r.Accepted != nil)
	f.pressure.polled(at, c.from, in.polls.read(at, r.Polls, baseline), in.originReads.read(at, r.OriginReads, baseline), r.OriginReads != nil)
	f.pressure.checkCap(in, r, f.storms.count)
	c.measure(r, restarted)

	in.joined, in.read, in.started, in.down = cmp.Or(in.joined, at), at, cmp.Or(started, in.started), ""
	in.preset, in.every = Plain(r.Preset), cmp.Or(r.Every, in.every)
	in.version, in.hash = f.roster.versions.sight(r.Version, at), Plain(r.Hash)
	in.setGauges(r)
	in.layer.absorb(c)
	f.countChange(c)
}

// restartedAt decides whether a reading comes from a new process.
func (in *instance) restartedAt(started instant, r *Reading) bool {
	if started == 0 || in.started == 0 || started == in.started {
		return false
	}
	// A start time that is derived from the boot time wobbles by a second when the clock is adjusted.
	// A true restart moves it by the old process's whole life.
	shift := started.since(in.started)
	return max(shift, -shift) > 2*second || shift >= in.read.since(in.watched) ||
		in.accepted.wentDown(r.Accepted) || in.shed.wentDown(r.Shed)
}

func (in *instance) setGauges(r *Reading) {
	if r.Active != nil {
		if in.active == nil || !in.up {
			in.low, in.high = *r.Active, *r.Active
		}
		in.low, in.high = min(in.low, *r.Active), max(in.high, *r.Active)
		in.hasActive, in.peak = true, max(in.peak, *r.Active)
	}
	if r.Cap != nil {
		in.highestCap = max(in.highestCap, *r.Cap)
	}
	in.active, in.limit = r.Active, r.Cap
}

func (f *Fold) instances() []Instance {
	described := []Instance{}
	for _, l := range f.layers {
		if l.rank >= rankTap {
			continue
		}
		from := len(described)
		for _, in := range l.instances {
			described = append(described, in.describe(f.now))
		}
		slices.SortFunc(described[from:], func(a, b Instance) int { return text.CompareNames(a.Name, b.Name) })
	}
	return described
}

func (in *instance) describe(now instant) Instance {
	d := Instance{
		Name: in.name, Layer: in.layer.name, Preset: in.preset, Up: in.up,
		Age: max(0, now.since(cmp.Or(in.read, now))), Version: in.version.String(), Restarts: in.restarts,
	}
	if !in.up {
		d.Error = cmp.Or(in.down, in.source.err, "no sample for "+d.Age.String())
		return d
	}
	d.Active, d.Cap = in.active, in.limit
	if rate, ok := in.shed.rate(); ok {
		d.ShedPerSecond = roundRate(rate)
	}
	if in.started != 0 {
		d.Uptime = new(max(0, now.since(in.started)))
	}
	return d
}
