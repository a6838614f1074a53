// Package verdict judges a drill: observations and snapshots in, the outcome of each check out. It reads no clock.
package verdict

import (
	"cmp"
	"math"
	"slices"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// With no snapshot for this long, Stormwatch was stopped, asleep or starved, and may have missed anything.
const blindAfter = 5 * time.Second

// The streams that an action cut are seen to end within this long.
const ownLossesWithin = time.Second

// Evidence is what a drill has seen since its first step. It is not safe for concurrent use.
type Evidence struct {
	// first is the snapshot that the steps began on, and nil until they have.
	first, last *view.Snapshot
	frozen      bool
	coverage
	recovery
	// disturbed is set once a fault has hit, or a storm was seen. miss names a cut that hit nobody.
	disturbed bool
	miss      string
	faultsEnd time.Time

	streamsPeak, arrivalsPeak *float64
	gonePeak                  int
	// lastShed is the snapshot in which the shed total last rose. lastTimedShed leaves out a rise that
	// followed a gap, as its refusals may be older.
	lastShed, lastTimedShed time.Time
	// returned is set once the clients that the latest cut or fault sent away have come back.
	returned bool
	silent   silentClients
	// losses counts the streams that have ended since firstLoss. It starts again when a storm is awaited.
	losses    int
	firstLoss time.Time
	// ownLosses counts the streams that the latest action cut, and that no probe has yet shown to end.
	ownLosses int
	// usualLosses is how many were replaced each second before the first step.
	usualLosses float64
	// raised holds each finding that was ever raised, with its latest evidence.
	raised []view.Finding

	blind time.Duration
	// doubt is the first of the run's, which a snapshot keeps only for a while.
	doubt string

	// The last two are set for the verdict: the findings that must appear, and whether the drill ended early.
	required []string
	cutShort bool
}

// NewEvidence returns evidence that has seen nothing.
func NewEvidence() *Evidence { return &Evidence{coverage: newCoverage()} }

// Begin marks the first step. Call it after a snapshot.
func (e *Evidence) Begin() {
	e.first, e.recovery = e.last, recovery{awaitingStorm: true, seen: map[string]bool{}}
	e.see(versionOf(e.last))
	e.beginCoverage()
	if rate := e.last.Accepted.PerSecond; rate != nil {
		e.usualLosses = *rate
	}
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
func (e *Evidence) ExpectStorm() { e.awaitingStorm, e.losses = true, 0 }

// CanBlame reports whether a failure that is measured now is the system's fault.
func (e *Evidence) CanBlame() bool { return e.untested() == "" && e.clientDoubt() == "" && !e.frozen }

// Observe takes each observation of the run.
func (e *Evidence) Observe(o observe.Observation) {
	if e.frozen {
		return
	}
	e.noteSource(o)
	switch {
	case e.first == nil:
	case o.Acted != nil && o.Acted.Error == "":
		e.acted(o.At, o.Acted)
	case o.Probe != nil:
		if o.Probe.Kind == observe.ProbeTap {
			e.silent.note(o.Source, o.Probe)
		}
		e.countLosses(o.At, o.Probe)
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
		e.disturbed, e.ownLosses = true, acted.Affected
		e.cutAt(at, string(a.Kind))
	case observe.ActionIdleTimeout, observe.ActionAcceptClose, observe.ActionCap:
		e.disturbed = e.disturbed || e.last.Clients.Streaming > 0 || (e.last.Streams.Active != nil && *e.last.Streams.Active > 0)
	}
}

// countLosses sees a clean drain, which is no storm, and yet is a test of the clients.
func (e *Evidence) countLosses(at time.Time, page *observe.ProbePage) {
	for _, event := range page.Events {
		ended := at.Add((event.At - page.Now).Duration())
		if event.Kind != observe.EventEnd || event.Outcome == observe.Left || ended.Before(e.first.Time) {
			continue
		}
		if e.ownLosses > 0 && ended.Sub(e.cut) <= ownLossesWithin { // the next step may have begun before they were read
			e.ownLosses--
		} else if e.losses++; e.losses == 1 {
			e.firstLoss = ended
		}
	}
	if !e.awaitingStorm {
		return
	}
	// Streams with a bounded age end all the time, and that tests nothing.
	usual := e.usualLosses * at.Sub(e.firstLoss).Seconds()
	if float64(e.losses) >= max(1, float64(e.first.Clients.Streaming)/2)+3*usual && e.firstLoss.After(e.cut) {
		e.disturbed = true
		e.cutAt(e.firstLoss, "first lost stream")
	}
}

// moving reports whether streams are being moved on purpose. That is no storm, and no calm either.
func moving(s *view.Snapshot) bool {
	return (s.Deploy != nil && s.Deploy.Done < s.Deploy.Total) ||
		slices.ContainsFunc(s.Faults, func(f view.Fault) bool { return f.Action.Kind == observe.ActionDrain })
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
	if len(s.Doubts) > 0 {
		e.doubt = cmp.Or(e.doubt, s.Doubts[0])
	}
	if s.Storm != nil && s.Storm.Number > e.storms {
		e.storms, e.disturbed = s.Storm.Number, true
		if e.awaitingStorm && s.Storm.Onset.After(e.cut) {
			e.cutAt(s.Storm.Onset, "storm's onset")
		}
	}
	if d := s.Deploy; d != nil && d.Began.After(e.first.Time) {
		if e.disturbed = true; e.awaitingStorm && d.Began.After(e.cut) {
			e.cutAt(d.Began, "deploy's start")
		}
	}
	if len(s.Faults) > 0 {
		e.faultsEnd = s.Time
	}
	switch {
	case s.State != view.StateSteady || moving(s) || !ReadAfter(s, e.known) || e.known.IsZero():
		e.returned = false
	case s.Clients.Waiting <= e.first.Clients.Waiting: // where streams have a bounded age, some are always between two
		e.returned = true
	}
	if shedBetween(e.last, s) > 0 {
		if e.lastShed = s.Time; !shedPartial(e.last) {
			e.lastTimedShed = s.Time
		}
	}
	e.follow(s, e.first.Clients.Total)
	e.takePeaks(s)
	e.noteGaps(s)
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

// ReadAfter reports whether every reading in a snapshot was taken after a time.
func ReadAfter(s *view.Snapshot, t time.Time) bool {
	stale := func(in view.Instance) bool { return in.Up && !s.Time.Add(-in.Age.Duration()).After(t) }
	return s.Time.After(t) && !slices.ContainsFunc(s.Instances, stale) && (s.Clients.Total == 0 || s.Clients.AsOf.After(t))
}
