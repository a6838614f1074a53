package ui

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func flowOf(perSecond float64) view.Flow {
	return view.Flow{Total: new(int64(100 * perSecond)), PerSecond: &perSecond, PeakPerSecond: &perSecond, Origin: view.Origin{Layer: "haproxy"}}
}

// overloadScene is a proxy read through its metrics alone, while retries keep its queue full and demand falls.
func overloadScene() *view.Snapshot {
	s := &view.Snapshot{
		Time: after(90), Target: "prom:9090", State: view.StateStuck, Reason: "1m30s since the drop, tenant acme: 61 of 80 missing, 112/s abandoned",
		Streams: view.Streams{
			Active: new(int64(48)), Expected: new(int64(222)), Pending: new(int64(170)), Peak: new(int64(240)), Route: "be_events", Origin: view.Origin{Layer: "haproxy"},
		},
		Attempts: flowOf(120), Accepted: flowOf(8), Shed: flowOf(0), Abandoned: flowOf(112), Ended: flowOf(7.5),
		Arrivals: view.Arrivals{Source: view.FromMetrics, Bin: 10_000, First: []int{700, 1100, 1210, 1190, 1200, 1180, 1200, 1220, 1200}, PerSecond: new(120.0)},
		Storm: &view.Storm{
			Number: 1, Onset: onset, Cause: "push-0 and push-1 restarted at 14:02:10", Baseline: new(int64(240)), Low: new(int64(0)),
			Outlook: "not at this rate: as many streams end as are admitted",
		},
		Findings: []view.Finding{{ID: "retry-overload", Evidence: "Of 120 attempts a second, 112 are abandoned and 8 admitted.", Fix: "Refuse at once what cannot be served in time."}},
		Sources:  []view.Source{{Name: "prom:9090", Up: true, Age: millis(300)}},
		Log:      []view.LogEntry{{At: onset, Kind: view.LogStorm, Text: "storm 1: push-0 and push-1 restarted"}},
	}
	for t := -120.0; t < 90; t += 10 {
		p := view.EmptyPoint(after(t), after(t+10))
		p.Expected, p.ActiveHigh, p.Shed = 240, 240, 0
		if t >= 0 {
			p.Expected, p.ActiveHigh = 240-t/5, min(48, 2*t)
			p.ExpectedLow, p.ExpectedHigh = p.Expected-t/2, p.Expected+t/3
		}
		p.ActiveLow = p.ActiveHigh
		s.History = append(s.History, p)
	}
	return s
}

// brokenDownScene adds --by and --beside to the overload.
func brokenDownScene() *view.Snapshot {
	s := overloadScene()
	group := func(label, value string, active, expected int64) view.Group {
		return view.Group{Label: label, Value: value, Rest: value == "", Active: &active, Expected: &expected,
			Missing: &view.Range{Low: expected - active - 5, Estimate: expected - active, High: expected - active + 6}, ShedPerSecond: new(0.0)}
	}
	s.Groups = []view.Group{
		group("zone", "b", 23, 111), group("zone", "a", 25, 111),
		group("tenant", "acme", 1, 80), group("tenant", "globex", 30, 100), group("tenant", "", 17, 42),
	}
	s.Beside = []view.Beside{{Name: "db latency", Value: new(0.042)}, {Name: "queue", Error: "bad_data: unexpected end of input"}}
	for _, p := range s.History {
		p.ActiveHigh = 0.004 + (240-p.ActiveHigh)/5000
		p.ActiveLow = p.ActiveHigh
		s.Beside[0].History = append(s.Beside[0].History, p)
	}
	return s
}

