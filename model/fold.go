package model

import (
	"cmp"

	"stormwatch/model/internal/clients"
	"stormwatch/model/internal/logs"
	"stormwatch/model/internal/sources"
	"stormwatch/model/internal/storm"
	"stormwatch/model/internal/streams"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// With no observation for this long, or for three ticks, Stormwatch itself was stopped.
	suspendedAfter = 10 * timeline.Second
	// After this long, as on a sleeping laptop, the counters can no longer tell a storm from ordinary churn.
	blindAfter = 5 * timeline.Minute
)

// Fold is the state that observations build up. It is not safe for concurrent use.
//
// It only puts its parts in order: streams and clients feed storms, and nothing points back. Nothing in
// any part may depend on the order of a map, or a replay would differ from the live run.
type Fold struct {
	run     *timeline.Run
	sources sources.List
	streams *streams.Tiers
	clients *clients.Roster
	storms  *storm.Tracker
	log     logs.Estimator
	labels  clients.Labels
	beside  streams.Beside
	// tickSpan is the time between the last two ticks.
	tickSpan observe.Millis
	// firstReading is the time of the first from a server. accepted is set once Settings.AcceptAt has been applied.
	firstReading         timeline.Instant
	awaitsPast, accepted bool

	settings observe.Settings
	warning  string
	drill    *observe.Drill
	verdict  *observe.Verdict
	findings []view.Finding
	snapshot *view.Snapshot
}

// NewFold returns a fold that has seen nothing.
func NewFold() *Fold {
	run := &timeline.Run{}
	tiers := streams.New(run)
	f := &Fold{run: run, streams: tiers, clients: clients.New(run), storms: storm.New(run, tiers)}
	s := f.describe(f.clients.Describe())
	f.storms.Judge(s, nil)
	f.storms.Explain(s)
	f.snapshot = s
	return f
}

// Snapshot returns the state at the latest tick.
func (f *Fold) Snapshot() *view.Snapshot { return f.snapshot }

// Apply adds one observation. The fold keeps parts of it, so the caller must not change it afterwards.
func (f *Fold) Apply(o observe.Observation) { f.ApplyWith(o, nil) }

// ApplyWith is Apply with findings, which a judge adds to each snapshot before it is finished.
func (f *Fold) ApplyWith(o observe.Observation, judge Judge) {
	at := timeline.InstantOf(o.At)
	f.advance(at)
	switch {
	case o.Tick:
		f.tick(at, judge)
	case o.Settings != nil:
		f.settings = plainSettings(*o.Settings)
		f.clients.Configure(*o.Settings)
	case o.Contact != nil, o.Reading != nil, o.Probe != nil, o.Census != nil, o.Health != nil:
		f.read(f.sources.Named(o.Source), at, &o)
	case o.Acted != nil:
		f.acted(at, o.Acted)
	case o.Beside != nil:
		f.beside.Take(at, o.Beside)
	case o.AcceptLevel:
		f.accept(at)
	case o.Mark != "":
		f.run.Note(at, view.LogMark, "%s", o.Mark)
	case o.Warning != "":
		f.warning = Plain(o.Warning)
		f.run.Note(at, view.LogWarning, "%s", o.Warning)
	case o.Drill != nil:
		f.drill = plainDrill(*o.Drill)
	case o.Verdict != nil:
		f.verdict = plainVerdict(*o.Verdict)
	}
}

func (f *Fold) advance(at timeline.Instant) {
	run := f.run
	if run.Start == 0 {
		run.Start, run.Now, run.Latest = at, at, at
	}
	if gap := at.Since(run.Latest); gap > max(suspendedAfter, min(3*cmp.Or(f.tickSpan, suspendedAfter), blindAfter)) {
		run.Doubt(at, "nothing was observed for %s", gap)
		run.Now = at
		if f.storms.LookAway(); gap > blindAfter {
			f.streams.LookAway()
		}
	}
	run.Latest = max(run.Latest, at)
}

