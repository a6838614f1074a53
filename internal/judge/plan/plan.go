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

	question Question
}

// Within is how things stand against a limit on the time to recover.
type Within struct {
	Limit Seconds `json:"seconds"`
	Met   bool    `json:"met"`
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
	"any cost of a refusal: no CPU, memory, SYN queue or balancer runs out",
	"what lies behind the instances: logins, databases and cold caches",
	"health checks, DNS and autoscaling: the balancer knows at once who is up",
	"lost packets, sleeping tabs, reloads, and clients unlike the profile",
}

// Progress is told how many of the plan's parts are done. Calls do not overlap.
type Progress func(done, total int)

// Make answers a valid question. The answer depends only on the question, and not on the machine.
func Make(ctx context.Context, q Question, progress Progress) (*Answer, error) {
	a := &Answer{Simulated: true, Floor: toSeconds(q.floor()), Remedies: []Remedy{}, NoHelp: []Remedy{}, LeavesOut: leavesOut, question: q}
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
	a.Today = q.confirm(ctx, q.estimate(ctx, searchClients), todayRequests)
	finished()

	var parts errgroup.Group
	parts.SetLimit(min(runtime.GOMAXPROCS(0), 4)) // each may hold the largest fleet
	run := func(part func()) {
		parts.Go(func() error {
			part()
			finished()
			return nil
		})
	}
	run(func() { a.Headroom = q.headroom(ctx, a.Today) })
	for i, kind := range remedyKinds {
		run(func() { found[i] = kind.search(ctx, q, a.Today) })
	}
	_ = parts.Wait()
	a.rank(ctx, slices.DeleteFunc(found, func(r *Remedy) bool { return r == nil }))
	finished()
	return a, context.Cause(ctx)
}

func (a *Answer) rank(ctx context.Context, found []*Remedy) {
	q := a.question
	if q.Within > 0 {
		a.Within = &Within{Limit: toSeconds(q.Within), Met: q.meets(a.Today)}
		if !a.Within.Met {
			least := q.leastChange(ctx, found)
			if a.Within.LeastChange = least; least != nil && !slices.Contains(found, least) {
				found = append(found, least)
			}
		}
	}
	slices.SortStableFunc(found, func(x, y *Remedy) int { return cmp.Compare(x.time(), y.time()) })
	for _, r := range found {
		if r.improvesOn(a.Today) || (a.Within != nil && !a.Within.Met && q.meets(r.Outcome)) {
			r.Row = len(a.Remedies) + 1
			a.Remedies = append(a.Remedies, *r)
		} else {
			a.NoHelp = append(a.NoHelp, *r)
		}
	}
}