func deployScene() *view.Snapshot {
	s := overloadScene()
	s.State, s.AllClear, s.Reason, s.Storm, s.Findings = view.StateSteady, true, "238 streams", nil, nil
	s.Streams.Active, s.Streams.Expected, s.Streams.Pending = new(int64(238)), new(int64(240)), new(int64(0))
	s.Arrivals = view.Arrivals{Source: view.FromMetrics, Bin: 10_000, PerSecond: new(8.0)}
	s.Deploy = &view.Deploy{Began: onset, Done: 2, Total: 3}
	s.Log = []view.LogEntry{{At: onset, Kind: view.LogDeploy, Text: "deploy: push-0 drains"}}
	for i := range s.History {
		p := &s.History[i]
		p.ActiveLow, p.ActiveHigh, p.Expected, p.ExpectedLow, p.ExpectedHigh = 238, 238, 240, 238, 246
	}
	return s
}

// tapScene is watch --tap before any client has come.
func tapScene() *view.Snapshot {
	s := noDataScene()
	s.Target, s.Reason, s.Log = "https://staging.flags.example.com via 127.0.0.1:43211", "no streams", nil
	s.Settings.Shown = map[string]string{"tap": "127.0.0.1:43211"}
	s.Sources = []view.Source{{Name: "tap", Up: true, Age: millis(40)}}
	return s
}

func TestAnOverloadIsExplainedAt80x24(t *testing.T) {
	s := overloadScene()
	s.Doubts = []string{"a counter went back"}
	s.Undecided = []view.Finding{{ID: "stranded", Evidence: "Demand may have fallen."}}
	newSession(t, s, 80, 24).expect(t,
		"48 streams", "+170 pending", "·expected·", "route be_events", "120/s arrivals", "8/s accepted", "112/s abandoned", "7.5/s ended",
		"push-0 and push-1 restarted", "not at this rate", "× retry-overload", "! suspect reading  a counter went back", "? stranded undecided")

	s.Findings = slices.Repeat(s.Findings, 9)
	newSession(t, s, 80, 24).expect(t, "1 suspect reading, 1 undecided finding", "112/s abandoned")
}

func TestADeployShowsItsProgress(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {160, 48}} {
		newSession(t, deployScene(), size[0], size[1]).expect(t, "2 of 3 instances drained, 1m30s so far", "D deploy: push-0 drains")
	}
}

func TestArrivalsGiveTheirRoomAwayUntilThereAreSome(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {160, 48}} {
		calm := deployScene()
		calm.Instances = []view.Instance{{Name: "push-0"}}
		if screen := newSession(t, calm, size[0], size[1]).screen(); strings.Contains(screen, "3 Arrivals") || !strings.Contains(screen, "Instances") {
			t.Errorf("with no storm yet:\n%s", screen)
		}
		newSession(t, overloadScene(), size[0], size[1]).expect(t, "3 Arrivals")
	}
}

func TestShedsGiveTheirRoomAwayWhenNothingCountsThem(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {160, 48}} {
		bare := deployScene()
		bare.Instances = []view.Instance{{Name: "push-0"}}
		newSession(t, bare, size[0], size[1]).expect(t, "2 Shed")
		bare.Shed = view.Flow{}
		s := newSession(t, bare, size[0], size[1])
		if screen := s.screen(); strings.Contains(screen, "2 Shed") || !strings.Contains(screen, "Instances") {
			t.Errorf("with no counter of sheds:\n%s", screen)
		}
		s.keys("2").expect(t, "2 Shed")
	}
}

func TestTabCyclesTheBreakdownFromTheWorstLabel(t *testing.T) {
	s := newSession(t, brokenDownScene(), 80, 24)
	s.expect(t, "By tenant")
	if screen := s.keys("tab").screen(); !regexp.MustCompile(`(?s)acme +1 +80 +79 .*globex .*\(others\) +17 `).MatchString(screen) {
		t.Errorf("the tenants are not listed worst first:\n%s", screen)
	}
	s.keys("tab").expect(t, "By zone")
	s.keys("esc").expect(t, "Active streams", "By zone")
	s.keys("tab tab").expect(t, "By tenant")
	newSession(t, overloadScene(), 80, 24).keys("tab tab tab").expect(t, "--by zone,tenant")
}

