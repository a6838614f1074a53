package model

import (
	"fmt"
	"slices"
	"time"

	"stormwatch/model/internal/text"
)

// instant is a time in Unix milliseconds: small enough to keep per client, and exact in a recording.
type instant int64

func instantOf(t time.Time) instant         { return instant(t.UnixMilli()) }
func (i instant) time() time.Time           { return time.UnixMilli(int64(i)).UTC() }
func (i instant) add(m Millis) instant      { return i + instant(m) }
func (i instant) since(past instant) Millis { return Millis(i - past) }

const second Millis = 1000

const (
	// With no observation for this long, Stormwatch itself was stopped, as on a sleeping laptop.
	blindAfter = 30 * second
	maxLog     = 1000
	maxDoubts  = 20
)

// Fold is the state that observations build up. It is not safe for concurrent use.
//
// Nothing in it may depend on the order of a map, or a replay would differ from the live run.
type Fold struct {
	settings Settings
	// want is the wanted version as it was given, where settings has it as it is shown.
	want string
	// start is the time of the first observation, now that of the latest tick, and latest the newest of all.
	start, now, latest instant

	sources  sourceList
	layers   []*layer
	roster   roster
	storms   stormLog
	faults   faultList
	conduct  conductLog
	pressure pressure

	streamsPeak *int64
	peaks       flowPeaks
	history     History
	log         []LogEntry
	doubts      []string
	warning     string
	drill       *Drill
	verdict     *Verdict
	findings    []Finding
	snapshot    *Snapshot
}

// NewFold returns a fold that has seen nothing.
func NewFold() *Fold {
	f := &Fold{roster: newRoster()}
	f.snapshot = f.describe()
	f.snapshot.State, f.snapshot.Reason = StateNoData, "waiting for the first reading"
	return f
}

// Snapshot returns the state at the latest tick.
func (f *Fold) Snapshot() *Snapshot { return f.snapshot }

// Apply adds one observation. The fold keeps parts of it, so the caller must not change it afterwards.
func (f *Fold) Apply(o Observation) {
	at := instantOf(o.At)
	f.advance(at)
	switch {
	case o.Tick:
		f.tick(at)
	case o.Settings != nil:
		f.settings, f.want = plainSettings(*o.Settings), o.Settings.Want
	case o.Contact != nil:
		f.contact(f.sources.named(o.Source), at, o.Contact)
	case o.Reading != nil:
		f.reading(f.sources.named(o.Source), at, o.Reading)
	case o.Probe != nil:
		f.probe(f.sources.named(o.Source), at, o.Probe)
	case o.Census != nil:
		f.census(f.sources.named(o.Source), at, o.Census)
	case o.Health != nil:
		f.sources.named(o.Source).yielded = true
		f.pressure.checked(o.Health.Status)
	case o.Acted != nil:
		f.acted(at, o.Acted)
	case o.Mark != "":
		f.note(at, LogMark, "%s", o.Mark)
	case o.Warning != "":
		f.warning = Plain(o.Warning)
		f.note(at, LogWarning, "%s", o.Warning)
	case o.Drill != nil:
		f.drill = plainDrill(*o.Drill)
	case o.Verdict != nil:
		f.verdict = plainVerdict(*o.Verdict)
	}
}

func (f *Fold) advance(at instant) {
	if f.start == 0 {
		f.start, f.now, f.latest = at, at, at
	}
	if gap := at.since(f.latest); gap > blindAfter {
		f.doubt(at, "nothing was observed for %s", gap)
		for _, l := range f.layers {
			l.lookAway()
		}
		if f.storms.open() {
			f.storms.latest.progressAt = at
		}
		f.now = at
	}
	f.latest = max(f.latest, at)
}

func (f *Fold) tick(at instant) {
	previous := f.now
	f.now = max(f.now, at)
	f.faults.expire(f.now)
	f.sources.judge(f.now)
	for _, l := range f.layers {
		l.judge(f.now)
	}
	f.converge()
	f.detect()

	s := f.describe()
	f.follow(s)
	f.pressure.tick(f, s)
	if f.now > previous {
		f.history = f.history.With(f.point(previous, s))
	}
	f.judgeState(s)
	s.History, s.Log = slices.Clip(f.history), slices.Clip(f.log)
	f.snapshot = s
}

// describe fills in every part of a snapshot that does not depend on how the storm is going.
func (f *Fold) describe() *Snapshot {
	s := &Snapshot{
		Schema: Schema, Time: f.now.time(), Target: f.settings.Target, Settings: f.settings,
		Clients:  f.clients(),
		Findings: []Finding{}, Undecided: []Finding{}, Doubts: append([]string{}, f.doubts...), Warning: f.warning,
		Sources: f.sources.describe(f.now), Instances: f.instances(), Faults: f.faults.describe(f.now),
		Health: f.pressure.healthRecord(), Drill: f.drill, Verdict: f.verdict,
	}
	f.figures(s)
	return s
}

// note adds to the event log. Snapshots share the log's backing array, so it is trimmed by copying.
func (f *Fold) note(at instant, kind LogKind, format string, args ...any) {
	if len(f.log) >= 2*maxLog {
		f.log = slices.Clone(f.log[maxLog:])
	}
	f.log = append(f.log, LogEntry{At: at.time(), Kind: kind, Text: Plain(fmt.Sprintf(format, args...))})
}

// doubt records a reason not to trust the run in full.
func (f *Fold) doubt(at instant, format string, args ...any) {
	text := Plain(fmt.Sprintf(format, args...))
	if len(f.doubts) < maxDoubts && !slices.Contains(f.doubts, text) {
		f.doubts = append(f.doubts, text)
		f.note(at, LogWarning, "%s", text)
	}
}

func plainSettings(s Settings) Settings {
	shown := make(map[string]string, len(s.Shown))
	for key, value := range s.Shown {
		shown[Plain(key)] = Plain(value)
	}
	s.Target, s.Want, s.Shown = Plain(s.Target), Plain(s.Want), shown
	return s
}

func plainDrill(d Drill) *Drill {
	steps := make([]Step, len(d.Steps))
	for i, s := range d.Steps {
		steps[i] = Step{Name: Plain(s.Name), State: text.PlainAs(s.State), Detail: Plain(s.Detail)}
	}
	return &Drill{Name: Plain(d.Name), Steps: steps}
}

func plainVerdict(v Verdict) *Verdict {
	checks := make([]Check, len(v.Checks))
	for i, c := range v.Checks {
		checks[i] = Check{Name: Plain(c.Name), Limit: Plain(c.Limit), Measured: Plain(c.Measured), Outcome: text.PlainAs(c.Outcome)}
	}
	return &Verdict{Outcome: text.PlainAs(v.Outcome), Checks: checks}
}
