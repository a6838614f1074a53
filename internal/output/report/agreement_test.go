package report

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stormwatch/internal/run/monitor"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// pods is a tier of servers behind a proxy that sheds by itself, read at the pace of a scrape.
type pods struct {
	run      *Run
	analyzer *monitor.Analyzer
	now      time.Time
	every    int
	servers  []pod
	// proxyShed is nil when the proxy is not read.
	proxyShed *float64
}

type pod struct {
	open           int64
	accepted, shed float64
	started        time.Time
	down           bool
}

func newPods(n int, each int64, every int) *pods {
	p := &pods{run: NewRun("run"), analyzer: monitor.NewAnalyzer(), now: monday, every: every}
	for range n {
		p.servers = append(p.servers, pod{open: each, accepted: float64(each), started: monday.Add(-time.Hour)})
	}
	return p
}

func (p *pods) tick() {
	p.analyzer.Apply(observe.Observation{At: p.now, Tick: true})
	p.run.Add(p.analyzer.Snapshot())
}

// scrape lets one interval pass, and reads each server at a time of its own.
func (p *pods) scrape() {
	every := observe.Millis(p.every) * second
	for s := range p.every {
		p.now = p.now.Add(time.Second)
		for i, server := range p.servers {
			if i%p.every != s {
				continue
			}
			name := string(rune('a' + i))
			contact := observe.Contact{State: observe.ContactDown, Error: "connection refused", Every: every}
			if !server.down {
				contact = observe.Contact{State: observe.ContactUp, Every: every}
				p.analyzer.Apply(observe.Observation{At: p.now, Source: name, Reading: &observe.Reading{
					Instance: name, Every: every, Started: server.started, Active: new(server.open),
					Accepted: observe.Counters{"a": server.accepted}, Shed: observe.Counters{"s": server.shed},
				}})
			}
			p.analyzer.Apply(observe.Observation{At: p.now, Source: name, Contact: &contact})
		}
		if p.proxyShed != nil && s == 0 {
			p.analyzer.Apply(observe.Observation{At: p.now, Source: "edge", Reading: &observe.Reading{
				Instance: "edge", Preset: "nginx", Proxy: true, Every: every, Shed: observe.Counters{"s": *p.proxyShed},
			}})
			p.analyzer.Apply(observe.Observation{At: p.now, Source: "edge", Contact: &observe.Contact{State: observe.ContactUp, Every: every}})
		}
		p.tick()
	}
}

func (p *pods) scrapes(n int) {
	for range n {
		p.scrape()
	}
}

// silence is a window that runs past the data.
func (p *pods) silence(d time.Duration) {
	for end := p.now.Add(d); p.now.Before(end); {
		p.now = p.now.Add(time.Second)
		p.tick()
	}
}

func (p *pods) restart(i int, returned int64) {
	p.servers[i] = pod{open: returned, accepted: float64(returned), started: p.now}
}

func anyMetrics(t *rapid.T) *Run {
	each := rapid.Int64Range(20, 400).Draw(t, "streams")
	p := newPods(rapid.IntRange(1, 3).Draw(t, "servers"), each, rapid.SampledFrom([]int{1, 5, 15}).Draw(t, "scrape"))
	if rapid.Bool().Draw(t, "proxy") {
		p.proxyShed = new(0.0)
	}
	p.scrapes(8)
	for range rapid.IntRange(1, 10).Draw(t, "steps") {
		step, n := rapid.IntRange(0, 4).Draw(t, "step"), rapid.Int64Range(0, each).Draw(t, "n")
		for i := range rapid.IntRange(1, len(p.servers)).Draw(t, "hit") {
			switch server := &p.servers[i]; {
			case step == 0 || server.down:
				p.restart(i, n)
			case step == 1:
				server.down = true
			case step == 2:
				server.open, server.accepted = server.open+n, server.accepted+float64(n)
			case step == 3:
				server.open, server.shed = max(0, server.open-n), server.shed+float64(n)
			case p.proxyShed != nil:
				*p.proxyShed += float64(20 * n)
			}
		}
		p.scrapes(rapid.IntRange(1, 6).Draw(t, "scrapes"))
	}
	p.silence(rapid.SampledFrom([]time.Duration{0, 3 * time.Minute}).Draw(t, "silence"))
	return p.run
}

