// Package plan predicts a storm and looks for what would shorten it. Every figure but the floor comes
// from a run of the simulator. docs/plan.md describes the method.
package plan

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"stormwatch/model/observe"
)

// Answer is what happens today, and what to change. Its JSON is the output of plan --json.
type Answer struct {
	Simulated bool `json:"simulated"`
	// Floor is the least time in which the instances can admit those who lose their streams.
	Floor Seconds `json:"floor_seconds"`
	Today Outcome `json:"today"`
	// Remedies are those that help, the quickest recovery first. NoHelp has the others.
	Remedies []Remedy `json:"remedies"`
	NoHelp   []Remedy `json:"no_help"`
	Headroom Headroom `json:"headroom"`
	// Within is nil unless a limit was given.
	Within    *Within  `json:"within,omitempty"`
	LeavesOut []string `json:"leaves_out"`
	// NotLearned has, by cohort, the keys that an audit of its profile could not measure.
	NotLearned map[string][]string `json:"not_learned,omitempty"`

	// What follows is set only for a plan from an incident. Today is then the replay of it.

	Observed *Observed `json:"observed,omitempty"`
	// Fitted is the drill file of today, as JSON.
	Fitted map[string]any `json:"fitted,omitempty"`
	Replay *Replay        `json:"replay,omitempty"`
	WhatIf *WhatIf        `json:"what_if,omitempty"`

	// question is the one that the floor, the headroom, the limit and the remedies are of.
	question Question
}

// Within is how things stand against a limit on the time to recover.
type Within struct {
	Limit Seconds `json:"seconds"`
	Met   bool    `json:"met"`
	// DependsOn lists the keys that were never learned, and that the simulation used. With any, it is not Met.
	DependsOn []string `json:"depends_on,omitempty"`
	// LeastChange is nil when none is needed, or none was found.
	LeastChange *Remedy `json:"least_change"`
}

// Seconds is a time, to a tenth of a second.
type Seconds float64

func toSeconds(d time.Duration) Seconds { return Seconds(math.Round(d.Seconds()*10) / 10) }

func (s Seconds) duration() time.Duration {
	return time.Duration(math.Round(float64(s)*10)) * 100 * time.Millisecond
}

func (s Seconds) String() string { return observe.ToMillis(s.duration()).String() }

var leavesOut = []string{
	"full memory, SYN queues or balancers; a shed is free without --refusal-time",
	"what lies behind the instances: logins, databases and cold caches",
	"health checks, DNS and autoscaling: the balancer knows at once who is up",
	"lost packets, sleeping tabs, reloads, and clients unlike the profile",
}

// Progress is told how many of the plan's parts are done. Calls do not overlap.
type Progress func(done, total int)

func newAnswer(q Question) *Answer {
	a := &Answer{Simulated: true, Floor: toSeconds(q.floor()), Remedies: []Remedy{}, NoHelp: []Remedy{}, LeavesOut: leavesOut, question: q}
	a.NotLearned = map[string][]string{}
	for _, c := range q.Cohorts {
		if len(c.Profile.NotLearned) > 0 {
			a.NotLearned[c.Name] = c.Profile.NotLearned
		}
	}
	return a
}

// Inconclusive reports whether the plan could not answer what it was asked.
func (a *Answer) Inconclusive() bool {
	return (a.Replay != nil && !a.Replay.Matches) || (a.Within != nil && len(a.Within.DependsOn) > 0)
}

// Make answers a valid question. The answer depends only on the question, and not on the machine.
func Make(ctx context.Context, q Question, progress Progress) (*Answer, error) {
	a := newAnswer(q)
	found := make([]*Remedy, len(remedyKinds))
	total, done := len(found)+3, 0
	var mu sync.Mutex
	finished := func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		progress(done, total)
	}
	progress(0, total)
	estimate := q.estimate(ctx, searchClients)
	a.Today = q.confirm(ctx, estimate, todayRequests)
	finished()

	parts := sideBySide()
	run := func(part func()) {
		parts.Go(func() error {
			part()
			finished()
			return nil
		})
	}
	run(func() { a.Headroom = q.headroom(ctx, a.Today) })
	for i, kind := range remedyKinds {
		run(func() { found[i] = kind.search(ctx, q, a.Today, estimate) })
	}
	_ = parts.Wait()
	a.rank(ctx, slices.DeleteFunc(found, func(r *Remedy) bool { return r == nil }))
	finished()
	return a, context.Cause(ctx)
}

// sideBySide runs a few simulations at a time, as each may hold the largest fleet.
func sideBySide() *errgroup.Group {
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	return &group
}

func (a *Answer) rank(ctx context.Context, found []*Remedy) {
	q := a.question
	if q.Within > 0 {
		a.Within = &Within{Limit: toSeconds(q.Within), Met: q.meets(a.Today)}
		if a.Within.Met {
			a.Within.DependsOn = q.unlearnedKeysInUse(a.Today)
			a.Within.Met = len(a.Within.DependsOn) == 0
		} else {
			least := q.leastChange(ctx, found)
			if a.Within.LeastChange = least; least != nil && !slices.Contains(found, least) {
				found = append(found, least)
			}
		}
	}
	slices.SortStableFunc(found, func(x, y *Remedy) int { return cmp.Compare(x.time(), y.time()) })
	for _, r := range found {
		if r.improvesOn(a.Today) || (a.Within != nil && !q.meets(a.Today) && q.meets(r.Outcome)) {
			r.Row = len(a.Remedies) + 1
			a.Remedies = append(a.Remedies, *r)
		} else {
			a.NoHelp = append(a.NoHelp, *r)
		}
	}
}
