package fleet

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/traffic/control"
	"stormwatch/model/observe"
)

var _ interface {
	control.Target
	control.Probe
} = (*Fleet)(nil)

func TestADropCutsExactlyItsShare(t *testing.T) {
	t.Parallel()
	config := configFor(t, serve(t, holds(hello)).URL, 30, "fixed base=1h")
	config.Cohorts = append(config.Cohorts, Cohort{"old", 10, config.Cohorts[0].Profile})
	f := run(t, config)
	f.awaitTransport(observe.Streaming)

	equal(t, "a quarter of 10", f.act(observe.Action{Kind: observe.ActionDrop, Fraction: new(observe.Share(0.25)), Cohort: "Old", Mode: observe.DropClose}), 3)
	for _, end := range f.events(observe.EventEnd, 3) {
		equal(t, "outcome", end.Outcome, observe.Closed)
		contains(t, end.Client, "old-")
	}
	equal(t, "half of 37", f.act(observe.Action{Kind: observe.ActionDrop, Fraction: new(observe.Share(0.5))}), 19)
	equal(t, "the rest, at once", f.act(observe.Action{Kind: observe.ActionDrop}), 18)
	equal(t, "outcome", f.events(observe.EventEnd, 40)[39].Outcome, observe.Reset)
	equal(t, "status", f.Status(), "0 of 40 streaming, 40 waiting (dropped by the fleet)")

	page := httptest.NewRecorder()
	f.Metrics().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, line := range []string{
		`clients{cohort="sdk",transport="waiting"} 30`, `clients{cohort="sdk",transport="streaming"} 0`,
		`attempts_total{cohort="old",outcome="accepted"} 10`, `attempts_total{cohort="old",outcome="shed"} 0`,
		`streams_ended_total{cohort="old",outcome="closed"} 3`,
	} {
		contains(t, page.Body.String(), "\nstormwatch_fleet_"+line+"\n")
	}

	_, err := f.Act(observe.Action{Kind: observe.ActionDrop, Cohort: "new"})
	contains(t, fmt.Sprint(err), `no cohort "new": it has sdk, old`)
	if _, err := f.Act(observe.Action{Kind: observe.ActionPublish}); !errors.Is(err, observe.ErrUnsupported) {
		t.Errorf("publish: %v", err)
	}
}

func TestSwitchingProfile(t *testing.T) {
	t.Parallel()
	f := runOne(t, serve(t, status(503), holds(hello)).URL, "eventsource base=5ms")
	f.awaitTransport(observe.Gone)
	f.act(observe.Action{Kind: observe.ActionHeal})
	equal(t, "after heal", f.page().Clients[0].Transport, observe.Gone)

	for _, name := range []string{"phoenix", "eventsource"} {
		equal(t, "switched", f.act(observe.Action{Kind: observe.ActionProfile, Profile: name}), 1)
		f.awaitTransport(observe.Streaming)
		attempts := f.page().Clients[0].Attempts
		f.act(observe.Action{Kind: observe.ActionDrop})
		f.events(observe.EventAttempt, attempts+1)
	}
	events := f.expect(observe.Shed, observe.Accepted, observe.Reset, observe.Accepted, observe.Reset, observe.Accepted)
	equal(t, "phoenix's wait", events[3].Planned-events[2].At, 10)
	equal(t, "the first profile's overridden wait", events[5].Planned-events[4].At, 5)

	_, err := f.Act(observe.Action{Kind: observe.ActionProfile, Profile: "quick"})
	contains(t, fmt.Sprint(err), "unknown profile")
}

func TestTheRamp(t *testing.T) {
	t.Parallel()
	config := configFor(t, serve(t, holds(hello)).URL, 2, quick)
	config.Ramp = new(2 * time.Hour)
	f := run(t, config)
	f.expect(observe.Accepted)
	page := f.page()
	equal(t, "ramping with a client to come", page.Ramping, true)
	equal(t, "clients listed", len(page.Clients), 2)

	f = run(t, configFor(t, serve(t, status(401), holds(hello)).URL, 5, quick))
	f.await("past the ramp", func(observe.ClientReport) bool { return !f.page().Ramping })
	equal(t, "streams at its end", f.page().Streams, 4)

	for clients, want := range map[int]time.Duration{50: 100 * time.Millisecond, 2000: time.Second, 10000: 4 * time.Second} {
		equal(t, "default ramp", (&Config{Cohorts: []Cohort{{Clients: clients}}}).ramp(), want)
	}
}

// Each of these would keep Run for an hour if stopping did not reach it. TestMain looks for leaks.
func TestStoppingReachesEveryClient(t *testing.T) {
	t.Parallel()
	server := serve(t, hangs, holds(hello), holds(""), status(503), status(401))
	f := run(t, configFor(t, server.URL, 5, "fixed base=1h connect_timeout=1h"))
	f.await("past their requests", func(observe.ClientReport) bool { return len(server.seen()) == 5 })
	f.stop()
	for _, e := range f.page().Events {
		if e.Outcome == observe.Failed || e.Outcome == observe.Reset {
			t.Errorf("stopping was blamed on the server: %+v", e)
		}
	}
}

