// Package verdict judges a drill: observations and snapshots in, the outcome of each check out. It reads no clock.
package verdict

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// With no snapshot for this long, Stormwatch was stopped, asleep or starved, and may have missed anything.
const blindAfter = 5 * time.Second

// Evidence is what a drill has seen since its first step. It is not safe for concurrent use.
type Evidence struct {
	// first is the snapshot that the steps began on, and nil until they have.
	first, last *view.Snapshot
	frozen      bool
	// health and probes name the sources of those kinds.
	health, probes map[string]bool

	recovery
	// disturbed is set once a fault has hit, or a storm was seen. miss names a cut that hit nobody.
	disturbed bool
	miss      string
	faultsEnd time.Time

	streamsPeak, arrivalsPeak *float64
	gonePeak                  int
	// lastShed is the snapshot in which the shed total last rose.
	lastShed time.Time
	// raised holds each finding that was ever raised, with its latest evidence.
	raised []view.Finding

	// gaps are the server-side sources that went unread, by name.
	gaps  map[string]gap
	blind time.Duration

	// The last two are set for the verdict: the findings that must appear, and whether the drill ended early.
	required []string
	cutShort bool
}

type gap struct {
	why string
	// restarts is the instance's count when it went unread.
	restarts int
}

// NewEvidence returns evidence that has seen nothing.
func NewEvidence() *Evidence {
	return &Evidence{health: map[string]bool{}, probes: map[string]bool{}, gaps: map[string]gap{}}
}

// Begin marks the first step. Call it after a snapshot.
func (e *Evidence) Begin() {
	e.first, e.recovery = e.last, recovery{awaitingStorm: true, seen: map[string]bool{}}
	e.see(versionOf(e.last))
	if e.last.Storm != nil {
		e.storms = e.last.Storm.Number
	}
}

// Freeze ends the watching, so that the cleanup is not judged.
func (e *Evidence) Freeze() { e.frozen = true }

// Missed notes that something which was to cut streams hit nobody.
func (e *Evidence) Missed(what string) {
	if !e.frozen {
		e.miss = cmp.Or(e.miss, what)
	}
}

// ExpectStorm notes a command or request of the user's, which may be what drops the streams.
func (e *Evidence) ExpectStorm() { e.awaitingStorm = true }

// CanBlame reports whether a shortfall that is measured now is the system's.
func (e *Evidence) CanBlame() bool { return e.untested() == "" && e.clientDoubt() == "" && !e.frozen }

// Observe takes each observation of the run.
func (e *Evidence) Observe(o observe.Observation) {
	switch {
	case o.Health != nil:
		e.health[o.Source] = true
	case o.Probe != nil:
		e.probes[o.Source] = true
	case o.Acted != nil && o.Acted.Error == "" && e.first != nil && !e.frozen:
		e.acted(o.At, o.Acted)
	}
}

func (e *Evidence) acted(at time.Time, acted *observe.Acted) {
	switch a := acted.Action; a.Kind {
	case observe.ActionPublish:
		e.published(at, versionOf(e.last))
	case observe.ActionDrop, observe.ActionOutage, observe.ActionDrain, observe.ActionBlackhole:
		if acted.Affected == 0 {
			e.miss = cmp.Or(e.miss, "the "+string(a.Kind))
			return
		}
		e.disturbed = true
		e.cutAt(at, string(a.Kind))
	case observe.ActionIdleTimeout, observe.ActionAcceptClose, observe.ActionCap:
		e.disturbed = e.disturbed || e.last.Clients.Streaming > 0 || (e.last.Streams.Active != nil && *e.last.Streams.Active > 0)
	}
}

// Add takes each snapshot of the run.
func (e *Evidence) Add(s *view.Snapshot) {
	if e.frozen {
		return
	}
	if e.first != nil {
		e.absorb(s)
	}
	e.last = s
}

func (e *Evidence) absorb(s *view.Snapshot) {
	if since := s.Time.Sub(e.last.Time); since > blindAfter {
		e.blind = max(e.blind, since)
	}
	if s.Storm != nil && s.Storm.Number > e.storms {
		e.storms, e.disturbed = s.Storm.Number, true
		if e.awaitingStorm && s.Storm.Onset.After(e.cut) {
			e.cutAt(s.Storm.Onset, "storm's onset")
		}
	}
	if len(s.Faults) > 0 {
		e.faultsEnd = s.Time
	}
	if shedBetween(e.last, s) > 0 {
		e.lastShed = s.Time
	}
	e.follow(s, e.first.Clients.Total)
	e.takePeaks(s)
	e.takeGaps(s)
	for _, f := range s.Findings {
		e.raised = append(slices.DeleteFunc(e.raised, func(old view.Finding) bool { return old.Title() == f.Title() }), f)
	}
}

func (e *Evidence) takePeaks(s *view.Snapshot) {
	raise := func(peak **float64, value float64) {
		if !math.IsNaN(value) && (*peak == nil || value > **peak) {
			*peak = &value
		}
	}
	e.gonePeak = max(e.gonePeak, s.Clients.Gone)
	if n := len(s.History); n > 0 { // its newest point has the extremes of the readings between ticks
		raise(&e.streamsPeak, s.History[n-1].ActiveHigh)
		// Clients' own times give the exact busiest second, where the rate is that between two reads.
		if s.Arrivals.Source != view.FromClients || s.Storm == nil || s.Storm.Recovered != nil {
			raise(&e.arrivalsPeak, s.History[n-1].Arrivals)
		}
	}
	if s.Storm != nil && !s.Storm.Onset.Before(e.first.Time.Add(-time.Second)) && s.Arrivals.PeakPerSecond != nil {
		raise(&e.arrivalsPeak, *s.Arrivals.PeakPerSecond)
	}
}

// takeGaps forgives an instance that comes back restarted, or leaves for good: it held no streams meanwhile.
func (e *Evidence) takeGaps(s *view.Snapshot) {
	listed := map[string]bool{}
	note := func(name string, up bool, why string, restarts int) {
		listed[name] = true
		old, open := e.gaps[name]
		switch {
		case open && restarts > old.restarts:
			delete(e.gaps, name)
		case !up && !open && why != "": // without a reason, it is new and its first read is under way
			e.gaps[name] = gap{why, restarts}
		}
	}
	for _, in := range s.Instances {
		note(in.Name, in.Up, in.Error, in.Restarts)
	}
	for _, source := range s.Sources {
		if !listed[source.Name] && !e.health[source.Name] && !e.probes[source.Name] {
			note(source.Name, source.Up && source.Warning == "", cmp.Or(source.Error, source.Warning), 0)
		}
	}
	maps.DeleteFunc(e.gaps, func(name string, _ gap) bool { return !listed[name] })
}

// ReadAfter reports whether every reading in a snapshot was taken after a time.
func ReadAfter(s *view.Snapshot, t time.Time) bool {
	stale := func(in view.Instance) bool { return in.Up && !s.Time.Add(-in.Age.Duration()).After(t) }
	return s.Time.After(t) && !slices.ContainsFunc(s.Instances, stale) && (s.Clients.Total == 0 || s.Clients.AsOf.After(t))
}
