package streams

import (
	"cmp"

	"stormwatch/model/internal/ledger"
	"stormwatch/model/internal/sources"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// instance is one process that counts streams: a server, a proxy, or a probe.
type instance struct {
	key, preset, route string
	source             *sources.Source
	layer              *Layer
	every              observe.Millis
	down               string
	// gone is set once it is delisted, and retired while it is down after handing over its streams.
	up, gone, retired bool

	// joined and read are the times of the first and latest readings that were taken, and heard that of the
	// latest to arrive.
	joined, read, heard timeline.Instant
	// started is the process's own start time, and watched when we first read this process.
	started, watched timeline.Instant
	restarts         int
	// crashes are the times of its restarts that no drain came before.
	crashes []timeline.Instant
	// unmoved is how many streams should have opened or closed since any last did.
	unmoved float64
	// failed counts the scrapes in a row that it has not answered.
	failed     int
	lastShed   timeline.Instant
	continuity continuity

	active, pending, limit *int64
	// hasActive is set once it has exported its streams. low and high are their extremes since the last tick.
	hasActive        bool
	low, high        int64
	peak, highestCap int64
	// server has its streams as last known, and unbalanced the admissions since then.
	server
	unbalanced int64
	upstreams  []*server
	parts      []*part

	counters [counterCount]counter
	// logged counts the streams that a log has as ended.
	logged counter
	// arrivals counts every attempt that is known of. It, abandoned and ended are worked out from the counters.
	arrivals, abandoned, ended meter

	version, hash string
	// unwatched is set while the next change would say nothing, as after hours of sleep.
	unwatched bool
}

// The counters of an instance.
const (
	acceptedCounter = iota
	shedCounter
	attemptCounter
	abandonedCounter
	hungUpCounter
	pollCounter
	originReadCounter
	counterCount
)

func countersOf(r *observe.Reading) [counterCount]observe.Counters {
	return [...]observe.Counters{r.Accepted, r.Shed, r.Attempts, r.Abandoned, r.HungUp, r.Polls, r.OriginReads}
}

// Read takes a reading.
func (t *Tiers) Read(s *sources.Source, at timeline.Instant, r *observe.Reading) {
	s.Yielded = true
	in := t.bySource[s][r.Instance]
	switch {
	case r.Removed:
		if in != nil {
			t.run.Note(at, view.LogInfo, "%s is no longer listed", in.name)
			t.delist(in, at)
		}
	case r.Down != "":
		if in == nil {
			in = t.join(s, r.Instance, t.layerFor(r))
		}
		if in.down == "" {
			t.run.Note(at, view.LogWarning, "%s is down: %s", in.name, r.Down)
		}
		in.down, in.failed = text.Plain(r.Down), in.failed+1
	default:
		l := t.layerFor(r)
		if in != nil && in.layer != l { // it has been recognised, or another program answers now
			t.depart(in, at)
			in = nil
		}
		if in == nil {
			in = t.join(s, r.Instance, l)
		}
		t.screen(in, at, r)
	}
}

func (t *Tiers) join(s *sources.Source, key string, l *Layer) *instance {
	in := &instance{key: key, server: server{name: cmp.Or(text.Plain(key), s.Name)}, source: s, layer: l}
	if t.bySource[s] == nil {
		t.bySource[s] = map[string]*instance{}
	}
	t.bySource[s][key] = in
	l.instances = append(l.instances, in)
	return in
}

// delist takes an instance that discovery no longer lists.
func (t *Tiers) delist(in *instance, at timeline.Instant) {
	t.depart(in, at)
	l := in.layer
	if l.IsProbe() || in.retired {
		return
	}
	if in.up && in.level > 0 && !in.decline.drain {
		l.departed = Departure{LastRead: in.read, Noticed: at, Streams: in.level, Delisted: true}
	}
	if in.up && l.loaded(in.level) && l.reporting > 1 && !in.decline.drain {
		l.deploy.turn(l, in.name, at, 0)
	}
	l.vacate(&in.server, at, left)
}

func (t *Tiers) depart(in *instance, at timeline.Instant) {
	if delete(t.bySource[in.source], in.key); len(t.bySource[in.source]) == 0 {
		delete(t.bySource, in.source)
	}
	in.gone = true
	in.leavePages((*ledger.Server).Remove)
	if in.layer == t.Primary() && in.read != 0 {
		t.load.departed(in, at)
	}
}

// probed counts what only a probe can see: attempts that were neither admitted nor shed, and a log's ended streams.
type probed struct{ unanswered, ended int64 }

// update takes a reading that has passed screening.
func (t *Tiers) update(in *instance, at timeline.Instant, r *observe.Reading, relation relation, probe probed) {
	l, started, first := in.layer, startOf(r), in.read == 0
	if first || relation != sameProcess {
		in.watched = at
	}
	if relation == restart {
		in.restarts++
		in.forgetSeries()
		t.run.Note(at, view.LogRestart, "%s restarted", in.name)
		l.incidents.add(restarted, in.name, cmp.Or(min(started, at), at))
	}
	if r.Unreadable != "" {
		t.doubt(in, at, r.Unreadable)
	}
	if first {
		in.joined, l.lastJoin = at, max(l.lastJoin, at)
	}
	// All that a process counted happened within the run, if the process began within it.
	beganInRun := l.first != 0 && started > l.first && started <= at
	baseline := (first && !beganInRun) || relation == otherProcess

	var grown [counterCount]int64
	admissionsKnown := r.Accepted != nil && (in.counters[acceptedCounter].present || first)
	for i, values := range countersOf(r) {
		in.counters[i].late = in.counters[i].late || r.Unreadable != ""
		grown[i] = in.counters[i].read(at, values, baseline)
	}
	t.load.polled(at, in.read, grown[pollCounter], grown[originReadCounter], r.OriginReads != nil)
	t.load.checkCap(in, r, l.Began(l.account.estimate))

	in.every = cmp.Or(r.Every, in.every)
	l.cadence = max(l.cadence, in.cadence())
	in.unwatched = in.unwatched || relation == otherProcess
	c := in.measure(at, r, &grown, probe.ended, relation == restart, admissionsKnown)
	c.seen = t.run.Latest
	in.count(&c, r, probe.unanswered)
	in.readParts(at, r.Parts, baseline)
	in.post(&c, r, beganInRun, relation == otherProcess && !first)
	in.move(&c, r)
	t.checkFrozen(in, &c)

	in.read, in.started, in.down, in.failed = at, cmp.Or(started, in.started), "", 0
	in.preset, in.route, in.version, in.hash = text.Plain(r.Preset), text.Plain(r.Route), r.Version, text.Plain(r.Hash)
	in.setGauges(r)
	l.absorb(c)
	t.fresh = append(t.fresh, c.increment())
}

// move takes an instance, and any servers behind it, to the streams of a reading.
func (in *instance) move(c *change, r *observe.Reading) {
	l := in.layer
	if len(r.Upstreams)+len(in.upstreams) > 0 {
		in.readUpstreams(c, r.Upstreams)
	}
	if r.Active == nil {
		return
	}
	if c.restarted { // All its streams are new.
		l.overlap.gained += *r.Active
	} else if c.from != 0 || l.first != 0 && c.at.Since(l.first) >= l.cadence {
		l.overlap.gained += max(0, *r.Active-in.level)
	}
	switch {
	case !c.watched || l.IsProbe() || (l.IsProxy() && !c.restarted):
		in.level, in.decline = *r.Active, decline{}
	case c.restarted:
		var started timeline.Instant
		if startOf(r) != in.started {
			started = startOf(r)
		}
		l.restart(in, c, started)
		in.level = *r.Active
	default:
		l.follow(&in.server, c, *r.Active, c.accepted)
	}
}

func (in *instance) forgetSeries() {
	for i := range in.counters {
		in.counters[i].series = nil
	}
	for _, p := range in.parts {
		p.accepted.series, p.shed.series = nil, nil
	}
}

func (in *instance) cadence() observe.Millis {
	return min(max(cmp.Or(in.every, in.source.Every, timeline.Second), 1), slowestCadence)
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
	in.active, in.pending, in.limit = r.Active, r.Pending, r.Cap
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
	if rate, ok := in.counters[shedCounter].rate(); ok {
		d.ShedPerSecond = text.RoundRate(rate)
	}
	if in.started != 0 {
		d.Uptime = new(max(0, now.Since(in.started)))
	}
	return d
}
