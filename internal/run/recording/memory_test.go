package recording

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// remembered is a live fold beside a memory with a small budget.
type remembered struct {
	live   *model.Fold
	memory *Memory
	now    time.Time
}

func remember(budget int) *remembered {
	r := &remembered{live: model.NewFold(), memory: NewMemory(), now: sim.Start}
	r.memory.budget = budget
	r.apply(observe.Observation{Settings: &observe.Settings{Target: "flags"}})
	return r
}

func (r *remembered) apply(o observe.Observation) {
	if o.At.IsZero() {
		o.At = r.now
	}
	r.live.Apply(o)
	r.memory.Append(o)
}

// idle lets seconds pass, in each of which the source is read.
func (r *remembered) idle(seconds int, source string, read func() observe.Observation) {
	for range seconds {
		r.now = r.now.Add(time.Second)
		o := read()
		o.Source = source
		r.apply(o)
		r.apply(observe.Observation{Source: source, Contact: &observe.Contact{State: observe.ContactUp}})
		r.apply(observe.Observation{Tick: true})
	}
}

// saved replays what a save writes.
func (r *remembered) saved(t *testing.T) *model.Fold {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	if err := r.memory.Save(path); err != nil {
		t.Fatal(err)
	}
	fold := model.NewFold()
	for _, o := range readWhole(t, path) {
		fold.Apply(o)
	}
	return fold
}

// agree checks a save that lacks the start of the run.
func (r *remembered) agree(t *testing.T) *view.Snapshot {
	t.Helper()
	got, want := r.saved(t).Snapshot(), r.live.Snapshot()
	if !strings.Contains(got.Warning, "no longer in memory") {
		t.Errorf("the save does not say what it lacks: %q", got.Warning)
	}
	for name, pair := range map[string][2]any{
		"time": {got.Time, want.Time}, "settings": {got.Settings, want.Settings}, "sources": {got.Sources, want.Sources},
		"streams": {got.Streams.Active, want.Streams.Active}, "faults": {got.Faults, want.Faults},
		"clients": {got.Clients.Tally, want.Clients.Tally}, "cohorts": {got.Clients.Cohorts, want.Clients.Cohorts},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: saved %+v, live %+v", name, pair[0], pair[1])
		}
	}
	return got
}

func TestMemoryKeepsAShortRunWhole(t *testing.T) {
	r := remember(memoryBudget)
	world := sim.New(1, r.apply, sim.Cohort{Name: "sdk", Clients: 50, Delay: sim.Jittered(500, 0)})
	for range 2 { // saving must not disturb what follows
		world.Run(3 * time.Second)
		world.Drop()
		world.Run(3 * time.Second)
		if got, want := fmt.Sprint(r.saved(t).Snapshot().History), fmt.Sprint(r.live.Snapshot().History); got != want {
			t.Fatalf("saved %s\nlive %s", got, want)
		}
	}
}

func TestMemoryStaysFlatAndKeepsTheLastStorm(t *testing.T) {
	const budget = 64 << 10
	r := remember(budget)
	world := sim.New(1, r.apply,
		sim.Cohort{Name: "sdk", Clients: 100, Delay: sim.Jittered(500, 0)},
		sim.Cohort{Name: "browser", Clients: 7, Delay: sim.Fixed(100), StopsOnRefusal: true}) // last reported in the first storm
	world.Interval = 1000
	for range 60 {
		world.Run(5 * time.Second)
		world.Outage(time.Second)
		world.Publish()
		world.Run(10 * time.Second)
		if size := len(r.memory.contents()); size > 2*budget {
			t.Fatalf("%d bytes at %s", size, world.Now())
		}
	}
	got, want := r.agree(t), r.live.Snapshot()
	if got.Clients.Gone != 7 || !reflect.DeepEqual(got.Arrivals, want.Arrivals) {
		t.Errorf("%d gone; arrivals %+v, live %+v", got.Clients.Gone, got.Arrivals, want.Arrivals)
	}
}

