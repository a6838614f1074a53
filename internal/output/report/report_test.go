package report

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/run/monitor"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
)

// scene is a simulated world whose snapshots go to a run.
type scene struct {
	*sim.World
	run      *Run
	analyzer *monitor.Analyzer
	// blind makes the server's reads fail.
	blind bool
}

func stage(name string, cohorts ...sim.Cohort) *scene {
	s := &scene{run: NewRun(name), analyzer: monitor.NewAnalyzer()}
	s.World = sim.New(1, s.observe, cohorts...)
	s.Run(3 * time.Second)
	return s
}

func (s *scene) observe(o observe.Observation) {
	if s.blind && o.Source == "server" {
		o.Reading, o.Contact = nil, &observe.Contact{State: observe.ContactDown, Error: "refused"}
	}
	if o.At.IsZero() {
		o.At = s.Now()
	}
	if s.analyzer.Apply(o); o.Tick {
		s.run.Add(s.analyzer.Snapshot())
	}
}

// restart is an outage of 2.5s with a publish in it, and 20s to recover.
func (s *scene) restart() *scene {
	s.Outage(2500 * time.Millisecond)
	s.Publish()
	s.Run(20 * time.Second)
	return s
}

// settle lets the longest backoff end.
func (s *scene) settle() *scene {
	s.Run(40 * time.Second)
	return s
}

var (
	lockstep = sim.Cohort{Name: "sdk", Clients: 400, Delay: sim.Fixed(1000)}
	jittered = sim.Cohort{Name: "sdk", Clients: 400, Delay: sim.Jittered(4000, 0)}
	browsers = sim.Cohort{Name: "browser", Clients: 25, Delay: sim.Fixed(1000), StopsOnRefusal: true}
)

func render(t *testing.T, format func(io.Writer, *Run, *Run) error, run, baseline *Run) string {
	t.Helper()
	var out bytes.Buffer
	if err := format(&out, run, baseline); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, word := range unwanted {
		if strings.Contains(text, word) {
			t.Errorf("%q in:\n%s", word, text)
		}
	}
}

func TestFiguresAreTheTrueOnes(t *testing.T) {
	// Everyone is refused after 1s and 2s, and accepted after 3s, which the next tick shows.
	s := stage("run", lockstep).restart()
	contains(t, render(t, Markdown, s.run, nil),
		"| Time to recover | 3.2s |", "| Time to converge | 3.2s |", "| Peak arrivals | 400/s |", "| Busiest 100ms | 400 |",
		"| Sheds | 800 |", "| Clients lost | 0 |", "| Streams before | 400 |", "| Fewest streams | 0 |", "**lockstep** in sdk",
		"The last to converge in a storm")

	s = stage("run", lockstep, browsers).restart()
	contains(t, render(t, Markdown, s.run, nil),
		"**ENDED STUCK**", "| Time to converge | not within 20s |", "| Clients lost | 25 |", fmt.Sprintf("| Sheds | %d |", s.Shed),
		"| browser | 25 | 0% | 25 |", "Not converged at the end: 25 of 425 clients", "| browser-0 | browser | behind | gone |")
}

func TestUnknownIsNotZero(t *testing.T) {
	s := &scene{run: NewRun("run"), analyzer: monitor.NewAnalyzer()}
	s.World = sim.New(1, s.observe, lockstep)
	s.Probe = ""
	s.Run(3 * time.Second)
	s.Drop()
	for _, s.blind = range []bool{true, false} {
		s.Run(3 * time.Second)
	}
	lacks(t, render(t, Markdown, s.run, nil), "Time to converge", "Busiest 100ms", "ot measured", "Cohorts")
	charts := stormCharts(s.run.storms[0], nil)
	if lines := charts[0].Traces[0].series(math.Inf(1)); len(lines) != 2 || charts[4].Traces != nil {
		t.Errorf("%d lines of streams around a gap, and %d traces of convergence", len(lines), len(charts[4].Traces))
	}
}

