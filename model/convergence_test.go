package model_test

import (
	"fmt"
	"strings"
	"testing"

	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func TestStatuses(t *testing.T) {
	for name, c := range map[string]struct {
		want, server string
		clients      []string
		reference    string
		from         view.ReferenceFrom
		tally        view.Tally
	}{
		"numbers compare as numbers": {"", "", []string{"a=10", "b=9"}, "10", "clients", view.Tally{Converged: 1, Behind: 1}},
		"large numbers stay exact": {"", "", []string{"a=1767621751000000001", "b=1767621751000000000"}, "1767621751000000001", "clients",
			view.Tally{Converged: 1, Behind: 1}},
		"dotted versions":             {"", "", []string{"a=1.10", "b=1.9"}, "1.10", "clients", view.Tally{Converged: 1, Behind: 1}},
		"three parts":                 {"", "v2.9.12", []string{"a=v2.10.0", "b=v2.9.9", "c=v2.9.12"}, "v2.9.12", "server", view.Tally{Converged: 1, Behind: 1, Diverged: 1}},
		"times in seconds":            {"", "", []string{"a=1767621751.5", "b=1767621751.25"}, "1767621751.5", "clients", view.Tally{Converged: 1, Behind: 1}},
		"the server outranks clients": {"", "8", []string{"a=7", "b=7"}, "8", "server", view.Tally{Behind: 2}},
		"want outranks the server":    {"9", "8", []string{"a=8", "b=9"}, "9", "want", view.Tally{Converged: 1, Behind: 1}},
		"ahead of every server":       {"", "8", []string{"a=8", "b=9"}, "8", "server", view.Tally{Converged: 1, Diverged: 1}},
		"another hash":                {"", "8/aa", []string{"a=8/aa", "b=8/bb", "c=8/bb"}, "8", "server", view.Tally{Converged: 1, Diverged: 2}},
		"clients that disagree":       {"", "", []string{"a=8/aa", "b=8/bb", "c=8/bb"}, "8", "clients", view.Tally{Converged: 2, Diverged: 1}},
		"opaque versions":             {"", "f00d", []string{"a=f00d", "b=cafe"}, "f00d", "server", view.Tally{Converged: 1, Behind: 1}},
		"no version":                  {"", "8", []string{"a=8", "b="}, "8", "server", view.Tally{Converged: 1, Unknown: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			s.Apply(observe.Observation{At: s.now, Settings: &observe.Settings{Want: c.want}})
			for range 2 {
				version, hash, _ := strings.Cut(c.server, "/")
				s.read("server", observe.Reading{Version: version, Hash: hash})
				s.census(c.clients...)
				s.tick()
			}
			got := s.Snapshot()
			c.tally.Total = len(c.clients)
			equal(t, "tally", got.Clients.Tally, c.tally)
			equal(t, "reference", got.Clients.Reference.Version, c.reference)
			equal(t, "from", got.Clients.Reference.From, c.from)
			equal(t, "worst", len(got.Clients.Worst), c.tally.Total-c.tally.Converged)
			equal(t, "all clear", got.AllClear, false)
		})
	}
}

func TestClientReadBeforeItsServerIsNotDiverged(t *testing.T) {
	s := newScript(t)
	s.read("server", observe.Reading{Version: "8"})
	s.tick()
	s.census("a=9")
	equal(t, "tally", s.tick().Clients.Tally, view.Tally{Total: 1, Unknown: 1})
	s.read("server", observe.Reading{Version: "9"})
	equal(t, "tally", s.tick().Clients.Tally, view.Tally{Total: 1, Converged: 1})
}

func TestNewestServerGoingDarkDoesNotMakeStaleClientsCurrent(t *testing.T) {
	s := newScript(t)
	s.read("old", observe.Reading{Version: "8"})
	s.read("new", observe.Reading{Version: "9"})
	s.census("a=8")
	s.tick()
	s.contact("new", observe.ContactDown)
	equal(t, "behind", s.tick().Clients.Behind, 1)
}

func TestVanishedClientIsUnknownThenRetired(t *testing.T) {
	s := newScript(t)
	s.census("a=1", "b=1")
	s.tick()
	for range 60 {
		s.census("a=1")
		got := s.tick()
		equal(t, "tally", got.Clients.Tally, view.Tally{Total: 2, Converged: 1, Unknown: 1})
		equal(t, "all clear", got.AllClear, false)
	}
	s.census("a=1")
	got := s.tick()
	equal(t, "tally", got.Clients.Tally, view.Tally{Total: 1, Converged: 1})
	equal(t, "retired", got.Clients.Retired, 1)
}

func TestCurrentClientDoesNotHideAStaleNamesake(t *testing.T) {
	s := newScript(t)
	s.census("a=2", "a=1", "b=1", "b=2", "c=2")
	equal(t, "behind", s.tick().Clients.Behind, 2)
}

func TestOneStaleClientInTenThousand(t *testing.T) {
	clients := []string{"stale=1"}
	for i := range 9999 {
		clients = append(clients, fmt.Sprintf("pod-%d=2", i))
	}
	s := newScript(t)
	s.census(clients...)
	got := s.tick()
	equal(t, "percent", model.Percent(got.Clients.Converged, got.Clients.Total), "99.99%")
	equal(t, "reason", got.Reason, "1 client behind")
	equal(t, "worst", got.Clients.Worst[0].ID, "stale")

	for range 50 {
		s.observe("apps", observe.Observation{})
		s.tick()
	}
	equal(t, "state", s.Snapshot().State, view.StateStuck)
}

func streaming(epoch string, now observe.Millis, ids ...string) observe.Observation {
	page := &observe.ProbePage{Kind: observe.ProbeFleet, Epoch: epoch, Now: now, Full: true, Streams: int64(len(ids))}
	for _, id := range ids {
		page.Clients = append(page.Clients, observe.ClientReport{ID: id, Transport: observe.Streaming, Version: "1"})
	}
	return observe.Observation{Probe: page}
}

func TestAgentThatDiesOrRestartsTurnsItsClientsUnknown(t *testing.T) {
	s := newScript(t)
	s.observe("one", streaming("x", 1000, "sdk-1", "sdk-2"))
	s.observe("two", streaming("y", 9000, "sdk-1"))
	equal(t, "tally with a shared id", s.tick().Clients.Tally, view.Tally{Total: 3, Converged: 3, Streaming: 3})

	s.contact("one", observe.ContactDown)
	equal(t, "tally", s.tick().Clients.Tally, view.Tally{Total: 3, Converged: 1, Unknown: 2, Streaming: 1})

	s.observe("one", streaming("z", 10, "other-1"))
	got := s.tick()
	equal(t, "unknown", got.Clients.Unknown, 2)
	equal(t, "doubts", strings.Join(got.Doubts, ""), "one restarted, and its clients with it")
}

func TestHistogramIsRightWhenAgentsClocksDisagree(t *testing.T) {
	s := newScript(t)
	agents := map[string]observe.Millis{"one": 5000, "two": 86_400_000}
	for name, clock := range agents {
		s.observe(name, streaming(name, clock, name))
	}
	s.tick()
	s.Apply(observe.Observation{At: s.now, Acted: &observe.Acted{Action: observe.Action{Kind: observe.ActionDrop}, Affected: 2}})
	s.tick()
	for name, clock := range agents {
		o := streaming(name, clock+2000, name)
		o.Probe.Events = []observe.ClientEvent{
			{Kind: observe.EventEnd, Client: name, At: clock + 1002, Outcome: observe.Reset},
			{Kind: observe.EventAttempt, Client: name, At: clock + 1720, Outcome: observe.Accepted},
		}
		s.observe(name, o)
	}
	first := s.tick().Arrivals.First
	equal(t, "bins", len(first), 15)
	equal(t, "arrivals 700ms after the drop", first[14], 2)
}

func TestAmbiguousIDsMakeNoClaims(t *testing.T) {
	s := newScript(t)
	o := streaming("x", 1000, "10.0.0.1")
	o.Probe.Kind, o.Probe.Ambiguous = observe.ProbeTap, "10.0.0.1 holds 40 streams"
	s.observe("tap", o)
	got := s.tick()
	equal(t, "clients", got.Clients.Total, 0)
	equal(t, "all clear", got.AllClear, false)
}

func TestAWantedVersionMatchesWhateverBytesItHas(t *testing.T) {
	for want, held := range map[string]string{"caf\xe9": "caf\ufffd", "a\tb": "a\tb", "\xe9\xe9": "\xe9\xe9"} {
		s := newScript(t)
		s.Apply(observe.Observation{At: s.now, Settings: &observe.Settings{Want: want}})
		s.census("a=" + held)
		if c := s.tick().Clients; c.Converged != 1 {
			t.Errorf("want %q, held %q: %+v", want, held, c.Tally)
		}
	}
}
