package model_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func TestDropRunsThroughEveryStateToRecovery(t *testing.T) {
	f := model.NewFold()
	var states []view.State
	w := sim.New(1, func(o observe.Observation) {
		f.Apply(o)
		states = slices.Compact(append(states, f.Snapshot().State))
	}, sim.Cohort{Name: "sdk", Clients: 2000, Delay: sim.Jittered(4000, 0)})
	w.Cap, w.RetryAfter = 2400, sim.Jittered(5000, 0.2)
	w.Run(10 * time.Second)
	w.Cap = 1200
	w.Drop()
	w.Run(6 * time.Second)
	w.Publish()
	w.Run(time.Second)
	mid := f.Snapshot()
	equal(t, "behind in mid-storm", mid.Clients.Behind, 800)
	known(t, "50% after", mid.Clients.Reference.Milestones[0].After, 250)
	unknown(t, "95% after", mid.Clients.Reference.Milestones[1].After)
	w.Cap = 2400
	w.Run(10 * time.Second)

	if want := []view.State{"no-data", "steady", "storm", "recovering", "steady"}; !slices.Equal(states, want) {
		t.Errorf("states = %v, want %v", states, want)
	}
	got := f.Snapshot()
	equal(t, "all clear", got.AllClear, true)
	equal(t, "storms", got.Storm.Number, 1)
	known(t, "baseline", got.Storm.Baseline, 2000)
	known(t, "shed", got.Shed.Total, w.Shed)
	known(t, "shed in the storm", got.Storm.Shed, w.Shed)
	known(t, "accepted", got.Accepted.Total, w.Accepted)
	equal(t, "first attempts", sum(got.Arrivals.First), 2000)
	equal(t, "retries", sum(got.Arrivals.Retries), int(w.Shed))
}

func TestUnannouncedCrashIsAnchoredAtTheLoss(t *testing.T) {
	f := model.NewFold()
	w := sim.New(1, f.Apply, sim.Cohort{Name: "legacy", Clients: 500, Delay: sim.Fixed(1000)})
	w.Run(10 * time.Second)
	w.Crash(1)
	w.Run(5 * time.Second)
	first := f.Snapshot().Arrivals
	equal(t, "source", first.Source, view.FromClients)
	equal(t, "arrivals in the bin at 1s", first.First[20], 500)
	known(t, "busiest second", first.PeakPerSecond, 500)

	w.Crash(0.5)
	w.Run(5 * time.Second)
	got := f.Snapshot()
	equal(t, "storms", got.Storm.Number, 2)
	equal(t, "arrivals", sum(got.Arrivals.First), 250)
	equal(t, "earlier arrivals", sum(got.EarlierArrivals.First), 500)
}

func TestFirstConnectionsJustBeforeAStormAreNotItsArrivals(t *testing.T) {
	for _, cut := range []func(*sim.World){(*sim.World).Drop, func(w *sim.World) { w.Crash(1) }} {
		f := model.NewFold()
		w := sim.New(1, f.Apply, sim.Cohort{Name: "sdk", Clients: 500, Delay: sim.Fixed(1000)})
		w.Run(time.Second)
		cut(w)
		w.Run(5 * time.Second)
		equal(t, "arrivals", sum(f.Snapshot().Arrivals.First), 500)
	}
}

func TestQuietIsNotRecovered(t *testing.T) {
	for _, probe := range []observe.ProbeKind{observe.ProbeFleet, ""} {
		f := model.NewFold()
		w := sim.New(1, f.Apply,
			sim.Cohort{Name: "sdk", Clients: 900, Delay: sim.Jittered(500, 0)},
			sim.Cohort{Name: "browser", Clients: 100, Delay: sim.Fixed(1000), StopsOnRefusal: true})
		w.Probe = probe
		w.Run(10 * time.Second)
		w.Outage(2 * time.Second)
		w.Run(2 * time.Minute)
		got := f.Snapshot()
		equal(t, "state", got.State, view.StateStuck)
		unknown(t, "recovery", got.Storm.Recovered)
		if probe != "" {
			equal(t, "tally", got.Clients.Tally, view.Tally{Total: 1000, Converged: 900, Behind: 100, Streaming: 900, Gone: 100})
		}
	}
}

