package audit

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

// machine is how a virtual audit is disturbed.
type machine struct {
	// late is the mean lateness of an attempt, on top of least. One attempt in hiccupEvery is up to half a second later still.
	late, least time.Duration
	hiccupEvery int
	// blur is what the audit measures of that.
	blur time.Duration
}

var (
	idle    = machine{late: 3 * time.Millisecond, hiccupEvery: 500}
	swamped = machine{least: 80 * time.Millisecond, late: 120 * time.Millisecond, hiccupEvery: 5, blur: 700 * time.Millisecond}
	busy    = machine{late: 40 * time.Millisecond, hiccupEvery: 30, blur: 120 * time.Millisecond}
)

// life is what a process has been through.
type life struct {
	longestStream time.Duration
	// refusals counts those since its last stream, and status is that of the latest.
	refusals, status int
}

// bug returns the delay that a client takes in place of its profile's, which may be forever.
type bug func(so life, delay time.Duration) time.Duration

const forever = policy.Longest

// virtual is a copy of our own client, on a clock that jumps.
type virtual struct {
	machine
	profile *policy.Profile
	// exits is whether the process ends when it gives up, and single whether it cannot be restarted until then.
	exits, single bool
	chance        *rand.Rand
	bug           bug
	traits        Traits
	life          life

	now             time.Duration
	rng             policy.RNG
	state           policy.State
	next            policy.Decision
	cursor, started bool
}

func (v *virtual) Now() time.Duration { return v.now }

func (v *virtual) Traits() Traits { return v.traits }

func (v *virtual) Start() (bool, error) {
	if v.single && v.started && v.next.Step != policy.GiveUp {
		return false, nil
	}
	v.rng, v.cursor, v.started = policy.NewRNG(v.chance.Uint64(), 0), false, true
	v.state, v.life = policy.NewState(&v.rng, false), life{}
	v.next = v.state.Start(v.now + 300*time.Millisecond)
	return true, nil
}

func (v *virtual) lateness() time.Duration {
	late := v.least + time.Duration(v.chance.ExpFloat64()*float64(v.late))
	if v.chance.IntN(v.hiccupEvery) == 0 {
		late += time.Duration(v.chance.Int64N(int64(time.Second / 2)))
	}
	return late
}

func (v *virtual) Await(until time.Duration) Arrival {
	switch {
	case v.next.Step == policy.GiveUp && v.exits:
		return Arrival{At: v.now, Exited: true}
	case v.next.Step == policy.GiveUp || v.next.At > until:
		v.now = max(v.now, until)
		return Arrival{At: v.now}
	}
	v.now = max(v.now, v.next.At+v.lateness())
	return Arrival{At: v.now, Came: true, WithCursor: v.cursor}
}

func (v *virtual) decide(e policy.Event) {
	v.next = v.profile.Next(&v.state, e, v.now, &v.rng)
	v.cursor = v.cursor && !v.next.DropCursor
	v.life = life{max(v.life.longestStream, e.Lifetime), v.life.refusals + 1, e.Status}
	if e.Kind == policy.Ended {
		v.life.refusals = 0
	}
	if v.bug != nil && v.next.Step != policy.GiveUp {
		v.next.At = v.now + v.bug(v.life, v.next.At-v.now)
	}
}

// pass lets time go by, and reports whether all of it fitted.
func (v *virtual) pass(d, until time.Duration) bool {
	fits := v.now+d <= until
	v.now = max(v.now, min(v.now+d, until))
	return fits
}

func (v *virtual) Answer(a Answer, until time.Duration) (r Reaction, _ error) {
	event, began := policy.Event{Kind: policy.Refused, Outcome: observe.Failed}, v.now
	switch a.Kind {
	case Stream:
		return v.stream(a, until), nil
	case Status:
		event.Outcome, event.Status, event.Wait = protocol.OutcomeOf(a.Status, v.cursor), a.Status, a.RetryAfter
	case Page:
		event.Outcome, event.Status, event.WrongType = observe.Rejected, 200, true
	case NoAnswer:
		r.Left = v.pass(v.profile.ConnectTimeout+v.lateness()/4, until)
		r.Partial, r.Quiet = !r.Left, v.now-began
	case HangUp, InBand:
	}
	r.Ended = v.now
	v.decide(event)
	return r, nil
}

func (v *virtual) stream(a Answer, until time.Duration) Reaction {
	r, opened := Reaction{GaveCursor: true, Resumed: v.cursor, WasBusy: a.Busy, Doubled: v.next.Duplicate}, v.now
	v.cursor = v.profile.Resumes
	if a.Hint > 0 {
		v.state.SetHint(a.Hint)
	}
	r.Partial = !v.pass(a.Hold, until)
	r.Lasted = v.now - opened
	event := policy.Event{Kind: policy.Ended, Outcome: map[Ending]observe.Outcome{Reset: observe.Reset, Close: observe.Closed, Silence: observe.Silent}[a.End]}
	if a.End == Silence && !r.Partial {
		timeout := v.profile.ReadTimeout
		if timeout == 0 {
			timeout = policy.Longest
		}
		r.Left = v.pass(timeout+v.lateness()/4, until)
		r.Partial, r.Quiet = !r.Left, v.now-opened-a.Hold
	}
	event.Lifetime, event.SinceEvent, r.Ended = v.now-opened, v.now-opened, v.now
	if a.Busy {
		event.SinceEvent = time.Second / 2
	}
	v.decide(event)
	for v.next.Step != policy.GiveUp && v.next.At < r.Ended+a.PortClosed {
		v.now = v.next.At + time.Millisecond
		v.decide(policy.Event{Kind: policy.Refused, Outcome: observe.Failed})
	}
	return r
}

// setup is a virtual audit. Its zero values are the defaults.
type setup struct {
	machine
	total  time.Duration
	copies int
	seed   uint64
	bug    bug
	traits Traits
	only   []string
}

// audit takes a profile's name and any settings, apart by spaces.
func (s setup) audit(t *testing.T, profile string) *Result {
	t.Helper()
	name, settings, _ := strings.Cut(profile, " ")
	p, err := policy.LookupProfile(name)
	if err == nil {
		err = p.SetAll(strings.Fields(settings))
	}
	if err != nil {
		t.Fatal(err)
	}
	if s.total == 0 {
		s.total = DefaultTime
	}
	if s.copies == 0 {
		s.copies = DefaultCopies
	}
	if s.hiccupEvery == 0 {
		s.machine = idle
	}
	copies := make([]*virtual, s.copies)
	for i := range copies {
		copies[i] = &virtual{
			machine: s.machine, bug: s.bug, traits: s.traits, profile: &p, exits: s.seed%2 == 1, single: s.copies == 1,
			chance: rand.New(rand.NewPCG(s.seed, uint64(i))), now: time.Duration(i) * 150 * time.Millisecond,
		}
	}
	var trials []Trial
	for _, task := range Script(s.total, s.copies, s.only) {
		free := slices.MinFunc(copies, func(a, b *virtual) int { return int(a.now - b.now) })
		if free.now >= s.total {
			break
		}
		played, _ := task.Play(free, s.total)
		trials = append(trials, played...)
	}
	return Infer(trials, s.traits, s.blur)
}
