package verdict

import (
	"errors"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/judge/diagnose"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const generatorLimited = "generator-limited"

// expectation is one key of expect, which becomes a row of the verdict.
type expectation struct {
	name, limit string
	judge       func(*Evidence) ruling
	// within is the time allowed after the cut, for the kinds that have one.
	within time.Duration
	// pending is set for the kinds that fail only by the end of the drill, when something has not happened.
	pending bool
	// must and mustNot list findings.
	must, mustNot []string
	node          *input.Node
}

// Expectations are in the order of the file.
type Expectations []expectation

// expectationKinds says how each key reads its value.
var expectationKinds = []struct {
	name string
	read func(*expectation, *input.Node) error
}{
	{"converged_within", timed(convergedWithin)},
	{"streams_at_most", counted(streamsAtMost)},
	{"shed_at_least", counted(shedAtLeast)},
	{"shed_at_most", counted(shedAtMost)},
	{"shed_zero_within", timed(shedZeroWithin)},
	{"arrivals_per_second_at_most", counted(arrivalsAtMost)},
	{"clients_gone_at_most", counted(clientsGoneAtMost)},
	{"stayed_healthy", readStayedHealthy},
	{"findings", readFindings},
	{"no_findings", readNoFindings},
}

// UnmarshalNode implements [input.Unmarshaler].
func (x *Expectations) UnmarshalNode(n *input.Node) error {
	entries, err := n.Entries()
	if err != nil {
		return err
	}
	var names []string
	for _, kind := range expectationKinds {
		names = append(names, kind.name)
	}
	for _, entry := range entries {
		i := slices.IndexFunc(names, func(name string) bool { return input.Key(name) == input.Key(entry.Name) })
		if i < 0 {
			return entry.Unknown(names)
		}
		e := expectation{name: names[i], pending: names[i] == "shed_at_least" || names[i] == "findings", node: entry.Value}
		if err := expectationKinds[i].read(&e, entry.Value); err != nil {
			return err
		}
		*x = append(*x, e)
	}
	return nil
}

func timed(check func(*Evidence, time.Duration) ruling) func(*expectation, *input.Node) error {
	return func(x *expectation, n *input.Node) error {
		if err := n.Decode(&x.within); err != nil {
			return err
		}
		limit := x.within
		if limit == 0 {
			return n.Errorf("%s needs a time above zero", x.name)
		}
		x.limit, x.judge = limit.String(), func(e *Evidence) ruling { return check(e, limit) }
		return nil
	}
}

func counted(check func(*Evidence, int64) ruling) func(*expectation, *input.Node) error {
	return func(x *expectation, n *input.Node) error {
		var limit input.NonNegative
		err := n.Decode(&limit)
		x.limit, x.judge = model.Count(int64(limit)), func(e *Evidence) ruling { return check(e, int64(limit)) }
		return err
	}
}

func readStayedHealthy(x *expectation, n *input.Node) error {
	var wanted bool
	if err := n.Decode(&wanted); err != nil {
		return err
	}
	if !wanted {
		return n.Errorf("stayed_healthy: false would check nothing: remove the key")
	}
	x.limit, x.judge = "no failed check", stayedHealthy
	return nil
}

func findingList(n *input.Node, also ...string) (ids []string, err error) {
	for _, item := range n.Items() {
		id, err := item.OneOf("finding", append(diagnose.IDs(), also...))
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	if len(ids) == 0 {
		return nil, n.Errorf("no finding is listed: name some, such as [stranded], or remove the key")
	}
	return ids, nil
}

func readFindings(x *expectation, n *input.Node) error {
	ids, err := findingList(n)
	x.must, x.limit, x.judge = ids, strings.Join(ids, ", "), func(e *Evidence) ruling { return findings(e, ids) }
	return err
}

func readNoFindings(x *expectation, n *input.Node) error {
	ids, err := findingList(n, allFindings)
	x.mustNot, x.limit, x.judge = ids, strings.Join(ids, ", "), func(e *Evidence) ruling { return noFindings(e, ids) }
	return err
}

// Validate refuses a check that is sure to be in vain, before anything is dropped for it.
func (x Expectations) Validate(readsHealth bool) error {
	for _, e := range x {
		var err error
		switch {
		case e.name == "stayed_healthy" && !readsHealth:
			err = errors.New("stayed_healthy needs an endpoint to ask: set target.health")
		case slices.ContainsFunc(e.mustNot, func(id string) bool { return slices.Contains(x.required(), id) }):
			err = errors.New("a finding is under both findings and no_findings: keep one")
		}
		if err != nil {
			return e.node.Errorf("%w", err)
		}
	}
	return nil
}

// Describe puts each check in words.
func (x Expectations) Describe() (lines []string) {
	for _, e := range x {
		lines = append(lines, e.name+": "+e.limit)
	}
	return lines
}

// required lists the findings that must appear.
func (x Expectations) required() (ids []string) {
	for _, e := range x {
		ids = append(ids, e.must...)
	}
	return ids
}

// longest is the most time that any check allows after the cut.
func (x Expectations) longest() (within time.Duration) {
	for _, e := range x {
		within = max(within, e.within)
	}
	return within
}

// Verdict judges the evidence. aborts are the rows for whatever kept the drill from running as written.
func (x Expectations) Verdict(e *Evidence, aborts []observe.Check) *observe.Verdict {
	v := &observe.Verdict{Outcome: observe.Pass, Checks: slices.Clone(aborts)}
	e.required, e.cutShort = x.required(), len(aborts) > 0
	for _, expected := range x {
		r := unknown("the steps never began")
		if e.first != nil {
			r = expected.judge(e).unlessPassUnearned(e)
		}
		v.Checks = append(v.Checks, observe.Check{Name: expected.name, Limit: expected.limit, Measured: r.measured, Outcome: r.outcome})
	}
	if len(x) == 0 {
		v.Checks = append(v.Checks, observe.Check{Name: "expect", Limit: "one or more", Measured: "the drill expects nothing", Outcome: observe.Inconclusive})
	}
	for _, c := range v.Checks {
		v.Outcome = worse(v.Outcome, c.Outcome)
	}
	return v
}

// Append adds a row to a verdict that has been given, as for a cleanup that failed.
func Append(v *observe.Verdict, c observe.Check) {
	v.Checks, v.Outcome = append(v.Checks, c), worse(v.Outcome, c.Outcome)
}

// worse puts a failure first: it stands, whatever else could not be measured.
func worse(a, b observe.Result) observe.Result {
	if a == observe.Fail || b == observe.Pass {
		return a
	}
	return b
}

func resultOf(met bool) observe.Result {
	if met {
		return observe.Pass
	}
	return observe.Fail
}