func TestMetricsAloneGiveAHistogramAtScrapeResolution(t *testing.T) {
	f := model.NewFold()
	w := sim.New(1, f.Apply, sim.Cohort{Name: "sdk", Clients: 1000, Delay: sim.Jittered(2900, 0)})
	w.Probe, w.Interval = "", 1000
	w.Run(20 * time.Second)
	w.Crash(1)
	w.Run(10 * time.Second)
	got := f.Snapshot()
	equal(t, "source", got.Arrivals.Source, view.FromMetrics)
	equal(t, "bin", got.Arrivals.Bin, 1000)
	equal(t, "bins", len(got.Arrivals.First), 3)
	equal(t, "arrivals", sum(got.Arrivals.First), 1000)
	equal(t, "all clear", got.AllClear, true)
}

func TestSleepIsNoStorm(t *testing.T) {
	s := newScript(t)
	s.hold(20, server(1000, 1000, 0))
	s.now = s.now.Add(8 * time.Hour)
	got := s.hold(10, server(400, 90_000, 300))
	unknown(t, "storm", got.Storm)
	equal(t, "doubts", len(got.Doubts), 1)
}

// churn plays five minutes of streams that come and go, and calls upset at each reading.
func churn(t *testing.T, seed uint64, upset func(second int, active, accepted *float64)) *view.Snapshot {
	t.Helper()
	r := rand.New(rand.NewPCG(seed, 2))
	level := math.Pow(10, 2.5+2.5*r.Float64())
	rate, every := level/(60+3000*r.Float64()), []int{1, 5, 15}[r.IntN(3)]
	noisy := func(mean float64) float64 { // Poisson, or near enough for a large mean
		if mean > 30 {
			return math.Round(mean + math.Sqrt(mean)*r.NormFloat64())
		}
		n := 0.0
		for waited := r.ExpFloat64(); waited < mean; waited += r.ExpFloat64() {
			n++
		}
		return n
	}
	f, active, accepted := model.NewFold(), math.Round(level), 0.0
	for second := range 300 {
		arrived := noisy(rate)
		active, accepted = max(0, active+arrived-noisy(rate*active/level)), accepted+arrived
		upset(second, &active, &accepted)
		at := sim.Start.Add(time.Duration(second) * time.Second)
		if second%every == 0 {
			f.Apply(observe.Observation{At: at, Source: "a", Reading: new(server(int64(active), accepted, 0))})
			f.Apply(observe.Observation{At: at, Source: "a", Contact: &observe.Contact{State: observe.ContactUp, Every: observe.Millis(every * 1000)}})
		}
		f.Apply(observe.Observation{At: at, Tick: true})
	}
	return f.Snapshot()
}

func TestDetectorTellsStormsFromChurn(t *testing.T) {
	falseAlarms, missed := 0, 0
	for seed := range uint64(300) {
		if churn(t, seed, func(int, *float64, *float64) {}).Storm != nil {
			falseAlarms++
		}
		var lost float64
		stormy := churn(t, seed, func(second int, active, accepted *float64) {
			switch second {
			case 151: // back before a slow scrape can see the dip
				lost = math.Round(*active / 2)
				*active -= lost
			case 153:
				*active, *accepted = *active+lost, *accepted+lost
			}
		})
		if stormy.Storm == nil {
			missed++
		}
	}
	equal(t, "false alarms", falseAlarms, 0)
	equal(t, "missed storms", missed, 0)
}

func TestStreamsThatLeaveWithAnInstanceAreMissingUnlessTheyMoved(t *testing.T) {
	for _, c := range []struct {
		darkFor int
		moved   int64
		storm   bool
	}{{0, 0, true}, {60, 0, true}, {0, 195, false}, {60, 195, false}} {
		s := newScript(t)
		for range 10 {
			s.read("a", observe.Reading{Active: new(int64(200))})
			s.read("b", observe.Reading{Active: new(int64(200))})
			s.tick()
		}
		var last *view.Snapshot
		for second := range c.darkFor + 10 {
			s.read("a", observe.Reading{Active: new(200 + c.moved)})
			if second < c.darkFor {
				s.contact("b", observe.ContactDown)
			} else if second == c.darkFor {
				s.contact("b", observe.ContactRemoved)
			}
			last = s.tick()
		}
		if last.AllClear == c.storm || (c.storm && last.Streams.Missing.Estimate != 200) {
			t.Errorf("%+v: %s, %s", c, last.State, last.Reason)
		}
	}
}
