package verdict

import (
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/run/monitor"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// rehearsal is a simulated system with a drill's evidence attached.
type rehearsal struct {
	*sim.World
	evidence *Evidence
	// tamper, if set, may change each observation, or withhold it by returning false.
	tamper func(*observe.Observation) bool
}

func rehearse(cohort sim.Cohort) *rehearsal {
	r, analyzer := &rehearsal{evidence: NewEvidence()}, monitor.NewAnalyzer()
	r.World = sim.New(1, func(o observe.Observation) {
		if r.tamper != nil && !r.tamper(&o) {
			return
		}
		r.evidence.Observe(o)
		if analyzer.Apply(o); o.Tick {
			r.evidence.Add(analyzer.Snapshot())
		}
	}, cohort)
	r.Run(8 * time.Second)
	r.evidence.Begin()
	return r
}

// silence makes one source fail from now on.
func (r *rehearsal) silence(source string) {
	r.tamper = func(o *observe.Observation) bool {
		if o.Source == source && o.Contact != nil {
			o.Contact = &observe.Contact{State: observe.ContactDown, Error: "connection refused", Every: r.Interval}
		}
		return o.Source != source || o.Contact != nil
	}
}

func (r *rehearsal) holdVersion(version string) {
	r.tamper = func(o *observe.Observation) bool {
		if o.Reading != nil {
			o.Reading.Version = version
		}
		for i := 0; o.Probe != nil && i < len(o.Probe.Clients); i++ {
			o.Probe.Clients[i].Version = version
		}
		return true
	}
}

func (r *rehearsal) dropAndPublish() {
	r.Drop()
	r.Run(500 * time.Millisecond)
	r.Publish()
	r.Run(20 * time.Second)
}

func (r *rehearsal) outageAndPublish() {
	r.Outage(2 * time.Second)
	r.Publish()
	r.Run(40 * time.Second)
}

// asleep observes nothing for ten seconds before the drop, like a laptop with its lid shut.
func asleep(r *rehearsal) {
	r.tamper = func(*observe.Observation) bool { return false }
	r.Run(10 * time.Second)
	r.tamper = nil
	r.dropAndPublish()
}

// shedInFront is an outage at a proxy, whose refusals the server's own count misses.
func shedInFront(r *rehearsal) {
	r.tamper = func(o *observe.Observation) bool {
		if o.Reading != nil {
			o.Reading.Shed = observe.Counters{"shed": 0}
		}
		return true
	}
	r.outageAndPublish()
}

// restartAt has the server and its clients hold other versions from the drop on, whatever is published.
func restartAt(versions ...string) func(*rehearsal) {
	return func(r *rehearsal) {
		for range 4 {
			r.Publish()
			r.Run(time.Second)
		}
		r.Drop()
		for _, version := range versions {
			r.Publish()
			r.holdVersion(version)
			r.Run(5 * time.Second)
		}
	}
}

// parse reads the keys of expect or of a condition.
func parse[T any](t *testing.T, keys string) *T {
	t.Helper()
	var file struct {
		Value T `yaml:"value"`
	}
	root, err := input.ParseYAML("test.yaml", []byte("value: {"+keys+"}"))
	if err == nil {
		err = root.Decode(&file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &file.Value
}

// trial is a cohort living through a play, and what one expectation should come to.
type trial struct {
	cohort   sim.Cohort
	play     func(*rehearsal)
	expect   string
	outcome  observe.Result
	measured string
}

func (c trial) check(t *testing.T) {
	t.Helper()
	r := rehearse(c.cohort)
	c.play(r)
	v := parse[Expectations](t, c.expect).Verdict(r.evidence, nil)
	if v.Outcome != c.outcome || !strings.Contains(v.Checks[0].Measured, c.measured) {
		t.Errorf("%s: got %+v; want %s with %q", c.expect, v.Checks[0], c.outcome, c.measured)
	}
}

func TestChecksRuleOnlyOnEvidence(t *testing.T) {
	good := sim.Cohort{Name: "sdk", Clients: 300, Delay: sim.Jittered(2000, 0)}
	fixed, browser, deaf, few, slow := good, good, good, good, good
	slow.Delay = sim.Jittered(30_000, 0)
	fixed.Delay, browser.StopsOnRefusal, deaf.SkipsDeltas, few.Clients = sim.Fixed(1000), true, true, 10

	drop, outage := (*rehearsal).dropAndPublish, (*rehearsal).outageAndPublish
	nothing := func(r *rehearsal) { r.Publish(); r.Run(10 * time.Second) }
	noPublish := func(r *rehearsal) { r.Drop(); r.Run(20 * time.Second) }
	earlyPublish := func(r *rehearsal) { r.Publish(); r.Run(time.Second); noPublish(r) }
	latePublish := func(r *rehearsal) { noPublish(r); r.Publish(); r.Run(time.Second) }
	emptyDrop := func(r *rehearsal) { r.Crash(1); drop(r) }
	deadServer := func(r *rehearsal) { r.Run(time.Second); r.silence("server"); drop(r) }
	deadFleet := func(r *rehearsal) { drop(r); r.silence("probe"); r.Run(5 * time.Second) }
	starved := func(r *rehearsal) { r.Queueing = 3000; drop(r) }
	noReturn := func(r *rehearsal) { r.Outage(time.Hour); r.Run(40 * time.Second) }

	for _, c := range []trial{
		{good, drop, "converged_within: 2s", observe.Pass, "300 clients in 2s"},
		{good, drop, "converged_within: 1900ms", observe.Fail, "300 clients in 2s"},
		{deaf, drop, "converged_within: 10s", observe.Fail, "of 300 clients after"},
		{deaf, drop, "converged_within: 5m", observe.Inconclusive, "ended before the limit"},
		{browser, outage, "converged_within: 10s", observe.Fail, "of 300 clients"},
		{good, nothing, "converged_within: 10s", observe.Inconclusive, "no fault hit anyone"},
		{good, noPublish, "converged_within: 10s", observe.Inconclusive, "no publish after the drop"},
		{good, earlyPublish, "converged_within: 10s", observe.Inconclusive, "no publish after the drop"},
		{good, latePublish, "converged_within: 10s", observe.Inconclusive, "past the limit"},
		{good, emptyDrop, "converged_within: 10s", observe.Inconclusive, "hit nobody"},
		{good, deadFleet, "converged_within: 10s", observe.Inconclusive, "probe stopped answering"},
		{good, starved, "converged_within: 1s", observe.Inconclusive, "the fleet was at its limit"},
		{good, asleep, "converged_within: 10s", observe.Inconclusive, "nothing was observed"},
		{good, restartAt("1"), "converged_within: 20s", observe.Inconclusive, "went back, and is now 1"},
		{good, restartAt("1", "5"), "converged_within: 20s", observe.Inconclusive, "went back, and is now 5"},
		{good, restartAt("7", "6"), "converged_within: 20s", observe.Inconclusive, "went back, and is now 6"},
		{good, restartAt("1", "6"), "converged_within: 20s", observe.Pass, "300 clients in"},

		{good, drop, "streams_at_most: 300", observe.Pass, "peak 300"},
		{good, drop, "streams_at_most: 299", observe.Fail, "peak 300"},
		{good, nothing, "streams_at_most: 300", observe.Inconclusive, "no fault hit anyone"},
		{good, deadServer, "streams_at_most: 300", observe.Inconclusive, "server went unread"},

		{good, outage, "shed_at_least: 1", observe.Pass, "shed"},
		{good, drop, "shed_at_least: 1", observe.Fail, "0 shed"},
		{good, drop, "shed_at_most: 0", observe.Pass, "0 shed"},
		{good, outage, "shed_at_most: 100", observe.Fail, "shed"},
		{good, shedInFront, "shed_at_most: 0", observe.Fail, "shed"},
		{good, shedInFront, "shed_at_least: 300", observe.Pass, "shed"},
		{good, shedInFront, "shed_zero_within: 1s", observe.Fail, "last shed after 2"},
		{good, deadServer, "shed_at_most: 0", observe.Inconclusive, "server went unread"},
		{good, outage, "shed_zero_within: 3s", observe.Pass, "last shed after 2"},
		{good, outage, "shed_zero_within: 1s", observe.Fail, "last shed after 2"},
		{browser, outage, "shed_zero_within: 10s", observe.Fail, "gave up"},

		{good, drop, "arrivals_per_second_at_most: 200", observe.Pass, "peak 1"},
		{fixed, drop, "arrivals_per_second_at_most: 200", observe.Fail, "peak 300/s"},
		{good, outage, "clients_gone_at_most: 0", observe.Pass, "0 gone"},
		{browser, outage, "clients_gone_at_most: 0", observe.Fail, " gone"},
		{good, noReturn, "clients_gone_at_most: 0", observe.Inconclusive, "300 clients had yet to come back"},
		{good, drop, "stayed_healthy: true", observe.Inconclusive, "no health check"},

		{fixed, drop, "findings: lockstep", observe.Pass, "raised"},
		{good, drop, "findings: lockstep", observe.Fail, "not raised: lockstep"},
		{good, drop, "no_findings: all", observe.Pass, "none raised"},
		{fixed, drop, "no_findings: all", observe.Fail, "raised: lockstep"},
		{fixed, drop, "no_findings: stranded", observe.Pass, "none raised"},
		{good, deadServer, "no_findings: [lockstep, stranded]", observe.Pass, "none raised"},
		{good, deadServer, "no_findings: imbalance", observe.Inconclusive, "server went unread"},
		{slow, restartAt("1", "2"), "no_findings: split-brain", observe.Pass, "none raised"},
		{few, drop, "no_findings: lockstep", observe.Inconclusive, "lockstep needs"},
		{good, drop, "", observe.Inconclusive, "expects nothing"},
	} {
		c.check(t)
	}
}

func TestAPartialFigureMeetsOnlyALowerBound(t *testing.T) {
	s := &view.Snapshot{Streams: view.Streams{Active: new(int64(100)), Origin: view.Origin{Partial: true}}}
	for text, want := range map[string]observe.Result{
		"streams_at_least: 100":      observe.Pass,
		"streams_at_least: 101":      observe.Inconclusive,
		"streams_at_most: 100":       observe.Inconclusive,
		"streams_at_most: 99":        observe.Fail,
		"shed_per_second_at_most: 0": observe.Inconclusive,
		"converged_at_least: 1%":     observe.Inconclusive,
		"clients_gone_at_most: 0":    observe.Inconclusive,
	} {
		if got, seen := parse[Condition](t, text).All(s); got != want {
			t.Errorf("%s: got %s (%s), want %s", text, got, seen, want)
		}
	}
}

func TestLossesAfterARequestRestartTheClockUnlessTheDropCausedThem(t *testing.T) {
	for _, c := range []struct {
		name  string
		ends  int
		after time.Duration
		cause string
	}{
		{"the drop's own, read late", 300, 5 * time.Millisecond, "drop"},
		{"as many again", 600, 5 * time.Millisecond, "first lost stream"},
		{"too late to be the drop's", 300, 3 * time.Second, "first lost stream"},
	} {
		e := rehearse(sim.Cohort{Name: "sdk", Clients: 300, Delay: sim.Jittered(2000, 0)}).evidence
		at := e.last.Time.Add(time.Second)
		e.Observe(observe.Observation{At: at, Acted: &observe.Acted{Action: observe.Action{Kind: observe.ActionDrop}, Affected: 300}})
		e.ExpectStorm()
		ends := slices.Repeat([]observe.ClientEvent{{Kind: observe.EventEnd, Outcome: observe.Reset}}, c.ends)
		e.Observe(observe.Observation{At: at.Add(c.after), Source: "fleet", Probe: &observe.ProbePage{Kind: observe.ProbeFleet, Events: ends}})
		if e.cause != c.cause {
			t.Errorf("%s: the clock runs from the %s, want the %s", c.name, e.cause, c.cause)
		}
	}
}

func TestMetricsAloneFailADrillThatStrandsClients(t *testing.T) {
	for stranded, want := range map[int]observe.Result{0: observe.Pass, 59: observe.Fail} {
		r, analyzer := &rehearsal{evidence: NewEvidence()}, monitor.NewAnalyzer()
		r.World = sim.New(1, func(o observe.Observation) {
			r.evidence.Observe(o)
			if analyzer.Apply(o); o.Tick {
				r.evidence.Add(analyzer.Snapshot())
			}
		}, sim.Cohort{Name: "sdk", Clients: 120 - stranded, Delay: sim.Jittered(1000, 0)}, sim.Cohort{Name: "web", Clients: stranded, Delay: sim.Fixed(500), StopsOnRefusal: true})
		r.Probe = ""
		r.Run(8 * time.Second)
		r.evidence.Begin()
		r.Outage(2 * time.Second)
		expect := parse[Expectations](t, "no_findings: [stranded]")
		for watch := (Watch{Expect: *expect, Began: r.Now()}); !watch.Over(r.evidence); {
			r.Run(time.Second)
		}
		r.evidence.Freeze()
		if v := expect.Verdict(r.evidence, nil); v.Outcome != want {
			t.Errorf("%d of 120 stranded: %+v", stranded, v.Checks)
		}
	}
}
