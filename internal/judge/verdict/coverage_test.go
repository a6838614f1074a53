package verdict

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/run/monitor"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// from has every observation from now on changed by a function.
func (r *rehearsal) from(change func(*observe.Observation)) {
	r.tamper = func(o *observe.Observation) bool {
		change(o)
		return true
	}
}

// atTheDrop spoils the server's readings from the drop on, for a time or with 0 for good.
func atTheDrop(spoil func(*observe.Reading), lasting time.Duration) func(*rehearsal) {
	return func(r *rehearsal) {
		until := r.Now().Add(cmp.Or(lasting, time.Hour))
		r.from(func(o *observe.Observation) {
			if o.Reading != nil && o.At.Before(until) {
				spoil(o.Reading)
			}
		})
		r.dropAndPublish()
	}
}

func TestALowerBoundSatisfiesNoUpperLimit(t *testing.T) {
	good := sim.Cohort{Name: "sdk", Clients: 300, Delay: sim.Jittered(2000, 0)}
	for name, c := range map[string]struct {
		spoil   func(*observe.Reading)
		expects []string
	}{
		"no counter": {func(r *observe.Reading) { r.Shed = nil }, []string{"shed_at_most: 0", "shed_zero_within: 10s", "shed_at_least: 1", "no_findings: all"}},
		"no series":  {func(r *observe.Reading) { r.Shed = observe.Counters{} }, []string{"shed_at_most: 0", "shed_zero_within: 10s"}},
		"no gauge":   {func(r *observe.Reading) { r.Active = nil }, []string{"streams_at_most: 300", "no_findings: cap-exceeded"}},
		"unreadable": {func(r *observe.Reading) { r.Unreadable = "NaN" }, []string{"streams_at_most: 300", "shed_at_most: 0"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, expect := range c.expects {
				for _, lasting := range []time.Duration{0, time.Second} {
					trial{good, atTheDrop(c.spoil, lasting), expect, observe.Inconclusive, ""}.check(t)
				}
			}
		})
	}
}

func TestACountThatSurfacesLateIsNotALateRefusal(t *testing.T) {
	play := func(r *rehearsal) {
		r.Outage(2 * time.Second)
		r.silence("server")
		r.Run(20 * time.Second)
		r.tamper = nil
		r.Run(20 * time.Second)
	}
	trial{sim.Cohort{Name: "sdk", Clients: 300, Delay: sim.Jittered(2000, 0)}, play, "shed_zero_within: 5s", observe.Inconclusive, "may be older"}.check(t)
}

func TestOneClientThatNeverReturnsIsNoPass(t *testing.T) {
	only := sim.Cohort{Name: "browser", Clients: 1, Delay: sim.Fixed(1000), StopsOnRefusal: true}
	for _, transport := range []observe.Transport{observe.Waiting, observe.Gone} {
		r := rehearse(only)
		r.from(func(o *observe.Observation) {
			for i := 0; o.Probe != nil && i < len(o.Probe.Clients); i++ {
				o.Probe.Clients[i].Transport = transport
			}
		})
		r.outageAndPublish()
		for _, expect := range []string{"no_findings: all", "no_findings: stranded", "clients_gone_at_most: 0"} {
			if v := parse[Expectations](t, expect).Verdict(r.evidence, nil); v.Outcome == observe.Pass {
				t.Errorf("a client that is %s: %+v", transport, v.Checks)
			}
		}
	}
}

