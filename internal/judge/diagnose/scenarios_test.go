package diagnose_test

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"stormwatch/internal/testkit/production"
	"stormwatch/model/view"
)

// scenario is one entry of testdata/scenarios.yaml.
type scenario struct {
	Name    string             `yaml:"name"`
	Streams float64            `yaml:"streams"`
	Visit   float64            `yaml:"visit"`
	Traffic production.Traffic `yaml:"traffic"`
	Delists bool               `yaml:"delists"`
	Views   []production.View  `yaml:"views"`
	Scrapes []int              `yaml:"scrapes"`
	Steps   []string           `yaml:"steps"`
	Expect  struct {
		Storms []int    `yaml:"storms"`
		Names  []string `yaml:"names"`
		Never  []string `yaml:"never"`
		// Stuck and Deploy say whether each is ever shown, where that matters.
		Stuck  *bool  `yaml:"stuck"`
		Deploy *bool  `yaml:"deploy"`
		Ends   string `yaml:"ends"`
		// ETA says whether a time to recovery is ever given in the last step.
		ETA *bool `yaml:"eta"`
	} `yaml:"expect"`
}

func TestNamedScenarios(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/scenarios.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var scenarios []scenario
	if err := yaml.Unmarshal(text, &scenarios); err != nil || len(scenarios) == 0 {
		t.Fatal(err)
	}
	phases := uint64(1)
	if os.Getenv("STORMWATCH_SLOW") != "" {
		phases = 3
	}
	for _, s := range scenarios {
		if s.Views == nil {
			s.Views = production.Views
		}
		if s.Scrapes == nil {
			s.Scrapes = []int{5, 15, 60}
		}
		for _, v := range s.Views {
			for _, scrape := range s.Scrapes {
				for phase := range phases {
					t.Run(fmt.Sprintf("%s/%s each %ds, phase %d", s.Name, v, scrape, phase), func(t *testing.T) { s.play(t, v, scrape, phase) })
				}
			}
		}
	}
}

func (s scenario) play(t *testing.T, v production.View, scrape int, phase uint64) {
	t.Helper()
	h := newHistory(t, phase, s.Streams, cmp.Or(s.Visit, 1800), 3, scrape)
	h.View, h.Traffic, h.Delists, h.API = v, s.Traffic, s.Delists, 0.02
	var stuck, deploy, eta bool
	var most float64
	h.demand = func() {
		now := h.Snapshot()
		stuck, deploy, most = stuck || now.State == view.StateStuck, deploy || now.Deploy != nil, max(most, h.Connected()+h.Missing())
		eta = eta || (now.Storm != nil && now.Storm.ETA != nil)
		for name, n := range map[string]*int64{"open": now.Streams.Active, "peak": now.Streams.Peak, "expected": now.Streams.Expected} {
			if n != nil && (*n < 0 || float64(*n) > 1.15*most) {
				t.Fatalf("at %ds, %s is %d, of %.0f clients at most", h.Second, name, *n, most)
			}
		}
	}
	h.run(300 + 7*int(phase))
	for _, step := range s.Steps {
		eta = false
		h.step(step)
	}

	last, want, storms := h.Snapshot(), s.Expect, 0
	if last.Storm != nil {
		storms = last.Storm.Number
	}
	check := func(holds bool, format string, args ...any) {
		if t.Helper(); !holds {
			t.Errorf(format, args...)
		}
	}
	check(h.falseGreen+h.falseAlarm+h.falseStranded == "", "%+v", h.score)
	check(want.Storms == nil || (want.Storms[0] <= storms && storms <= want.Storms[1]), "%d storms, the last %+v", storms, last.Storm)
	check(want.Ends == "" || last.AllClear == (want.Ends == "green"), "it ends %s: %s", last.State, last.Reason)
	check(want.Stuck == nil || *want.Stuck == stuck, "stuck: %t", stuck)
	check(want.Deploy == nil || *want.Deploy == deploy, "a deploy: %t", deploy)
	check(want.ETA == nil || *want.ETA == eta, "a time to recovery: %t", eta)
	for _, id := range want.Names {
		check(h.named[id], "%s is not named", id)
	}
	for _, id := range want.Never {
		check(!h.named[id], "%s is named", id)
	}
}

func (h *history) step(step string) {
	verb, number, _ := strings.Cut(step, " ")
	x, err := strconv.ParseFloat(number, 64)
	n := int(x)
	do := map[string]func(){
		"wait":       func() { h.run(n) },
		"deploy":     func() { h.roll(n, false) },
		"replace":    func() { h.roll(n, true) },
		"scale-in":   func() { h.Drain(h.Servers[0], n, 5, true) },
		"crash":      func() { h.crash(h.Servers, n) },
		"crash-one":  func() { h.crash(h.Servers[:1], n); h.wellFor = 0 },
		"drop":       func() { h.Drop(x / 100) },
		"give-up":    func() { h.GiveUp = x / 100 },
		"backoff":    func() { h.Delay = x },
		"slide":      func() { h.slide(x / 100) },
		"demand":     func() { h.Demand = x / 100 },
		"overload":   func() { h.Overloaded = true; h.Drop(0.8); h.run(n); h.Overloaded = false },
		"api-errors": func() { h.APIFails = true; h.run(n); h.APIFails = false },
	}[verb]
	if err != nil || do == nil {
		h.t.Fatalf("unknown step %q", step)
	}
	do()
}

// slide makes the streams themselves move by a share of them in each ten minutes, from now on.
func (h *history) slide(share float64) {
	check := h.demand
	h.Hurried, h.demand = true, func() { h.Demand += share / 600; check() }
}
