package collectors

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"stormwatch/collectors/internal/extract"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

func partsInWords(r *observe.Reading) string {
	var words []string
	for _, p := range r.Parts {
		words = append(words, fmt.Sprintf("%s=%s:%s/%s", p.Label, p.Value, extract.CountText(p.Active), extract.TotalText(p.Shed)))
	}
	return strings.Join(words, " ")
}

func TestParts(t *testing.T) {
	const page = "open{t=\"a\",z=\"1\"} 5\nopen{t=\"b\",z=\"1\"} 2\nopen{z=\"2\"} 1\nshed{z=\"2\"} 9\nclosed{t=\"x\"} 6\n"
	expect(t, partsInWords(flows(t, Config{Active: "open", Shed: "shed", By: []string{" z, t", "z"}}, page)), "z=1:7/0 z=2:1/9 t=:1/9 t=a:5/ t=b:2/")
	expect(t, partsInWords(flows(t, Config{Active: "sum by (z) (open)"}, page)), "z=1:7/ z=2:1/")
	expect(t, partsInWords(flows(t, Config{Active: "open - closed", By: []string{"t"}}, page)), "t=:2/")
	queued := haproxyPage(1, backend{name: "y", live: 30, pending: 500}, backend{name: "z", live: 60})
	expect(t, partsInWords(flows(t, Config{By: []string{"proxy"}}, queued)), "proxy=y:30/0 proxy=z:60/0")
}

func TestPartsAreBoundedAndSumToTheWhole(t *testing.T) {
	testkit.Property(t, func(rt *rapid.T) {
		var page strings.Builder
		rng := rand.New(rand.NewPCG(rapid.Uint64().Draw(rt, "seed"), 0))
		for i := range rapid.IntRange(1, 500).Draw(rt, "series") {
			fmt.Fprintf(&page, "open{i=\"%d\",t=\"%d\"} %g\n", i, rng.IntN(400), rng.Float64()*50)
		}
		r := flows(t, Config{Active: "open", By: []string{"t"}}, page.String())
		var total int64
		for _, p := range r.Parts {
			total += *p.Active
		}
		if total != *r.Active || len(r.Parts) > 201 {
			rt.Fatalf("%d parts sum to %d of %d", len(r.Parts), total, *r.Active)
		}
	})
}

func TestClientsCarryTheirLabels(t *testing.T) {
	listing := func(page string) []string {
		return []string{"file:" + testkit.WriteFile(t, "sd.yaml", fmt.Sprintf("- {targets: [%q], labels: {zone: b}}", host(servePage(t, page))))}
	}
	for want, c := range map[string]Config{
		"map[tenant: zone:b]":     {ClientStatus: listing(`{"version": 1}`)},
		"map[tenant:acme zone:b]": {Metrics: listing(`v{tenant="acme"} 1`), ClientVersion: "v"},
	} {
		c.By, c.Interval = []string{"zone,tenant"}, quick
		census := runAll(t, build(t, c)).await(t, "a client", func(o observe.Observation) bool { return o.Census != nil && len(o.Census.Clients) > 0 }).Census
		expect(t, fmt.Sprint(census.Labels[census.Clients[0].ID]), want)
	}
}
