package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"stormwatch/internal/judge/plan/incident"
)

const (
	// A replay matches if its figures are this near to the incident's.
	nearInStreams  = 0.1
	nearInTime     = 0.2
	nearInAttempts = 0.2
	nearInStranded = 0.25
)

// Observed is how the incident went. It has the keys of an [Outcome], and nil where nothing was measured.
type Observed struct {
	Storm        int       `json:"storm"`
	Storms       int       `json:"storms"`
	Onset        time.Time `json:"onset"`
	Recovers     bool      `json:"recovers"`
	Recover      *Seconds  `json:"recover_seconds"`
	Settled      *Seconds  `json:"settled_seconds"`
	Attempts     *int64    `json:"attempts"`
	PeakArrivals *int64    `json:"peak_arrivals_per_second"`
	Stranded     int       `json:"stranded"`
	Retrying     int       `json:"retrying"`
	// OnlyAtServers is set if Attempts lacks those that were made while no instance was up.
	OnlyAtServers bool `json:"attempts_only_at_servers,omitempty"`
}

// Replay says whether the simulation of an incident can be trusted, and what it rests on.
type Replay struct {
	Matches bool `json:"matches"`
	// Differences names the figures that are too far from the observed ones.
	Differences []string `json:"differences"`
	Measured    []string `json:"measured"`
	Assumed     []string `json:"assumed"`

	incident *incident.Incident
	question Question
	outcome  Outcome
}

// WhatIf is the incident again, with the changes that flags asked for.
type WhatIf struct {
	Set Settings `json:"set"`
	// Prevented is set if all clients come back, within the limit if there is one. With none, clients that came back
	// anyway must be without a stream for half as long, not counting the time that the instances were down.
	Prevented bool `json:"prevented"`
	Outcome
}

// Flags are what was given beside an incident.
type Flags struct {
	// Settings are the flags of the server and the event, by their keys in a drill file.
	Settings Settings
	Clients  ClientFlags
	Within   time.Duration
	// Seed is nil unless one was given.
	Seed *uint64
}

// take moves the settings with these keys out of the flags.
func (f *Flags) take(keys ...string) (taken Settings) {
	var left Settings
	for _, s := range f.Settings {
		if slices.Contains(keys, s.Key) {
			taken = append(taken, s)
		} else {
			left = append(left, s)
		}
	}
	f.Settings = left
	return taken
}

// FromIncident fits a system to an incident and replays it. If the replay matches, it answers for that system with the
// changes that the flags ask for. A flag for what the observations could not show is no change, but fills the gap.
func FromIncident(ctx context.Context, in *incident.Incident, flags Flags, progress Progress) (*Answer, error) {
	r, err := replay(ctx, in, &flags)
	if err != nil {
		return nil, err
	}
	changed, err := r.changedBy(flags)
	if err != nil {
		return nil, err
	}
	a := newAnswer(r.question)
	if r.Matches {
		if a, err = Make(ctx, changed, progress); err != nil {
			return nil, err
		}
		if set := slices.Concat(flags.Settings, flags.Clients.asSettings()); len(set) > 0 {
			a.WhatIf = &WhatIf{Set: set, Outcome: a.Today, Prevented: r.prevents(&changed, a.Today)}
		}
	}
	a.Today, a.Replay, a.Observed = r.outcome, r, observed(in)
	text, _ := a.DrillFile(RowToday) // every answer has this row
	return a, cmp.Or(context.Cause(ctx), yaml.Unmarshal([]byte(text), &a.Fitted))
}

// replay takes from the flags those that describe the incident, and leaves the changes.
func replay(ctx context.Context, in *incident.Incident, flags *Flags) (*Replay, error) {
	q, err := questionOf(in)
	if err != nil {
		return nil, err
	}
	q.Within, q.Seed = flags.Within, *cmp.Or(flags.Seed, new(uint64(1)))
	described := flags.take("network_delay")
	if in.WhileDown == nil {
		described = append(described, flags.take("while_down")...)
	}
	if in.Instances == 0 {
		described = append(described, flags.take("instances")...)
	}
	q = q.with(described)
	if in.PolicySource == "" {
		if q.Cohorts, err = flags.Clients.change(q.Cohorts); err != nil {
			return nil, err
		}
		described, flags.Clients = append(described, flags.Clients.asSettings()...), ClientFlags{}
	}
	if err := q.Validate(); err != nil {
		return nil, fmt.Errorf("this incident cannot be simulated: %w", err)
	}
	r := replayOf(ctx, in, q, flags.Seed == nil)
	// No source but a probe shows these. If only they make the replay match, they are how the system was.
	rest := *flags
	if hidden := rest.take("retry_after", "shed_with", "retry_hint", "handshake_time", "refusal_time"); !r.Matches && len(hidden) > 0 {
		if again := replayOf(ctx, in, q.with(hidden), flags.Seed == nil); again.Matches {
			r, *flags, described = again, rest, append(described, hidden...)
		}
	}
	r.explain(described)
	return r, context.Cause(ctx)
}

