// Package streams turns the readings of servers, proxies and probes into figures.
package streams

import (
	"slices"

	"stormwatch/model/internal/sources"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Tiers is every instance of a run, by layer. It is the state of this package.
type Tiers struct {
	run    *timeline.Run
	layers []*Layer
	byKey  map[instanceKey]*instance
	load   loadTracker
	// fresh holds the changes that have not been handed on.
	fresh  []change
	storms int

	streamsPeak *int64
	peaks       flowPeaks
	history     view.History
}

type instanceKey struct {
	source *sources.Source
	name   string
}

// New returns tiers with no instance.
func New(run *timeline.Run) *Tiers { return &Tiers{run: run, byKey: map[instanceKey]*instance{}} }

// Probed makes a probe an instance of its own layer, for when no server gives a figure.
func (t *Tiers) Probed(s *sources.Source, at timeline.Instant, page *observe.ProbePage, unanswered int64) {
	r := observe.Reading{
		Active: new(page.Streams),
		// A new epoch is a new series, and so counts from zero.
		Accepted: observe.Counters{page.Epoch: float64(page.Accepted)}, Shed: observe.Counters{page.Epoch: float64(page.Shed)},
	}
	in := t.byKey[instanceKey{s, ""}]
	if in == nil {
		name, rank := observe.ProbeFleet, rankFleet
		if page.Kind == observe.ProbeTap {
			name, rank = observe.ProbeTap, rankTap
		}
		in = t.join(s, &r, t.layerNamed(string(name), rank))
	}
	t.update(in, at, &r, unanswered)
}

// Checked takes the answer of a health endpoint.
func (t *Tiers) Checked(status int) { t.load.checked(status) }

// Remove drops the instances of a source that is no longer listed.
func (t *Tiers) Remove(s *sources.Source, at timeline.Instant) {
	for _, l := range t.layers {
		for _, in := range slices.Clone(l.instances) {
			if in.source == s {
				t.delist(in, at)
			}
		}
	}
}

// LookAway says that Stormwatch was not running until now.
func (t *Tiers) LookAway() {
	for _, l := range t.layers {
		l.lookAway()
	}
}

// Tick decides which instances are up.
func (t *Tiers) Tick() {
	for _, l := range t.layers {
		l.judge(t.run.Now)
	}
}

// Describe fills in the figures. With unheard set, some source has never answered.
func (t *Tiers) Describe(s *view.Snapshot, unheard bool) {
	s.Instances, s.Health = t.instances(), t.load.healthRecord()
	t.figures(s, unheard)
}

// Close ends the stretch of history since the previous tick.
func (t *Tiers) Close(previous timeline.Instant, s *view.Snapshot, arrivals *Layer) {
	t.load.tick(t, s)
	if t.run.Now > previous {
		t.history = t.history.With(t.point(previous, s, arrivals))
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
	if l := t.layerOf(signalAccepted); l != nil {
		e.UsualArrivals = l.usually(func(u usual) float64 { return u.accepted })
	}
}

func orZero[N int64 | float64](n *N) N {
	if n == nil {
		return 0
	}
	return *n
}
