// Package streams turns the readings of servers, proxies and probes into levels and flows.
package streams

import (
	"cmp"
	"maps"
	"slices"

	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/sources"
	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Tiers is every instance of a run, by layer. It is the state of this package.
type Tiers struct {
	run      *timeline.Run
	layers   []*Layer
	bySource map[*sources.Source]map[string]*instance
	load     loadTracker
	// fresh holds the changes that have not been handed on.
	fresh []Increment

	missing estimator.Estimate
	cover   cover
	// covered is set while probes follow nearly every client, and troubledAt is when one of those was last away.
	covered    bool
	troubledAt timeline.Instant

	// shedder is the layer that the headline refusals are those of, once another than the best has had them alone.
	shedder     *Layer
	streamsPeak *int64
	history     view.History
	// joined is when the last instance of the first round of readings did.
	joined timeline.Instant
}

// New returns tiers with no instance.
func New(run *timeline.Run) *Tiers {
	return &Tiers{run: run, bySource: map[*sources.Source]map[string]*instance{}}
}

// Layers returns them in order of preference.
func (t *Tiers) Layers() []*Layer { return t.layers }

// Primary returns the layer that the open streams are taken from, or nil.
func (t *Tiers) Primary() *Layer { return t.layerOf(signalActive) }

// Cadence is the time between the readings that the open streams come from.
func (t *Tiers) Cadence() observe.Millis {
	if l := t.Primary(); l != nil {
		return l.Cadence()
	}
	return timeline.Second
}

// layerOf returns the best layer that has ever exported a signal, or nil. When it is unreachable the
// figure has a gap: it does not jump to another layer's count.
func (t *Tiers) layerOf(s signal) *Layer {
	for _, l := range t.layers {
		if l.exports[s] {
			return l
		}
	}
	return nil
}

func (t *Tiers) layerFor(r *observe.Reading) *Layer {
	if r.Proxy {
		return t.layerNamed(cmp.Or(text.Plain(r.Preset), "proxy"), rankProxy)
	}
	return t.layerNamed("server", rankServer)
}

func (t *Tiers) layerNamed(name string, rank int) *Layer {
	i, found := slices.BinarySearchFunc(t.layers, name, func(l *Layer, name string) int {
		return cmp.Or(cmp.Compare(l.rank, rank), cmp.Compare(l.name, name))
	})
	if !found {
		t.layers = slices.Insert(t.layers, i, &Layer{run: t.run, name: name, rank: rank})
	}
	return t.layers[i]
}

// Probed makes a probe an instance of its own layer, for when no server gives a figure.
func (t *Tiers) Probed(s *sources.Source, at timeline.Instant, page *observe.ProbePage, unanswered int64) {
	// A new epoch is a new series, and so counts from zero.
	series := func(n *int64) observe.Counters {
		if n == nil {
			return nil
		}
		return observe.Counters{page.Epoch: float64(*n)}
	}
	r := observe.Reading{
		Active: new(page.Streams), Pending: page.Pending, Accepted: series(&page.Accepted), Shed: series(&page.Shed),
		Abandoned: series(page.Abandoned), HungUp: series(page.Left),
	}
	kind, rank := observe.ProbeFleet, rankFleet
	switch page.Kind {
	case observe.ProbeTap:
		kind, rank = page.Kind, rankTap
	case observe.ProbeLog:
		kind, rank, r.Active = page.Kind, rankLog, nil
		r.Attempts = series(page.Attempts)
	}
	in := t.bySource[s][""]
	if in == nil {
		in = t.join(s, "", t.layerNamed(string(kind), rank))
	}
	if at >= in.heard {
		in.heard = at
		t.update(in, at, &r, sameProcess, probed{unanswered, in.logged.read(at, series(page.Ended), in.read == 0)})
	}
	if page.LateAccepts { // totals that rise as streams end give no rate of arrivals
		in.meter(signalAccepted).present, in.arrivals.present = false, false
	}
}

// Checked takes the answer of a health endpoint.
func (t *Tiers) Checked(status int) { t.load.checked(status) }

// Unhealthy reports whether the latest health check failed.
func (t *Tiers) Unhealthy() bool { return t.load.unhealthy }

// Remove drops the instances of a source that is no longer listed.
func (t *Tiers) Remove(s *sources.Source, at timeline.Instant) {
	instances := t.bySource[s]
	for _, key := range slices.Sorted(maps.Keys(instances)) {
		t.delist(instances[key], at)
	}
}

// LookAway keeps hours of ordinary drift, while Stormwatch was not running, from reading as one change.
func (t *Tiers) LookAway() {
	for _, l := range t.layers {
		l.changes = nil
		for _, in := range l.instances {
			in.unwatched, in.continuity = true, continuity{}
		}
	}
}

// Tick brings every layer up to the present.
func (t *Tiers) Tick() {
	primary := t.Primary()
	for _, l := range t.layers {
		l.primary = l == primary
		l.tick()
	}
}

// Close ends the stretch of history since the previous tick.
func (t *Tiers) Close(previous timeline.Instant, s *view.Snapshot, arrivals *Layer) {
	t.load.tick(t, s)
	if t.run.Now > previous {
		t.remember(t.point(previous, s, arrivals))
	}
	for _, l := range t.layers {
		l.resetExtremes()
	}
	s.History = slices.Clip(t.history)
}

// Version is the state that one server holds.
type Version struct {
	Text, Hash string
	Up         bool
	Read       timeline.Instant
}

// Versions lists the servers that export one.
func (t *Tiers) Versions() (versions []Version) {
	for _, l := range t.layers {
		for _, in := range l.instances {
			if in.version != "" {
				versions = append(versions, Version{in.version, in.hash, in.up, in.read})
			}
		}
	}
	return versions
}

// Evidence fills in what the servers' figures showed.
func (t *Tiers) Evidence(e *view.Evidence) {
	e.Pressure = t.load.Pressure
	e.CrashLoop = t.crashLoop()
}

func orZero[N int64 | float64](n *N) N {
	if n == nil {
		return 0
	}
	return *n
}