// read hands on what a source said.
func (f *Fold) read(s *sources.Source, at timeline.Instant, o *observe.Observation) {
	switch {
	case o.Contact != nil:
		if s.Contact(&f.run.Log, at, o.Contact); s.State == observe.ContactRemoved {
			f.streams.Remove(s, at)
			f.clients.Remove(s, at)
			f.labels.Take(s, nil)
		}
	case o.Reading != nil:
		f.firstReading = cmp.Or(f.firstReading, at)
		f.clients.Sight(o.Reading.Version, at)
		f.streams.Read(s, at, o.Reading)
		f.storms.Count(nil, f.streams.Fresh())
	case o.Probe != nil:
		events, unanswered := f.clients.Page(s, at, o.Probe)
		f.readLog(at, o.Probe)
		f.streams.Probed(s, at, o.Probe, unanswered)
		f.storms.Count(events, f.streams.Fresh())
	case o.Census != nil:
		f.clients.Census(s, at, o.Census)
		f.labels.Take(s, o.Census.Labels)
	case o.Health != nil:
		s.Yielded = true
		f.streams.Checked(o.Health.Status)
	}
}

func (f *Fold) acted(at timeline.Instant, acted *observe.Acted) {
	a, done := f.run.Acted(at, acted)
	if !done {
		return
	}
	f.clients.Acted(at, a)
	if a.Cuts() && acted.Affected > 0 {
		f.storms.Cut(at, a, acted.Affected)
	}
}

func (f *Fold) tick(at timeline.Instant, judge Judge) {
	f.acceptWhenDue(f.snapshot)
	run, previous := f.run, f.run.Now
	run.Now = max(run.Now, at)
	f.tickSpan = cmp.Or(run.Now.Since(previous), f.tickSpan)
	run.Faults.Expire(run.Now)
	f.sources.Judge(run.Now, f.clients.Retains)
	f.streams.Tick()
	f.clients.Tick(f.streams.Versions())
	tally := f.clients.Describe()
	condition := f.clients.Condition()
	troubled := condition.Away > 0 || len(run.Faults.Describe(run.Now)) > 0
	f.streams.Account(streams.Probed{Followed: tally.Followed(), Troubled: troubled, Starting: tally.Ramping, Mass: condition.Mass})
	f.storms.Detect(tally, condition)

	s := f.describe(tally)
	arrivals := f.storms.Judge(s, f.labels.Count(f.clients, f.settings.By))
	s.Beside = f.beside.Close(previous, run.Now)
	f.streams.Close(previous, s, arrivals)
	if s.Log = run.Entries(); judge != nil {
		f.diagnose(s, judge)
	}
	f.describePast(s)
	f.storms.Explain(s)
	f.snapshot = s
}

// describe fills in every part of a snapshot that does not depend on how the storm is going.
func (f *Fold) describe(tally view.Clients) *view.Snapshot {
	now := f.run.Now
	s := &view.Snapshot{
		Schema: view.Schema, Time: now.Time(), Target: f.settings.Target, Simulated: f.settings.Simulated, Settings: f.settings,
		Clients: tally, Logged: f.log.Describe(),
		Findings: []view.Finding{}, Undecided: []view.Finding{}, Doubts: f.run.Doubts(now), Warning: f.warning,
		Sources: f.sources.Describe(now), Faults: f.run.Faults.Describe(now), Drill: f.drill, Verdict: f.verdict,
	}
	f.streams.Describe(s, f.sources.Unheard())
	return s
}

// Evidence returns the evidence at the latest tick.
func (f *Fold) Evidence() view.Evidence {
	e := view.Evidence{Cohorts: f.clients.Evidence(), Raised: f.findings}
	f.streams.Evidence(&e)
	f.storms.Evidence(&e)
	return e
}

// Clients returns a page of the client table. It takes one pass over the clients and sorts only the page.
func (f *Fold) Clients(q view.ClientQuery) view.ClientPage { return f.clients.Clients(q) }

// Client returns one client with its history.
func (f *Fold) Client(id string) (view.ClientDetail, bool) { return f.clients.Client(id) }
