package report

import (
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

func TestCompareShowsWhatAFixDid(t *testing.T) {
	before, after := stage("before", lockstep, browsers).restart(), stage("after", jittered, sim.Cohort{Name: "browser", Clients: 25, Delay: jittered.Delay})
	after.Run(time.Minute) // the drops come at different times
	after.restart()
	contains(t, render(t, Markdown, after.run, before.run),
		"**BETTER**", "| Clients lost | 25 | 0 | better: down to none |", "Clients lost went from 25 to 0", "| Time to converge | not within 20s |", "| Busiest 100ms | 425 |",
		"**lockstep** in sdk (gone)", "**stranded** in browser (gone)")
	contains(t, render(t, Markdown, before.run, after.run), "**WORSE**", "| Clients lost | 0 | 25 | worse: up from none |", "**lockstep** in sdk (new)")
	contains(t, render(t, Markdown, before.run, before.run), "**SAME**", "**lockstep** in sdk (still there)")

	fall := func(t trace) time.Duration {
		for i, streams := range t.low {
			if i > 0 && streams == 0 && t.low[i-1] == 425 {
				return t.from + (t.to-t.from)*time.Duration(i+1)/columns
			}
		}
		return time.Hour
	}
	for _, streams := range comparedCharts(after.run.storms[0], before.run.storms[0])[0].Traces {
		if at := fall(streams); at < 0 || at > 250*time.Millisecond {
			t.Errorf("%s: streams fall at %s, not at the drop", streams.Name, at)
		}
	}
}

func TestCompareClaimsNothingWithoutEvidence(t *testing.T) {
	before := stage("before", lockstep).restart()
	contains(t, render(t, Markdown, stage("calm", lockstep).run, before.run), "**CANNOT TELL**", "(not tested: the run after had no storm)")

	small := lockstep
	small.Clients = 100
	contains(t, render(t, Markdown, stage("small", small).restart().run, before.run), "differs in its cause or its number of streams")
}

func TestCompareSkipsADetectedStormBeforeTheDrop(t *testing.T) {
	after := stage("after", lockstep)
	after.Crash(1)
	after.Run(20 * time.Second)
	contains(t, render(t, Markdown, after.restart().run, stage("before", lockstep).restart().run), "## Storm 2 against storm 1", "| Sheds | 800 | 800 | same |")
}

func TestChange(t *testing.T) {
	exact := func(v float64) measure { return measure{low: v, high: v, known: true} }
	atLeast := func(v float64) measure { return exact(v).atLeast() }
	between := func(low, high float64) measure { return measure{low: low, high: high, known: true} }
	for _, c := range []struct {
		was, is measure
		want    string
	}{
		{exact(100), exact(50), "better: down 50%"},
		{exact(100), exact(350), "worse: up 250%"},
		{exact(100_000), exact(1), "better: down 99%"},
		{exact(100), exact(95), "about the same: down 5%"},
		{exact(0), exact(0), "same"},
		{exact(100), measure{}, "n/a"},
		{exact(100), atLeast(10), "cannot tell"},
		{exact(100), atLeast(200), "worse"},
		{atLeast(100), exact(50), "better"},
		{atLeast(100), exact(200), "cannot tell"},
		{atLeast(100), atLeast(50), "cannot tell"},
		{atLeast(100), atLeast(200), "cannot tell"},
		{between(71, 104), between(0, 20), "better"},
		{between(71, 104), between(60, 100), "about the same"},
		{exact(0), between(0, 47), "cannot tell"},
		{exact(21).asPeak("server"), exact(160).asPeak("nginx"), "cannot tell: counted at server before, and at nginx after"},
	} {
		if got := change(c.is, c.was).Text; got != c.want {
			t.Errorf("%+v to %+v: got %q, want %q", c.was, c.is, got, c.want)
		}
	}
}

func TestASmallPeakThatChanceCouldMoveIsTheSame(t *testing.T) {
	of := func(n int64) measure { return counted("", &n) }
	for want, got := range map[string]cell{
		"about the same: up 31%": change(of(25).asPeak(""), of(19).asPeak("")),
		"worse: up 31%":          change(of(2500).asPeak(""), of(1900).asPeak("")),
		"worse: up from none":    change(of(1), of(0)),
	} {
		if got.Text != want {
			t.Errorf("got %q, want %q", got.Text, want)
		}
	}
}

func TestWhatMattersMostDecides(t *testing.T) {
	judged := func(outcome observe.Result, c sim.Cohort) *Run {
		s := stage("run", c).restart()
		s.observe(observe.Observation{Verdict: &observe.Verdict{Outcome: outcome}})
		s.Run(time.Second)
		return s.run
	}
	// It was over before the run was.
	flapped := stage("run", jittered).restart().settle().run
	flapped.addFinding(view.Finding{ID: "flapping"}, flapped.last)
	for name, c := range map[string]struct {
		better, worse *Run
		says          string
	}{
		"a verdict":    {judged(observe.Pass, lockstep), judged(observe.Fail, jittered), "The verdict went from FAIL to PASS"},
		"clients lost": {stage("run", lockstep).restart().run, stage("run", jittered, browsers).restart().settle().run, "Clients lost went from 25 to 0"},
		"a finding":    {stage("run", jittered).restart().settle().run, stage("run", lockstep).restart().run, "The trade: time to recover went from 3.2s to"},
		"a past one":   {stage("run", jittered).restart().settle().run, flapped, "The finding flapping is gone"},
	} {
		t.Run(name, func(t *testing.T) {
			contains(t, render(t, Markdown, c.better, c.worse), "**BETTER**", c.says)
			contains(t, render(t, Markdown, c.worse, c.better), "**WORSE**")
		})
	}
	every := func(wait observe.Millis) *Run {
		return stage("run", sim.Cohort{Name: "sdk", Clients: 4, Delay: sim.Fixed(wait)}).restart().run
	}
	contains(t, render(t, Markdown, every(1000), every(6000)), "**MIXED**. Gained: time to recover went from 6.2s to 3.2s", "The trade: sheds went from 0 to 8")
}

func TestARunThatWasCutShortIsNeverBetter(t *testing.T) {
	before := stage("before", lockstep, browsers).restart().run
	for _, lasted := range []time.Duration{250 * time.Millisecond, 1500 * time.Millisecond, 2750 * time.Millisecond} {
		for _, killed := range []bool{false, true} {
			after := stage("after", lockstep, browsers)
			after.Outage(2500 * time.Millisecond)
			if after.Run(lasted); killed {
				after.run.SetCut()
			}
			text := render(t, Markdown, after.run, before)
			if !strings.Contains(text, "**CANNOT TELL**") || strings.Contains(text, "| better") || strings.Contains(text, "(gone)") {
				t.Errorf("after %s:\n%s", lasted, text)
			}
		}
	}
}

func TestShedsAreComparedAtOneLayer(t *testing.T) {
	shed := func(totals map[string]int64, layers ...string) *Run {
		run := NewRun("run")
		s := &view.Snapshot{Time: monday.Add(time.Minute), State: view.StateSteady, Storm: &view.Storm{Number: 1, Onset: monday, Recovered: new(observe.Millis(9000))}}
		for _, layer := range layers {
			s.ShedByLayer = append(s.ShedByLayer, view.Flow{Total: new(totals[layer]), Origin: view.Origin{Layer: layer}})
		}
		s.Shed = s.ShedByLayer[0]
		run.Add(s)
		return run
	}
	before := shed(map[string]int64{"server": 21, "nginx": 141}, "server", "nginx")
	contains(t, render(t, Markdown, shed(map[string]int64{"nginx": 160}, "nginx", "server"), before), "| Sheds | 141 | 160 |", "the same layer: nginx")
	contains(t, render(t, Markdown, shed(map[string]int64{"server": 20}, "server"), before), "| Sheds | 21 | 20 |")
	contains(t, render(t, Markdown, shed(map[string]int64{"tap": 20}, "tap"), before), "cannot tell: counted at nginx before, and at tap after")
}