func anyFleet(t *rapid.T) *Run {
	cohort := jittered
	cohort.Clients = rapid.IntRange(1, 150).Draw(t, "clients")
	if rapid.Bool().Draw(t, "lockstep") {
		cohort.Delay = lockstep.Delay
	}
	s := stage("run", cohort, browsers)
	for range rapid.IntRange(1, 3).Draw(t, "storms") {
		if outage := rapid.IntRange(0, 5).Draw(t, "outage"); outage > 0 {
			s.Outage(time.Duration(outage) * time.Second)
		} else {
			s.Crash(0.7)
		}
		s.Run(time.Duration(rapid.IntRange(1, 30).Draw(t, "seconds")) * time.Second)
	}
	return s.run
}

func TestFiguresAgreeWithEachOther(t *testing.T) {
	t.Parallel()
	testkit.Property(t, func(t *rapid.T) {
		whole := rapid.OneOf(rapid.Custom(anyMetrics), rapid.Custom(anyFleet)).Draw(t, "run")
		run, p := whole.measured(), compose(whole, nil)
		if p.Outcome.Text == "NO DATA" {
			t.Fatalf("a run with readings is headed %q", p.Outcome.Text)
		}
		for _, s := range p.Sections {
			if slices.ContainsFunc(s.Figures, func(f figure) bool { return !f.hasValue() }) {
				t.Fatalf("%s has a figure that was not measured: %v", s.Title, s.Figures)
			}
		}
		for _, s := range run.storms {
			checkStorm(t, s, run.last)
		}
		if outcome := compose(whole, whole).Outcome.Text; outcome != "SAME" && outcome != cannotTell {
			t.Fatalf("a run is %s than itself", outcome)
		}
	})
}

func checkStorm(t *rapid.T, s *storm, last *view.Snapshot) {
	figures := map[string]measure{"Sheds of the run": counted("", mostShed(last))}
	for _, m := range s.measures(s.shedLayer()) {
		figures[m.name] = m
	}
	for _, pair := range [][2]string{
		{"Fewest streams", "Streams before"}, {"Peak shed rate", peakArrivals}, {"Busiest 100ms", peakArrivals}, {sheds, "Sheds of the run"}, {clientsLost, mostMissing},
	} {
		if less, more := figures[pair[0]], figures[pair[1]]; less.known && more.known && less.low > more.low {
			t.Fatalf("storm %d: %s is %s, and %s only %s", s.Number, pair[0], less.text, pair[1], more.text)
		}
	}
	if fewest := figures["Fewest streams"]; s.restartedAll && fewest.low > 0 {
		t.Fatalf("storm %d: every server restarted, and the fewest streams were %s", s.Number, fewest.text)
	}
	if s.history == nil {
		return
	}
	charts := stormCharts(s, nil)
	for i, name := range map[int]string{1: "Peak shed rate", 2: peakArrivals, 3: "Busiest 100ms"} {
		top := math.Inf(-1)
		for _, trace := range charts[i].Traces {
			for step, value := range trace.high {
				if trace.edge(step+1) > 0 && value > top {
					top = value
				}
			}
		}
		if peak := figures[name]; peak.known && top < peak.low {
			t.Fatalf("storm %d: %s is %s, over a chart that tops out at %v", s.Number, name, peak.text, top)
		}
	}
}

func TestAWindowThatRunsPastItsDataEndsWithIt(t *testing.T) {
	p := newPods(3, 80, 15)
	p.scrapes(20)
	for i := range p.servers {
		p.restart(i, 10)
	}
	p.scrapes(4)
	p.silence(20 * time.Minute)
	text := render(t, Markdown, p.run, nil)
	contains(t, text, "**LAST SEEN", "The data ends at 09:05:48 UTC", "| Streams at the end | 30 |")
	lacks(t, text, "NO DATA", "Fewest streams", "There was no data for")
}
