package report

import (
	"testing"
	"time"

	"stormwatch/internal/testkit/sim"
)

func TestCompareShowsWhatAFixDid(t *testing.T) {
	before, after := stage("before", lockstep, browsers).restart(), stage("after", jittered, sim.Cohort{Name: "browser", Clients: 25, Delay: jittered.Delay})
	after.Run(time.Minute) // the drops come at different times
	after.restart()
	contains(t, render(t, Markdown, after.run, before.run),
		"**BETTER**", "| Clients lost | 25 | 0 | better: down to none |", "| Time to converge | not within 20s |", "| Busiest 100ms | 425 |",
		"**lockstep** in sdk (gone)", "**stranded** in browser (gone)")
	contains(t, render(t, Markdown, before.run, after.run), "**WORSE**", "| Clients lost | 0 | 25 | worse: up from none |", "**lockstep** in sdk (new)")
	contains(t, render(t, Markdown, before.run, before.run), "**NO CLEAR CHANGE**", "**lockstep** in sdk (still there)")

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
	contains(t, render(t, Markdown, stage("calm", lockstep).run, before.run), "**NO DROPS TO COMPARE**", "(not tested: after had no storm)")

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
	exact := func(v float64) measure { return measure{value: v, known: true} }
	atLeast := func(v float64) measure { return measure{value: v, known: true, atLeast: true} }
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
	} {
		if got := change(c.is, c.was).Text; got != c.want {
			t.Errorf("%+v to %+v: got %q, want %q", c.was, c.is, got, c.want)
		}
	}
}

func TestASmallPeakThatChanceCouldMoveIsTheSame(t *testing.T) {
	of := func(n int64) measure { return counted("", &n) }
	for want, got := range map[string]cell{
		"about the same: up 31%": change(of(25).asPeak(), of(19).asPeak()),
		"worse: up 31%":          change(of(2500).asPeak(), of(1900).asPeak()),
		"worse: up from none":    change(of(1), of(0)),
	} {
		if got.Text != want {
			t.Errorf("got %q, want %q", got.Text, want)
		}
	}
}