func TestMemoryRestatesWhatWasSaidOnce(t *testing.T) {
	r := remember(8)
	report := func(id, version string) observe.ClientReport {
		return observe.ClientReport{ID: id, Transport: observe.Streaming, Version: version, VersionIs: observe.VersionShared}
	}
	pages := []observe.ProbePage{
		{Full: true, Clients: []observe.ClientReport{report("a", "zebra"), report("forgotten", "zebra"), report("stale", "zebra")}},
		{Clients: []observe.ClientReport{report("a", "aardvark")}, Events: []observe.ClientEvent{{Kind: observe.EventForget, Client: "forgotten"}}},
	}
	r.apply(observe.Observation{Source: "dead", Contact: &observe.Contact{State: observe.ContactDown, Error: "refused"}})
	r.apply(observe.Observation{Source: "hung", Reading: &observe.Reading{Active: new(int64(9))}})
	r.apply(observe.Observation{Source: "hung", Contact: &observe.Contact{State: observe.ContactUp}})
	r.apply(observe.Observation{Source: "left", Contact: &observe.Contact{State: observe.ContactUp}})
	r.apply(observe.Observation{Source: "left", Contact: &observe.Contact{State: observe.ContactRemoved}})
	r.apply(observe.Observation{Acted: &observe.Acted{Action: observe.Action{Kind: observe.ActionBlackhole, For: observe.Duration(time.Hour)}}})
	for i := range 400 {
		r.idle(1, "tap", func() observe.Observation {
			var page observe.ProbePage
			if i < len(pages) {
				page = pages[i]
			}
			page.Kind, page.Epoch, page.Now = observe.ProbeTap, "e", observe.Millis(1000*i)
			return observe.Observation{Probe: &page}
		})
		r.memory.settle() // or the packer's own buffer would hold all of so short a run
	}
	got := r.agree(t)
	if c := got.Clients; c.Total != 2 || c.Reference.Version != "aardvark" || len(got.Faults) != 1 || got.Streams.Active != nil {
		t.Errorf("clients %+v, reference %+v, faults %v, streams %v", c.Tally, c.Reference, got.Faults, got.Streams)
	}
}

func TestMemoryKeepsTheOrderOfOpaqueVersionsInACensus(t *testing.T) {
	r := remember(8)
	for _, first := range []string{"old", "new"} {
		for range 100 {
			r.idle(1, "apps", func() observe.Observation {
				return observe.Observation{Census: &observe.Census{Clients: []observe.Holding{{ID: "a", Version: first}, {ID: "b", Version: "old"}}}}
			})
			r.memory.settle()
		}
	}
	if reference := r.agree(t).Clients.Reference; reference.Version != "new" {
		t.Errorf("the reference is %s", reference.Version)
	}
}

// BenchmarkMemoryCalmDay is a day of ten servers read every second.
func BenchmarkMemoryCalmDay(b *testing.B) {
	var memory *Memory
	for b.Loop() {
		memory = NewMemory()
		for second := range 24 * 3600 {
			at := sim.Start.Add(time.Duration(second) * time.Second)
			for server := range 10 {
				source, reading := fmt.Sprint("10.0.0.", server, ":8080"), &observe.Reading{
					Active: new(int64(5000 + rand.IntN(50))), Accepted: observe.Counters{"accepted_total": float64(3*second + rand.IntN(3))}, Shed: observe.Counters{"shed_total": 0},
				}
				memory.Append(observe.Observation{At: at.Add(rand.N(9 * time.Millisecond)), Source: source, Reading: reading})
				memory.Append(observe.Observation{At: at.Add(9 * time.Millisecond), Source: source, Contact: &observe.Contact{State: observe.ContactUp, Every: 1000}})
			}
			memory.Append(observe.Observation{At: at.Add(100 * time.Millisecond), Tick: true})
		}
	}
	b.ReportMetric(float64(len(memory.contents()))/1e6, "MB-kept")
	b.ReportMetric(100*b.Elapsed().Hours()/24/float64(b.N), "%-of-a-core")
}
