package verdict

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/judge/diagnose"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Condition is tests on the present snapshot: all must hold for wait_until, and any one for abort_if.
type Condition struct {
	tests []test
	// For is how long it must hold without a break, and Timeout how long that is waited for.
	For, Timeout time.Duration
	Node         *input.Node
}

type test struct {
	text string
	// look returns the outcome on one snapshot, which is inconclusive when the figure is unknown.
	look func(*view.Snapshot) (result observe.Result, seen string)
}

// figure is a number that a condition can bound.
type figure struct {
	name string
	// read returns nil for a figure that is unknown. A partial one is a lower bound.
	read func(*view.Snapshot) (value *float64, partial bool)
}

var figures = []figure{
	{"streams", func(s *view.Snapshot) (*float64, bool) {
		if s.Streams.Active == nil {
			return nil, false
		}
		return new(float64(*s.Streams.Active)), s.Streams.Partial
	}},
	{"shed_per_second", shedRate},
	{"arrivals_per_second", func(s *view.Snapshot) (*float64, bool) {
		return s.Arrivals.PerSecond, s.Accepted.Partial || shedPartial(s)
	}},
	{"clients_gone", func(s *view.Snapshot) (*float64, bool) {
		if followed(s.Clients) == 0 {
			return nil, false
		}
		return new(float64(s.Clients.Gone)), followed(s.Clients) < s.Clients.Total
	}},
	{convergedFigure, func(s *view.Snapshot) (*float64, bool) {
		if s.Clients.Total == s.Clients.Unknown+s.Clients.Unversioned || slices.ContainsFunc(s.Sources, neverAnswered) {
			return nil, false
		}
		return new(float64(s.Clients.Converged) / float64(s.Clients.Total)), s.Clients.Unknown+s.Clients.Unversioned > 0
	}},
}

const convergedFigure = "converged"

// neverAnswered is true of a source that has just been discovered, and may have any number of clients.
func neverAnswered(source view.Source) bool { return source.Age == nil }

// followed counts the clients whose connections a probe can see.
func followed(c view.Clients) int { return c.Streaming + c.Polling + c.Waiting + c.Gone }

// UnmarshalNode implements [input.Unmarshaler].
func (c *Condition) UnmarshalNode(n *input.Node) error {
	c.Node = n
	entries, err := n.Entries()
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := c.add(e); err != nil {
			return err
		}
	}
	if len(c.tests) == 0 {
		return errors.New("no condition is given: write one, such as 'streams_at_least: 900'")
	}
	return nil
}

func (c *Condition) add(e input.Entry) error {
	valid := []string{"state", "finding", "for", "timeout"}
	switch input.Key(e.Name) {
	case "for":
		return e.Value.Decode(&c.For)
	case "timeout":
		return e.Value.Decode(&c.Timeout)
	case "state":
		return c.addState(e.Value)
	case "finding":
		return c.addFinding(e.Value)
	}
	for _, f := range figures {
		for _, side := range []string{"least", "most"} {
			name := f.name + "_at_" + side
			if valid = append(valid, name); input.Key(name) == input.Key(e.Name) {
				return c.addBound(f, side, e.Value)
			}
		}
	}
	return e.Unknown(valid)
}

func (c *Condition) addBound(f figure, side string, n *input.Node) (err error) {
	var limit float64
	show := func(v float64) string { return model.Count(int64(v + 0.5)) }
	if f.name == convergedFigure {
		err = n.Decode((*observe.Share)(&limit))
		show = func(v float64) string { return model.Percent(int(v*1e6), 1e6) }
	} else {
		var whole input.NonNegative
		err = n.Decode(&whole)
		limit = float64(whole)
	}
	words := strings.ReplaceAll(f.name, "_", " ")
	c.tests = append(c.tests, test{fmt.Sprintf("%s at %s %s", words, side, show(limit)), func(s *view.Snapshot) (observe.Result, string) {
		value, partial := f.read(s)
		if value == nil {
			return observe.Inconclusive, words + " unknown"
		}
		holds := *value >= limit
		if side == "most" {
			holds = *value <= limit
		}
		if partial && holds == (side == "most") { // the part that was not read could overturn it
			return observe.Inconclusive, words + " known only in part"
		}
		return resultOf(holds), words + " " + show(*value)
	}})
	return err
}

func (c *Condition) addState(n *input.Node) error {
	state, err := n.OneOf("state", []string{string(view.StateSteady), string(view.StateStorm), string(view.StateRecovering), string(view.StateStuck)})
	c.tests = append(c.tests, test{"state " + state, func(s *view.Snapshot) (observe.Result, string) {
		switch steady := s.State == view.StateSteady; {
		case s.State == view.StateNoData:
			return observe.Inconclusive, "no data"
		case steady && moving(s):
			return observe.Fail, "streams are being drained"
		case steady && unread(s) != "": // a storm may be going on there
			return observe.Inconclusive, unread(s) + " is not read"
		}
		return resultOf(string(s.State) == state), "state " + string(s.State)
	}})
	return err
}

// unread names a source or an instance that does not answer.
func unread(s *view.Snapshot) string {
	if i := slices.IndexFunc(s.Sources, func(source view.Source) bool { return !source.Up }); i >= 0 {
		return s.Sources[i].Name
	}
	if i := slices.IndexFunc(s.Instances, func(in view.Instance) bool { return !in.Up }); i >= 0 {
		return s.Instances[i].Name
	}
	return ""
}

func (c *Condition) addFinding(n *input.Node) error {
	id, err := n.OneOf("finding", diagnose.IDs())
	c.tests = append(c.tests, test{"finding " + id, func(s *view.Snapshot) (observe.Result, string) {
		if slices.ContainsFunc(s.Findings, func(f view.Finding) bool { return f.ID == id }) {
			return observe.Pass, id + " raised"
		}
		switch {
		case slices.ContainsFunc(s.Undecided, func(f view.Finding) bool { return f.ID == id }):
			return observe.Inconclusive, id + " undecided"
		case unread(s) != "":
			return observe.Inconclusive, unread(s) + " is not read"
		}
		return observe.Fail, id + " not raised"
	}})
	return err
}

// Empty reports whether there is no test.
func (c *Condition) Empty() bool { return len(c.tests) == 0 }

// Describe puts the tests in words, with joint between them.
func (c *Condition) Describe(joint string) string {
	texts := make([]string, len(c.tests))
	for i, t := range c.tests {
		texts[i] = t.text
	}
	if c.For == 0 {
		return strings.Join(texts, joint)
	}
	return strings.Join(texts, joint) + " for " + c.For.String()
}

// All returns the worst outcome of the tests, and what they saw.
func (c *Condition) All(s *view.Snapshot) (observe.Result, string) {
	result, seen := observe.Pass, make([]string, len(c.tests))
	for i, t := range c.tests {
		var r observe.Result
		r, seen[i] = t.look(s)
		result = worse(result, r)
	}
	return result, strings.Join(seen, ", ")
}

// Streak is when something last began to hold.
type Streak struct{ since time.Time }

// Lasts takes one more look, and reports whether it has held for d.
func (s *Streak) Lasts(holds bool, now time.Time, d time.Duration) bool {
	if !holds {
		s.since = time.Time{}
		return false
	}
	s.since = cmp.Or(s.since, now)
	return now.Sub(s.since) >= d
}