// rollout is applications that report their versions, as "name=version" for each second after a drop and a
// publish of version 2. A name alone is a target that gives no version.
func rollout(t *testing.T, limit string, seconds ...string) (check observe.Check, over bool) {
	t.Helper()
	e, analyzer, now := NewEvidence(), monitor.NewAnalyzer(), sim.Start
	apply := func(o observe.Observation) {
		o.At, o.Source = now, "apps"
		e.Observe(o)
		analyzer.Apply(o)
	}
	read := func(pods string) {
		now = now.Add(time.Second)
		census := &observe.Census{}
		for pod := range strings.FieldsSeq(pods) {
			if id, version, reports := strings.Cut(pod, "="); reports {
				census.Clients = append(census.Clients, observe.Holding{ID: id, Version: version})
			} else {
				census.Uncounted = append(census.Uncounted, id)
			}
		}
		apply(observe.Observation{Census: census})
		apply(observe.Observation{Contact: &observe.Contact{State: observe.ContactUp, Every: 1000}})
		apply(observe.Observation{Tick: true})
		e.Add(analyzer.Snapshot())
	}
	apply(observe.Observation{Settings: &observe.Settings{ForgetAfter: 10_000}})
	read("a=1 b=1 sidecar")
	e.Begin()
	apply(observe.Observation{Acted: &observe.Acted{Action: observe.Action{Kind: observe.ActionDrop}, Affected: 2}})
	apply(observe.Observation{Acted: &observe.Acted{Action: observe.Action{Kind: observe.ActionPublish}}})
	watch := Watch{Expect: *parse[Expectations](t, "converged_within: "+limit), Began: now}
	for _, pods := range seconds {
		read(pods)
		over = watch.Over(e)
	}
	return watch.Expect.Verdict(e, nil).Checks[0], over
}

func TestConvergenceWaitsForARolloutsNewPods(t *testing.T) {
	const old = "a=2 b=2 sidecar"
	then := func(pods string, seconds int) []string {
		return append([]string{old, old, old}, slices.Repeat([]string{pods}, seconds)...)
	}
	for name, c := range map[string]struct {
		limit   string
		seconds []string
		want    observe.Result
		says    string
		over    bool
	}{
		"nothing changes":        {"5s", then(old, 25), observe.Pass, "2 clients in 2s", true},
		"old pods vanish":        {"5s", then("", 8), observe.Inconclusive, "no fresh report", false},
		"new pods are silent":    {"5s", then(old+" c d", 25), observe.Inconclusive, "c has not reported", false},
		"new pods are stale":     {"5s", then(old+" c=1 d=1", 8), observe.Fail, "2 of 4", true},
		"new pods are current":   {"5s", then("c=2 d=2", 25), observe.Pass, "2 clients in 4s", true},
		"new pods come too late": {"3s", then(old+" c=2", 25), observe.Inconclusive, "first reported after the limit", true},
	} {
		got, over := rollout(t, c.limit, c.seconds...)
		if got.Outcome != c.want || !strings.Contains(got.Measured, c.says) || over != c.over {
			t.Errorf("%s: %+v, over: %v", name, got, over)
		}
	}
}

func TestAConditionIsNotMetOnWhatIsUnread(t *testing.T) {
	down := &view.Snapshot{State: view.StateSteady, Instances: []view.Instance{{Name: "pod-2"}}}
	draining := &view.Snapshot{State: view.StateSteady, Deploy: &view.Deploy{Done: 1, Total: 3}}
	for _, c := range []struct {
		text string
		s    *view.Snapshot
		want observe.Result
	}{
		{"state: steady", down, observe.Inconclusive},
		{"finding: imbalance", down, observe.Inconclusive},
		{"state: steady", draining, observe.Fail},
	} {
		if got, seen := parse[Condition](t, c.text).All(c.s); got != c.want {
			t.Errorf("%s: got %s (%s), want %s", c.text, got, seen, c.want)
		}
	}
}

func TestAClientThatIsOnlyPresumedToHaveLeftIsNoPass(t *testing.T) {
	for how, want := range map[observe.Outcome]observe.Result{observe.Left: observe.Pass, observe.Reset: observe.Inconclusive} {
		r := rehearse(sim.Cohort{Name: "sdk", Clients: 300, Delay: sim.Jittered(2000, 0)})
		r.dropAndPublish()
		r.evidence.Observe(observe.Observation{Source: "tap", Probe: &observe.ProbePage{
			Kind:    observe.ProbeTap,
			Events:  []observe.ClientEvent{{Kind: observe.EventEnd, Client: "visitor", Outcome: how}},
			Clients: []observe.ClientReport{{ID: "visitor", Transport: observe.Gone}},
		}})
		for _, expect := range []string{"clients_gone_at_most: 0", "no_findings: all"} {
			if v := parse[Expectations](t, expect).Verdict(r.evidence, nil); v.Outcome != want {
				t.Errorf("after a stream that ended as %s: %+v", how, v.Checks)
			}
		}
	}
}
