package model_test

import (
	"strconv"
	"testing"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// pods has a source such as Prometheus give the same reading for three pods, once a second.
func (s *script) pods(seconds int, r observe.Reading) *view.Snapshot {
	for range seconds {
		for _, r.Instance = range []string{"a", "b", "c"} {
			s.read("prometheus", r)
		}
		s.tick()
	}
	return s.Snapshot()
}

func TestWithEveryPodDownItSaysSoAndWhatTheyHeld(t *testing.T) {
	for name, down := range map[string]observe.Reading{"down": {Down: "connection refused"}, "no longer listed": {Removed: true}} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			s.pods(20, server(80, 80, 0))
			says(t, s.pods(1, down), false, "all 3 instances are down, with 240 streams")
			got := s.pods(60, down)
			equal(t, "state", got.State, view.StateStorm)
			says(t, got, false, "all 3 instances are down, with 240 streams")
			equal(t, "missing", got.Streams.Missing.Estimate, 240)
			known(t, "expected", got.Streams.Expected, 240)
			known(t, "fewest streams", got.Storm.Low, 0)
		})
	}
}

func TestAClosedPortIsAnOutageAndATimeoutIsAGap(t *testing.T) {
	for refused, want := range map[bool]view.State{true: view.StateStorm, false: view.StateNoData} {
		s := newScript(t)
		s.hold(20, server(500, 500, 0))
		for range 10 {
			s.Apply(observe.Observation{At: s.now, Source: "a", Contact: &observe.Contact{State: observe.ContactDown, Error: "no", Refused: refused}})
			s.tick()
		}
		equal(t, "state", s.Snapshot().State, want)
	}
}

func TestCountersThatStartAgainAreARestartWhateverTheStartTime(t *testing.T) {
	s := newScript(t)
	r := server(200, 260, 0)
	r.Started = s.now.AddDate(0, 0, -1) // the exporter's
	s.hold(20, r)
	r.Active, r.Accepted = new(int64(150)), observe.Counters{"accepted": 154}
	got := s.hold(1, r)
	equal(t, "restarts", got.Instances[0].Restarts, 1)
	equal(t, "state", got.State, view.StateStorm)
	known(t, "missing", got.Streams.Missing, view.Range{Low: 50, Estimate: 50, High: 50})
}

func TestFiguresThatStopChangingAreNotGreen(t *testing.T) {
	s := newScript(t)
	for second := range 120 {
		s.hold(1, server(600+int64(second*second%7), float64(1000+2*second), 0))
	}
	says(t, s.Snapshot(), true, "streams open")
	says(t, s.hold(15, server(600, 1240, 0)), false, "its figures have stopped changing")
}

func TestAProbeCountsWhoIsOutWhileTheServerIsDead(t *testing.T) {
	s := newScript(t)
	probe := func(transport observe.Transport, streams int64) {
		page := &observe.ProbePage{Kind: observe.ProbeFleet, Epoch: "e", Now: observe.Millis(s.now.UnixMilli()), Full: true, Streams: streams, Accepted: 3}
		for _, id := range []string{"x", "y", "z"} {
			page.Clients = append(page.Clients, observe.ClientReport{ID: id, Transport: transport})
		}
		s.observe("fleet", observe.Observation{Probe: page})
	}
	for range 10 {
		probe(observe.Streaming, 3)
		s.hold(1, server(3, 3, 0))
	}
	for range 10 {
		probe(observe.Waiting, 0)
		s.contact("a", observe.ContactDown)
		s.tick()
	}
	known(t, "missing", s.Snapshot().Streams.Missing, view.Range{Low: 3, Estimate: 3, High: 3})
	says(t, s.Snapshot(), false, "3 missing")
}

func TestAnOnsetIsNoFinerThanTheReadings(t *testing.T) {
	s := newScript(t)
	r := server(1000, 1000, 0)
	for _, open := range []int64{1000, 1000, 1000, 0, 0} {
		r.Active, r.Every = &open, 15_000
		s.hold(1, r)
		for range 14 {
			s.contact("a", observe.ContactUp)
			s.tick()
		}
	}
	equal(t, "precision", s.Snapshot().Storm.Precision, 15_000)
}

func TestADropJustAfterAFleetStartsIsAStorm(t *testing.T) {
	s := newScript(t)
	for i, r := range []struct{ open, accepted int64 }{{0, 0}, {150, 150}, {300, 300}, {100, 400}} {
		s.observe("fleet", observe.Observation{Probe: &observe.ProbePage{
			Kind: observe.ProbeFleet, Epoch: "e", Now: observe.Millis(s.now.UnixMilli()), Full: true, ProbeState: observe.ProbeState{Ramping: i < 2}, Streams: r.open, Accepted: r.accepted,
			Clients: []observe.ClientReport{{ID: "x", Transport: observe.Streaming}},
		}})
		s.hold(1, server(r.open, float64(r.accepted), 0))
	}
	equal(t, "state", s.Snapshot().State, view.StateStorm)
}

func TestAFleetIsStillExpectedWhenTheServerShowsItsDropFirst(t *testing.T) {
	s := newScript(t)
	page := observe.ProbePage{Kind: observe.ProbeFleet, Epoch: "e", Full: true, Streams: 100, Accepted: 100}
	for id := range 100 {
		page.Clients = append(page.Clients, observe.ClientReport{ID: strconv.Itoa(id), Transport: observe.Streaming})
	}
	for range 10 {
		page.Now = observe.Millis(s.now.UnixMilli())
		s.observe("fleet", observe.Observation{Probe: new(page)})
		s.hold(1, server(100, 100, 0))
	}
	known(t, "expected", s.hold(1, server(5, 105, 0)).Streams.Expected, 100)
}

// tier has Prometheus give a reading of some pods of 100 streams each, and of any proxy. The first pod's may be another.
func (s *script) tier(seconds, pods int, first, proxy *observe.Reading) *view.Snapshot {
	for range seconds {
		for i := range pods {
			r := server(100, 100, 0)
			if i == 0 && first != nil {
				r = *first
			}
			r.Instance = "pod-" + strconv.Itoa(i)
			s.read("prometheus", r)
		}
		if proxy != nil {
			s.read("prometheus", *proxy)
		}
		s.tick()
	}
	return s.Snapshot()
}

func TestOneLostScrapeCountsAsItsStreams(t *testing.T) {
	lost := &observe.Reading{Down: "timeout"}
	few, many := newScript(t), newScript(t)
	few.tier(30, 3, nil, nil)
	says(t, few.tier(1, 3, lost, nil), false, "100 of 300 may be missing")
	many.tier(30, 20, nil, nil)
	says(t, many.tier(1, 20, lost, nil), true, "streams open")
	says(t, many.tier(1, 20, lost, nil), false, "1 instance down")
}

func TestAProxyShowsWhetherAPodOutOfSightStillHasItsStreams(t *testing.T) {
	for atProxy, green := range map[int64]bool{340: true, 240: false} {
		s := newScript(t)
		proxy := &observe.Reading{Instance: "edge", Proxy: true, Preset: "caddy", Active: new(int64(340))} // 40 are an API's.
		s.tier(30, 3, nil, proxy)
		proxy.Active = &atProxy
		got := s.tier(3, 3, &observe.Reading{Removed: true}, proxy)
		equal(t, "all clear with "+strconv.FormatInt(atProxy, 10)+" at the proxy", got.AllClear, green)
	}
}
