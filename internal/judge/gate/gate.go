// Package gate decides when a deploy is done. It is pure: snapshots in, a ruling out.
package gate

import (
	"fmt"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Condition is what has to hold.
type Condition struct {
	// Converged is the share of the clients that must be. StreamsOnly leaves the clients out altogether.
	Converged   observe.Share
	StreamsOnly bool
	MinClients  int
	MinStreams  int64
	// Recovered is the share of the streams that must be back, or 0 if none is asked for.
	Recovered observe.Share
	// ServerVersion is set when the right version has to come from a server or the user, and not from the clients.
	ServerVersion bool
}

// Ruling is how things stand. Inconclusive means that it could not be measured, or not well enough.
type Ruling struct {
	Result observe.Result
	Reason string
}

// Gate opens once its condition has held on two readings of everything, both taken after it started.
type Gate struct {
	condition Condition
	started   time.Time
	// held is when the condition was first seen to hold, without a break since.
	held time.Time
	// versioned names the instances that have reported a version.
	versioned map[string]bool
	stranding stranding
	drains    drains
}

// New returns a gate that trusts no reading from before started.
func New(c Condition, started time.Time) *Gate {
	return &Gate{condition: c, started: started, versioned: map[string]bool{}}
}

// Judge takes the next snapshot.
func (g *Gate) Judge(s *view.Snapshot) Ruling {
	r := g.judge(s)
	if name := g.lostVersion(s); name != "" && r.Result != observe.Inconclusive {
		r = Ruling{observe.Inconclusive, r.Reason + ", but " + name + " no longer reports its version"}
	}
	switch oldest := oldestReading(s); {
	case r.Result != observe.Pass:
		g.held = time.Time{}
		return r
	case oldest.Before(g.started):
		return Ruling{observe.Inconclusive, r.Reason + ", but some samples are older than this wait"}
	case g.held.IsZero():
		g.held = s.Time
	case oldest.After(g.held):
		return r
	}
	return Ruling{observe.Inconclusive, r.Reason + ", but on one reading only"}
}

// lostVersion names a server that may have moved on from the reference without our knowing.
func (g *Gate) lostVersion(s *view.Snapshot) (name string) {
	for _, in := range s.Instances {
		if in.Version != "" {
			g.versioned[in.Name] = true
		} else if g.versioned[in.Name] {
			name = in.Name
		}
	}
	if reference := s.Clients.Reference; g.condition.StreamsOnly || reference == nil || reference.From == view.ReferenceWant {
		return ""
	}
	return name
}

// oldestReading is the time of the oldest sample that the snapshot's figures rest on.
func oldestReading(s *view.Snapshot) time.Time {
	var age observe.Millis
	for _, source := range s.Sources {
		if source.Up && source.Age != nil {
			age = max(age, *source.Age)
		}
	}
	for _, in := range s.Instances {
		if in.Up {
			age = max(age, in.Age)
		}
	}
	if s.Clients.Total > 0 {
		age = max(age, observe.ToMillis(s.Time.Sub(s.Clients.AsOf)))
	}
	return s.Time.Add(-age.Duration())
}

func (g *Gate) judge(s *view.Snapshot) Ruling {
	c := g.condition
	if c.Recovered == 0 {
		return c.counts(s)
	}
	r := g.stranding.uphold(s, c.recovery(s))
	if why := g.drains.unfinished(s); why != "" && r.Result == observe.Pass {
		r = Ruling{observe.Inconclusive, r.Reason + ", but " + why}
	}
	if c.StreamsOnly && c.MinStreams == 0 {
		return r
	}
	// One part that has failed fails the whole, whatever is known of the other.
	counts := c.counts(s)
	if r.Result == observe.Pass || counts.Result == observe.Fail {
		r.Result = counts.Result
	}
	return Ruling{r.Result, r.Reason + "; " + counts.Reason}
}

// counts judges the clients' versions and the number of open streams.
func (c Condition) counts(s *view.Snapshot) Ruling {
	if why := c.blind(s); why != "" {
		return Ruling{observe.Inconclusive, why}
	}
	r := Ruling{Result: observe.Pass}
	add := func(met bool, format string, args ...any) {
		if !met {
			r.Result = observe.Fail
		}
		if r.Reason != "" {
			r.Reason += ", "
		}
		r.Reason += fmt.Sprintf(format, args...)
	}
	if clients := s.Clients; !c.StreamsOnly {
		add(clients.Converged >= c.Converged.Of(clients.Total), "%s of %s (%s) hold version %s, %s",
			model.Count(clients.Converged), model.CountOf(clients.Total, "client"), model.Percent(clients.Converged, clients.Total),
			clients.Reference.Version, whose[clients.Reference.From])
		if clients.Retired > 0 {
			add(true, "%s vanished and no longer counted", model.Count(clients.Retired))
		}
		if clients.Total < c.MinClients {
			add(false, "%s are required", model.CountOf(c.MinClients, "client"))
		}
	}
	if c.MinStreams > 0 {
		add(*s.Streams.Active >= c.MinStreams, "%s open of the %s required", model.CountOf(*s.Streams.Active, "stream"), model.Count(c.MinStreams))
	}
	return r
}

var whose = map[view.ReferenceFrom]string{
	view.ReferenceWant:    "the one wanted",
	view.ReferenceServer:  "the newest on a server",
	view.ReferenceClients: "the newest on any client",
}

// blind says why the condition cannot be judged, if it cannot.
func (c Condition) blind(s *view.Snapshot) string {
	if why := unread(s); why != "" {
		return why
	}
	switch clients := s.Clients; {
	case c.MinStreams > 0 && s.Streams.Active == nil:
		return "no source exports the open streams: set --active"
	case c.MinStreams > 0 && s.Streams.Partial && *s.Streams.Active < c.MinStreams:
		return "the open streams are known only in part"
	case c.StreamsOnly:
		return ""
	case clients.Ambiguous != "":
		return "client ids are not unique: " + clients.Ambiguous
	case clients.Total == 0:
		return "no clients were found: check --client-version, --client-status or --probe"
	case clients.Ramping:
		return "the fleet is still starting"
	case clients.Reference == nil:
		return "nothing to compare: no client or server reports a version"
	case c.ServerVersion && clients.Reference.From == view.ReferenceClients:
		return "no server reports a version to compare the clients with: check --server-version, or set --want"
	case clients.Unknown == clients.Total:
		return "none of the " + model.CountOf(clients.Total, "client") + " has a fresh report"
	}
	return ""
}

func unread(s *view.Snapshot) string {
	if len(s.Sources) == 0 {
		return "no source has answered yet"
	}
	for _, source := range s.Sources {
		switch {
		case !source.Up && source.Error == "":
			return source.Name + " has not answered yet"
		case !source.Up:
			return source.Name + ": " + source.Error
		case source.Caution() != "":
			return source.Name + ": " + source.Caution()
		}
	}
	for _, in := range s.Instances {
		if !in.Up {
			return in.Name + ": " + in.Error
		}
	}
	if s.Past == view.PastReading {
		return "the past is still being read"
	}
	return ""
}
