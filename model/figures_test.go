package model_test

import (
	"maps"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func TestTotalsCountFromTheFirstReading(t *testing.T) {
	s := newScript(t)
	first := s.hold(1, server(100, 5000, 70))
	known(t, "accepted", first.Accepted.Total, 0)
	unknown(t, "rate after one reading", first.Accepted.PerSecond)

	got := s.hold(1, server(103, 5003, 72))
	known(t, "accepted", got.Accepted.Total, 3)
	known(t, "shed rate", got.Shed.PerSecond, 2)
	known(t, "peak", got.Streams.Peak, 103)
}

func TestSeriesThatAppearsLateCountsFromZero(t *testing.T) {
	s := newScript(t)
	s.hold(2, observe.Reading{Shed: observe.Counters{}})
	known(t, "shed", s.hold(1, observe.Reading{Shed: observe.Counters{"429": 20}}).Shed.Total, 20)
}

func TestSignalThatIsNotExportedIsUnknown(t *testing.T) {
	got := newScript(t).hold(3, observe.Reading{Active: new(int64(50))})
	unknown(t, "shed", got.Shed.Total)
	unknown(t, "shed rate", got.Shed.PerSecond)
	unknown(t, "cap", got.Streams.Cap)
	equal(t, "shed layer", got.Shed.Layer, "")
}

func TestRestartShowsOnlyInTheStartTime(t *testing.T) {
	s := newScript(t)
	r := server(150, 150, 0)
	r.Started = sim.Start.Add(-time.Hour)
	s.hold(5, r)
	r.Started = s.now.Add(-500 * time.Millisecond)
	got := s.hold(1, r)
	known(t, "accepted", got.Accepted.Total, 150)
	equal(t, "restarts", got.Instances[0].Restarts, 1)
	equal(t, "state", got.State, view.StateStorm)
}

func TestWobblingStartTimeIsNoRestart(t *testing.T) {
	s := newScript(t)
	r := server(150, 150, 0)
	r.Started = sim.Start.Add(-time.Hour)
	s.hold(10, r)
	r.Started = r.Started.Add(time.Second)
	got := s.hold(1, r)
	known(t, "accepted", got.Accepted.Total, 0)
	equal(t, "all clear", got.AllClear, true)
}

func TestTotalsSurviveResetsAndFailedReads(t *testing.T) {
	testkit.Property(t, func(r *rapid.T) {
		s := newScript(t)
		type process struct {
			started time.Time
			series  map[string]float64
			unread  int64
		}
		processes := map[string]*process{}
		var truth int64
		read := func(name string) {
			p, values := processes[name], observe.Counters{}
			maps.Copy(values, p.series)
			s.read(name, observe.Reading{Shed: values, Started: p.started})
			truth, p.unread = truth+p.unread, 0
		}
		for _, name := range []string{"a", "b"} {
			processes[name] = &process{started: sim.Start.Add(-time.Hour), series: map[string]float64{"cap": 900}}
			read(name)
		}
		for range rapid.IntRange(1, 40).Draw(r, "seconds") {
			s.tick()
			name := rapid.SampledFrom([]string{"a", "b"}).Draw(r, "instance")
			if rapid.IntRange(0, 5).Draw(r, "restart") == 0 { // what it had not shown yet is lost with it
				processes[name] = &process{started: s.now, series: map[string]float64{}}
			}
			grown := rapid.Int64Range(0, 1000).Draw(r, "grown")
			processes[name].series[rapid.SampledFrom([]string{"cap", "outage"}).Draw(r, "series")] += float64(grown)
			processes[name].unread += grown
			if rapid.Bool().Draw(r, "answers") {
				read(name)
			} else {
				s.contact(name, observe.ContactDown)
			}
		}
		if got := *s.tick().Shed.Total; got != truth {
			r.Fatalf("shed = %d, want %d", got, truth)
		}
	})
}

func TestDeadSourceIsAGapAndNoStorm(t *testing.T) {
	s := newScript(t)
	s.hold(5, server(1000, 1000, 0))
	s.contact("a", observe.ContactDown)
	got := s.tick()
	equal(t, "state", got.State, view.StateNoData)
	equal(t, "reason", got.Reason, "a: connection refused")
	unknown(t, "active", got.Streams.Active)
	unknown(t, "shed rate", got.Shed.PerSecond)
	known(t, "age", got.Sources[0].Age, 1000)
	equal(t, "gap in the chart", math.IsNaN(got.History[len(got.History)-1].ActiveHigh), true)

	got = s.hold(2, server(1000, 1000, 0))
	unknown(t, "storm", got.Storm)
	equal(t, "all clear", got.AllClear, true)
}

func TestSourceThatHangsGoesStale(t *testing.T) {
	s := newScript(t)
	s.hold(2, server(1000, 1000, 0))
	for range 4 {
		s.tick()
	}
	unknown(t, "active", s.Snapshot().Streams.Active)
	equal(t, "error", s.Snapshot().Sources[0].Error, "no answer for 4s")
}

func TestMissingInstanceMakesALowerBound(t *testing.T) {
	s := newScript(t)
	for range 3 {
		s.read("a", server(600, 600, 0))
		s.read("b", server(400, 400, 0))
		known(t, "active", s.tick().Streams.Active, 1000)
	}
	s.read("a", server(600, 600, 0))
	s.contact("b", observe.ContactDown)
	got := s.tick()
	known(t, "active", got.Streams.Active, 600)
	equal(t, "partial", got.Streams.Partial, true)
	equal(t, "all clear", got.AllClear, false)
}

func TestProxyAndBackendAreNotAdded(t *testing.T) {
	s := newScript(t)
	for i := range 3 {
		proxy := server(301, 400, float64(2*i))
		proxy.Proxy, proxy.Preset = true, "haproxy"
		s.read("proxy", proxy)
		s.read("backend", server(300, 300, 0))
		s.tick()
	}
	got := s.Snapshot()
	known(t, "active", got.Streams.Active, 300)
	equal(t, "layer", got.Streams.Layer, "server")
	equal(t, "reason", got.Reason, "haproxy shedding 2/s")
}

func TestResampleKeepsASpikeForADay(t *testing.T) {
	s := newScript(t)
	s.hold(100, server(1000, 0, 0))
	s.hold(1, server(1000, 0, 10_000))
	history := s.hold(20*3600, server(1000, 0, 10_000)).History
	if len(history) > 6000 {
		t.Errorf("history has %d points", len(history))
	}
	highest := 0.0
	for _, column := range history.Resample(sim.Start, s.now, 60) {
		highest = max(highest, column.Shed)
	}
	equal(t, "highest shed rate", highest, 10_000)
}