func TestOnlyAWholeCleanRunIsGreen(t *testing.T) {
	drill, pass := observe.Observation{Drill: &observe.Drill{Name: "restart"}}, observe.Observation{Verdict: &observe.Verdict{Outcome: observe.Pass}}
	for _, c := range []struct {
		want cell
		play func(s *scene)
	}{
		{cell{"ENDED STEADY", good}, func(*scene) {}},
		{cell{"ENDED STEADY", warn}, func(s *scene) { s.restart() }}, // with a finding
		{cell{"ENDED STEADY", warn}, func(s *scene) { s.blind = true }},
		{cell{"LAST SEEN STEADY", warn}, func(s *scene) { s.run.SetCut() }},
		{cell{"ENDED IN A STORM", bad}, func(s *scene) { s.Outage(time.Minute) }},
		{cell{"NO VERDICT", warn}, func(s *scene) { s.observe(drill) }},
		{cell{"PASS", good}, func(s *scene) { s.observe(drill); s.observe(pass) }},
		{cell{"INCONCLUSIVE", warn}, func(s *scene) {
			s.observe(observe.Observation{Verdict: &observe.Verdict{Outcome: observe.Inconclusive}})
		}},
		{cell{"NO DATA", warn}, func(s *scene) { s.run = NewRun("empty") }},
	} {
		s := stage("run", lockstep)
		run := s.run
		c.play(s)
		if s.run == run {
			s.Run(time.Second)
		}
		contains(t, render(t, HTML, s.run, nil), fmt.Sprintf(`class="outcome %s"><strong>%s<`, c.want.Tone, c.want.Text))
	}
}

func TestALongRunKeepsItsSpikesAndStaysSmall(t *testing.T) {
	s := stage("run", sim.Cohort{Name: "sdk", Clients: 30, Delay: sim.Fixed(1000)})
	s.Interval = 1000
	s.observe(observe.Observation{Mark: "the only mark"})
	for i := range 1500 { // enough for the fold to trim its log
		s.observe(observe.Observation{Warning: fmt.Sprint("noise ", i, ".a")})
		s.observe(observe.Observation{Warning: fmt.Sprint("noise ", i, ".b")})
		s.Run(time.Second)
	}
	if log := s.run.log(); s.run.logged != 3001 || log[0].Text != "the only mark" || len(log) != 1+maxOtherEvents {
		t.Errorf("%d events seen, %d kept, the first %q", s.run.logged, len(log), log[0].Text)
	}
	for i := 1; i <= 120; i++ {
		s.Outage(map[bool]time.Duration{true: 9 * time.Second, false: time.Second}[i == 50])
		s.Run(30 * time.Second)
	}
	s.Run(3 * time.Hour)

	text := render(t, Markdown, s.run, nil)
	contains(t, text, "Of 120 storms, 100 are listed and 6 are charted", "## Storm 50\n", "## Storm 120\n")
	whole := runCharts(s.run.last.History, nil)
	if streams, sheds := whole[0].Traces[0], whole[1].Traces[0]; !slices.Contains(streams.low, 0) || sheds.Summary != "peak 30/s" {
		t.Errorf("streams %s, sheds %s", streams.Summary, sheds.Summary)
	}
	if size := len(render(t, HTML, s.run, nil)); size > 500_000 {
		t.Errorf("the page takes %d bytes", size)
	}
}

func TestFileFormatComesFromTheName(t *testing.T) {
	dir := t.TempDir()
	for name, want := range map[string]string{"a.html": "<!doctype", "a.HTM": "<!doctype", "a.md": "# Stormwatch", "a.pdf": "end it in .html or .md", "no/a.md": "there is no folder"} {
		path := filepath.Join(dir, name)
		file, err := NewFile(path)
		if err == nil {
			err = file.Write(NewRun("run"), nil)
		}
		written, _ := os.ReadFile(path)
		contains(t, fmt.Sprint(string(written), err), want)
	}
}