func TestQueriesShareTheStormsColumn(t *testing.T) {
	s := newSession(t, brokenDownScene(), 80, 24).keys("5")
	s.expect(t, "db latency", "now 0.042", " 0.04 ", "bad_data: unexpected end of input")
	var columns []int
	for row := range strings.Lines(s.screen()) {
		if x := slices.Index([]rune(row), '▼'); x >= 0 {
			columns = append(columns, x)
		}
	}
	if len(columns) != 2 || columns[0] != columns[1] {
		t.Errorf("the onset is marked in columns %v:\n%s", columns, s.screen())
	}
	s.resize(80, 18)
	s.keys("down").expect(t, "2 of 2")
}

func TestAcceptingALevel(t *testing.T) {
	partial := overloadScene()
	partial.Streams.Partial = true
	for _, c := range []struct {
		scene      *view.Snapshot
		keys, said string
		calls      int
	}{
		{overloadScene(), "", "A accept level", 0}, {overloadScene(), "A", "accepted 48 streams as normal", 1},
		{overloadScene(), "f A", "frozen", 0}, {partial, "A", "not known in full", 0}, {noDataScene(), "A", "not known in full", 0},
	} {
		s, calls := newSession(t, c.scene, 80, 24).readOnly(), 0
		s.AcceptLevel = func() { calls++ }
		if s.keys(c.keys).expect(t, c.said); calls != c.calls {
			t.Errorf("%q accepted %d times, want %d", c.keys, calls, c.calls)
		}
	}
}

func TestTheTapsAddressStaysInSight(t *testing.T) {
	for _, width := range []int{40, 60, 80, 160} {
		if header, _, _ := strings.Cut(newSession(t, tapScene(), width, 24).screen(), "\n"); strings.Count(header, "127.0.0.1:43211") != 1 {
			t.Errorf("at %d columns the header is %q", width, header)
		}
	}
	if screen := newSession(t, tapScene(), 80, 24).screen(); strings.Count(screen, "127.0.0.1:43211") != 2 || strings.Contains(screen, "--client-version") {
		t.Errorf("the empty panel does not say where to point clients:\n%s", screen)
	}
}

func TestTheHeadlineNamesALayerThatSheds(t *testing.T) {
	s := recoveringScene()
	s.Shed.Layer = "tap"
	newSession(t, s, 80, 24).expect(t, "140/s shed by tap", " tap ╮")
}

func TestEveryPageSaysThatItIsSimulated(t *testing.T) {
	scene := drillScene()
	scene.Simulated = true
	for _, keys := range append(everyPage, "f") {
		for _, size := range [][2]int{{30, 8}, {80, 24}, {160, 48}} {
			newSession(t, scene, size[0], size[1]).readOnly().keys(keys).expect(t, "SIMULATED")
		}
	}
}

func TestAWeekOfHistory(t *testing.T) {
	scene := overloadScene()
	scene.Time = scene.Time.Add(6 * day)
	s := newSession(t, scene, 160, 48).readOnly()
	s.Player = s.world
	s.expect(t, " -8d ", " -2d ", "Jan 5 14:02:10", "2026-01-11")
	if s.keys("- ]"); !slices.Equal(s.world.calls, []string{fmt.Sprint("seek ", 8*time.Hour)}) {
		t.Errorf("in a window of four days, the player was asked to %v", s.world.calls)
	}
}

