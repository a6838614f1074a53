package streams

import (
	"cmp"
	"slices"

	"stormwatch/model/internal/sources"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// instance is one process that counts streams: a server, a proxy, or a probe.
type instance struct {
	key, name, preset string
	source            *sources.Source
	layer             *Layer
	every             observe.Millis
	down              string
	up                bool

	// joined and read are the times of its first and latest readings.
	joined, read timeline.Instant
	// started is the process's own start time, and watched when we first read this process.
	started, watched timeline.Instant
	restarts         int

	active, limit *int64
	// hasActive is set once it has exported its streams. low and high are their extremes since the last tick.
	hasActive        bool
	low, high        int64
	peak, highestCap int64

	accepted, shed, polls, originReads counter
	// arrivals counts every attempt, however it was answered.
	arrivals meter

	version, hash string

	usual usual
	// unwatched is set while the next change would span a time when Stormwatch was not running.
	unwatched bool
}

// Read takes a reading.
func (t *Tiers) Read(s *sources.Source, at timeline.Instant, r *observe.Reading) {
	s.Yielded = true
	in := t.byKey[instanceKey{s, r.Instance}]
	switch {
	case r.Removed:
		if in != nil {
			t.run.Note(at, view.LogInfo, "%s is no longer listed", in.name)
			t.delist(in, at)
		}
	case r.Down != "":
		if in == nil {
			in = t.join(s, r, t.layerFor(r))
		}
		if in.down == "" {
			t.run.Note(at, view.LogWarning, "%s is down: %s", in.name, r.Down)
		}
		in.down = text.Plain(r.Down)
	default:
		l := t.layerFor(r)
		if in != nil && in.layer != l { // it has been recognised, or another program answers now
			t.depart(in, at)
			in = nil
		}
		if in == nil {
			in = t.join(s, r, l)
		}
		t.update(in, at, r, 0)
	}
}

func (t *Tiers) join(s *sources.Source, r *observe.Reading, l *Layer) *instance {
	in := &instance{key: r.Instance, name: cmp.Or(text.Plain(r.Instance), s.Name), source: s, layer: l}
	t.byKey[instanceKey{s, r.Instance}] = in
	l.instances = append(l.instances, in)
	return in
}

// delist tells the detector of the streams that left with an instance, and have not turned up on another.
func (t *Tiers) delist(in *instance, at timeline.Instant) {
	t.depart(in, at)
	l, before := in.layer, streamsBefore(t.history, in.read)
	if l != t.layerOf(signalActive) || l.rank >= rankTap || in.active == nil || before == nil {
		return
	}
	if fell := min(*in.active, *before-l.gauges().active); fell > 0 {
		l.changes = append(l.changes, change{instance: in, from: in.read, at: at, seen: t.run.Latest, ended: fell, fell: fell})
	}
}

func (t *Tiers) depart(in *instance, at timeline.Instant) {
	delete(t.byKey, instanceKey{in.source, in.key})
	in.layer.instances = slices.DeleteFunc(in.layer.instances, func(other *instance) bool { return other == in })
	if in.active != nil && *in.active > 0 {
		in.layer.lost = max(in.layer.lost, in.read)
	}
	if in.layer == t.layerOf(signalActive) && in.read != 0 {
		t.load.departed(in, at)
	}
}

// update takes a reading. unanswered counts the attempts that only a probe can see.
func (t *Tiers) update(in *instance, at timeline.Instant, r *observe.Reading, unanswered int64) {
	if at < in.read {
		return // an old sample would look like a reset
	}
	var started timeline.Instant
	if !r.Started.IsZero() {
		started = timeline.InstantOf(r.Started)
	}
	first := in.read == 0
	restarted := !first && in.restartedAt(started, r)
	if first || restarted {
		in.watched = at
	}
	if restarted {
		in.restarts++
		in.accepted.series, in.shed.series, in.polls.series, in.originReads.series = nil, nil, nil, nil
		t.run.Note(at, view.LogRestart, "%s restarted", in.name)
	}
	// All that a process counted happened within the run, if the process began within it.
	beganInRun := in.layer.first != 0 && started > in.layer.first && started <= at
	baseline := first && !beganInRun

	c := change{instance: in, from: in.read, at: at, seen: t.run.Latest}
	c.accepted, c.shed = in.accepted.read(at, r.Accepted, baseline), in.shed.read(at, r.Shed, baseline)
	in.arrivals.add(at, c.accepted+c.shed+unanswered, r.Accepted != nil)
	t.load.polled(at, c.from, in.polls.read(at, r.Polls, baseline), in.originReads.read(at, r.OriginReads, baseline), r.OriginReads != nil)
	t.load.checkCap(in, r, t.storms)
	c.measure(r, restarted)

	in.joined, in.read, in.started, in.down = cmp.Or(in.joined, at), at, cmp.Or(started, in.started), ""
	in.preset, in.every = text.Plain(r.Preset), cmp.Or(r.Every, in.every)
	in.version, in.hash = r.Version, text.Plain(r.Hash)
	in.setGauges(r)
	in.layer.absorb(c)
	t.fresh = append(t.fresh, c)
}

// restartedAt decides whether a reading comes from a new process.
func (in *instance) restartedAt(started timeline.Instant, r *observe.Reading) bool {
	if started == 0 || in.started == 0 || started == in.started {
		return false
	}
	// A start time that is derived from the boot time wobbles by a second when the clock is adjusted.
	// A true restart moves it by the old process's whole life.
	shift := started.Since(in.started)
	return max(shift, -shift) > 2*timeline.Second || shift >= in.read.Since(in.watched) ||
		in.accepted.wentDown(r.Accepted) || in.shed.wentDown(r.Shed)
}

func (in *instance) setGauges(r *observe.Reading) {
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

func (t *Tiers) instances() []view.Instance {
	described := []view.Instance{}
	for _, l := range t.layers {
		if l.rank >= rankTap {
			continue
		}
		from := len(described)
		for _, in := range l.instances {
			described = append(described, in.describe(t.run.Now))
		}
		slices.SortFunc(described[from:], func(a, b view.Instance) int { return text.CompareNames(a.Name, b.Name) })
	}
	return described
}

func (in *instance) describe(now timeline.Instant) view.Instance {
	d := view.Instance{
		Name: in.name, Layer: in.layer.name, Preset: in.preset, Up: in.up,
		Age: max(0, now.Since(cmp.Or(in.read, now))), Version: text.Plain(in.version), Restarts: in.restarts,
	}
	if !in.up {
		d.Error = cmp.Or(in.down, in.source.Err, "no sample for "+d.Age.String())
		return d
	}
	d.Active, d.Cap = in.active, in.limit
	if rate, ok := in.shed.rate(); ok {
		d.ShedPerSecond = text.RoundRate(rate)
	}
	if in.started != 0 {
		d.Uptime = new(max(0, now.Since(in.started)))
	}
	return d
}