func delta(id int, flags string) string {
	return fmt.Sprintf("event: delta\nid: %d\ndata: {\"version\":%[1]d,\"hash\":\"x\",\"flags\":{%s}}\n\n", id, flags)
}

func TestClientsHashWhatTheyHold(t *testing.T) {
	for name, c := range map[string]struct {
		stream, settings string
		want             flagset.Flags
	}{
		"every delta":          {snapshot + delta(2, `"b":"on"`) + delta(3, `"a":"off"`), "", flagset.Flags{"a": "off", "b": "on"}},
		"one never sent":       {snapshot + delta(3, `"a":"off"`), "", flagset.Flags{"a": "off"}},
		"skipped":              {snapshot + delta(3, `"a":"off"`), "skip_deltas=100%", flagset.Flags{"a": "on"}},
		"one that is corrupt":  {snapshot + delta(3, `"a":`), "", flagset.Flags{"a": "on"}},
		"a snapshot, replaced": {delta(1, `"z":"on"`) + snapshot + delta(3, ""), "", flagset.Flags{"a": "on"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := run(t, configFor(t, serve(t, holds(c.stream)).URL, 2, quick+c.settings))
			equal(t, "hash", f.awaitVersion("3").Hash, c.want.Hash())
			f.stop()
			equal(t, "the two clients' state", f.cohorts[0].members[0].flags, f.cohorts[0].members[1].flags)
		})
	}
}

func TestTheStateCacheStaysBounded(t *testing.T) {
	var cache stateCache
	var held *state
	for i := range 20000 {
		held = cache.after(held, fmt.Appendf(nil, `{"hash":"x","flags":{"a":"%d"}}`, i))
	}
	if kept := len(cache.recent) + len(cache.old); kept > 9000 || held.flags["a"] != "19999" {
		t.Errorf("%d states are kept, and the last is %v", kept, held.flags)
	}
}

func TestOtherServersVersions(t *testing.T) {
	for name, c := range map[string]struct{ stream, path, version, cursor string }{
		"nchan":   {": hi\n\nid: 1798216391:1\ndata: {\"v\":2}\n\nevent: ping\n\n", "", "1798216391:1", "1798216391:1"},
		"mercure": {":\nid: urn:uuid:01a2\ndata: v2\n\n:\n", "", "urn:uuid:01a2", "urn:uuid:01a2"},
		"centrifugo": {
			"\r\ndata: {\"channel\":\"flags\",\"pub\":{\"data\":{\"v\": 3},\"offset\":3}}\n\ndata: {}\n\n", "pub.data.v", "3", "",
		},
		"ntfy": {
			"data: {\"id\":\"Usa1\",\"event\":\"message\"}\n\nevent: keepalive\ndata: {\"id\":\"jVjK\"}\n\nevent: open\ndata: {\"id\":\"zT8x\"}\n\n", "id", "Usa1", "",
		},
		"a ping with an id":    {"id: 1\ndata: a\n\nevent: ping\nid: 2\ndata: a\n\n", "", "1", "2"},
		"and then no id":       {"id: 1\ndata: a\n\nevent: ping\nid: 2\ndata: a\n\ndata: {}\n\n", "", "1", "2"},
		"a nanosecond version": {"id: 1\ndata: {\"v\":1798216391000000001}\n\n", "v", "1798216391000000001", "1"},
		"its own snapshots":    {"event: snapshot\nid: 4\ndata: [1, 2]\n\n", "", "4", "4"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := configFor(t, serve(t, ends(c.stream)).URL, 1, "fixed base=1h")
			config.VersionPath = c.path
			f := run(t, config)
			equal(t, "cursor", f.expect(observe.Accepted, observe.Closed)[1].Cursor, c.cursor)
			client := f.page().Clients[0]
			equal(t, "version and hash", client.Version+client.Hash, c.version)
		})
	}
}

func TestBadConfigurations(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"two cohorts are named SDK": func(c *Config) { c.Cohorts = append(c.Cohorts, Cohort{"SDK", 1, c.Cohorts[0].Profile}) },
		"use 1 to 100,000":          func(c *Config) { c.Cohorts[0].Clients = 100_001 },
		"has no profile":            func(c *Config) { c.Cohorts[0].Profile = policy.Profile{} },
		"id prefix":                 func(c *Config) { c.IDPrefix = "a\r\nb" },
		"needs a WebSocket":         func(c *Config) { c.FirstMessage = "hello" },
		"has a line break":          func(c *Config) { c.Header = http.Header{"X-Key": {"secret\r\nB: c"}} },
		"has a space or sign":       func(c *Config) { c.Header = http.Header{"Bearer secret": {""}} },
	} {
		config := configFor(t, "http://127.0.0.1:0", 1, quick)
		change(&config)
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