func TestTicksAreRoundAndEvenAndHoldEveryValue(t *testing.T) {
	round := regexp.MustCompile(`^(1|2|2\.5|5)e`)
	testkit.Property(t, func(r *rapid.T) {
		rows := rapid.IntRange(3, 60).Draw(r, "rows")
		high := math.Pow(10, rapid.Float64Range(-5, 9).Draw(r, "magnitude"))
		low := -high * rapid.SampledFrom([]float64{0, 0, 0.01, 1, 30}).Draw(r, "below")
		s := scaleBetween(low, high, 1e-12, rows)
		if !round.MatchString(strings.NewReplacer(".00", "", "0e", "e").Replace(strconv.FormatFloat(s.tick, 'e', 2, 64))) {
			r.Errorf("a tick of %v", s.tick)
		}
		if s.floor > low || s.top() < high*(1-1e-6) || low == 0 && s.top() > 2.5*high {
			r.Errorf("from %v to %v for values from %v to %v", s.floor, s.top(), low, high)
		}
	})
	newSession(t, recoveringScene(), 80, 24).keys("2").expect(t, " 0 ", " 200 ", " 400 ")
}

func TestNoTwoKeysPanicOnATinyTerminal(t *testing.T) {
	t.Parallel()
	s := newSession(t, stuckScene(), 80, 24)
	s.world.rows = s.world.rows[:50]
	for height := 1; height <= 7; height++ {
		for _, page := range everyPage {
			for _, key := range everyKey() {
				s.resize(20, height)
				s.keys("esc esc esc " + page).send(keyMsg(key))
				if err := s.fits(); err != nil {
					t.Fatalf("keys %q %q: %v", page, key, err)
				}
			}
		}
	}
}

// privateFeedsScene is a tap's view of visitors with feeds of their own, two of whom await an answer.
func privateFeedsScene() *view.Snapshot {
	s := recoveringScene()
	s.Clients = view.Clients{Tally: view.Tally{Total: 10, Unversioned: 10, Streaming: 8, Waiting: 2, Pending: 2}, Left: 3, Delivered: true}
	s.Clients.Worst = []view.Client{{ID: "visitor-1", Transport: observe.Waiting, Status: view.Unversioned, Pending: 12_000}}
	return s
}

func TestClientsWithNoVersionAreNotCalledStale(t *testing.T) {
	s := newSession(t, privateFeedsScene(), 80, 24)
	s.expect(t, "80% streaming", "2 pending", "3 left", "pending 12s")
	if screen := s.screen(); strings.Contains(screen, "0% delivered") || strings.Contains(screen, "0 of") {
		t.Errorf("they are judged by a version:\n%s", screen)
	}
	s.world.rows = privateFeedsScene().Clients.Worst
	s.keys("c").expect(t, "pending 12s")

	mixed := privateFeedsScene()
	mixed.Clients.Converged, mixed.Clients.Unversioned = 6, 4
	newSession(t, mixed, 80, 24).expect(t, "100% delivered", "6 of 6", "4 unversioned")
}

func TestAFaultShowsOnAReadOnlyDashboard(t *testing.T) {
	s := steadyScene()
	s.AllClear, s.Faults = false, []view.Fault{{Action: observe.Action{Kind: observe.ActionBlackhole, For: observe.Duration(time.Minute)}, Left: 21_000}}
	for _, size := range [][2]int{{80, 24}, {160, 48}} {
		newSession(t, s, size[0], size[1]).readOnly().expect(t, "! fault: blackhole for 1m0s, 21s left")
	}
}

func TestAFleetsLoginsAreShown(t *testing.T) {
	s := recoveringScene()
	s.Clients.Logins = &view.Logins{Total: 2400, Failed: 37, PerSecond: 120}
	newSession(t, s, 80, 24).expect(t, "logins 120/s  37 failed")
}

func TestALongCauseGetsASecondRow(t *testing.T) {
	s := overloadScene()
	s.Storm.Cause = "streams/pod1 and streams/pod2 went down at 09:17:35, and edge-1 shed at 09:17:45"
	newSession(t, s, 80, 24).expect(t, "streams/pod1", "shed at 09:17:45", "× retry-overload")
}

func TestALogAloneSaysWhatItCannotShow(t *testing.T) {
	s := overloadScene()
	s.Streams, s.History, s.Clients.Logged = view.Streams{}, nil, 421
	newSession(t, s, 160, 48).expect(t, "421 in the log", "A log has a stream only once it ends", "The log names 421 clients")
}