// replayOf fits the admissions, and holds the result against the incident.
func replayOf(ctx context.Context, in *incident.Incident, q Question, anySeed bool) *Replay {
	q = fitAdmissions(ctx, in, q)
	runs := make([]Replay, 1)
	if q.Clients < smallSystem { // the middle run stands for them all
		runs = make([]Replay, seedsOfASmallSystem)
	}
	group := sideBySide()
	for i := range runs {
		group.Go(func() error {
			run := q
			if run.Seed += uint64(i); !in.Course.Ended {
				run.followFor = in.Course.Length
			}
			runs[i].outcome, run.followFor = run.repeat(ctx, run.estimate(ctx, searchClients), todayRequests), 0
			runs[i].incident, runs[i].question = in, run
			return nil
		})
	}
	_ = group.Wait()
	r := runs[0]
	slices.SortStableFunc(runs, func(a, b Replay) int { return cmp.Compare(a.outcome.settled(), b.outcome.settled()) })
	if anySeed {
		r = runs[len(runs)/2]
	}
	c, took := compare(in, r.outcome), in.Course.Settled.Seconds()
	// The last client's return is mostly chance. So any time among those of the seeds is a match, and so is one that
	// differs only in the last few clients.
	amongSeeds := runs[0].outcome.settled() <= took && took <= runs[len(runs)-1].outcome.settled() && r.outcome.Settled != nil
	r.Differences = []string{}
	differs := func(figure string, far bool) {
		if far {
			r.Differences = append(r.Differences, figure)
		}
	}
	differs("open streams", c.streams > nearInStreams)
	differs("time", c.settled > nearInTime && !amongSeeds && c.mostBack > nearInTime/2)
	differs("attempts", c.attempts > nearInAttempts)
	differs("stranded clients", c.stranded > nearInStranded || (in.Course.Stranded > 0 && r.outcome.Recovers))
	r.Matches = len(r.Differences) == 0
	return &r
}

// changedBy returns the replay's question with the flags that are changes.
func (r *Replay) changedBy(flags Flags) (q Question, err error) {
	q = r.question.with(flags.Settings)
	if flags.Clients.given() {
		if q.Cohorts, err = flags.Clients.change(q.Cohorts); err != nil {
			return q, err
		}
	}
	if q.unlimited() && (q.Clients > r.question.Clients || q.Instances < r.question.Instances || q.lost() > r.question.lost()) {
		return q, errors.New("the incident did not show how fast an instance can accept streams, and this change gives each more of them: " +
			"add --accept-rate or --handshake-time")
	}
	return q, q.Validate()
}

func (r *Replay) prevents(changed *Question, o Outcome) bool {
	switch {
	case changed.Within > 0:
		return changed.meets(o)
	case !r.outcome.Recovers:
		return o.Recovers
	}
	unavoidable := 0.0
	if changed.Event == Restart && r.question.Event == Restart {
		unavoidable = min(changed.Down, r.question.Down).Seconds()
	}
	return o.Recovers && o.secondsOut(changed.Clients)-unavoidable <= (r.outcome.secondsOut(r.question.Clients)-unavoidable)/2
}

func observed(in *incident.Incident) *Observed {
	c := in.Course
	o := &Observed{
		Storm: in.Number, Storms: in.Storms, Onset: in.Onset, Recovers: c.Ended && c.Stranded == 0,
		Attempts: c.Attempts, PeakArrivals: c.Peak, Stranded: c.Stranded, Retrying: c.Retrying, OnlyAtServers: c.OnlyAtServers,
	}
	if c.Ended {
		o.Settled = new(toSeconds(c.Settled))
	}
	if o.Recovers {
		o.Recover = o.Settled
	}
	return o
}
