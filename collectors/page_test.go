package collectors

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/prometheus/common/expfmt"

	"stormwatch/collectors/internal/discovery"
	"stormwatch/collectors/internal/extract"
	"stormwatch/collectors/internal/scrape"
	"stormwatch/collectors/internal/series"
	"stormwatch/collectors/internal/suggest"
	"stormwatch/internal/testkit"

	prommodel "github.com/prometheus/common/model"
	"pgregory.net/rapid"
)

func TestUntidyPagesGiveTheRightValue(t *testing.T) {
	for name, page := range map[string]string{
		"no final newline":         "open 5",
		"tabs and spaces":          "  open \t{a=\"b\"}\t 5  \n",
		"a repeated TYPE":          "# TYPE open gauge\nopen{a=\"1\"} 2\n# TYPE open gauge\nopen{a=\"2\"} 3\n",
		"OpenMetrics":              "# TYPE build info\nbuild_info{v=\"1\"} 1\n# TYPE open unknown\n# UNIT open x\nopen 5.0 1798216402.123 # {trace=\"a}\"} 1.0\n# EOF\n",
		"awkward label values":     `open{a="} 9 # \" \\",b="x: y",} 5`,
		"names that start alike":   "open_total{a=\"b\"} 70\nopen{a=\"b\"} 5\nopen_max{a=\"b\"} 90\nope{a=\"b\"} 1\n",
		"another's broken line":    "other{a=\"b 1\nPHP Warning: oops\n\xff\xfe\nopen 5\n",
		"a broken first line":      "Warning: oops\nopen 5\n",
		"another's very long line": "other{a=\"" + strings.Repeat("open 1 ", 30_000) + "\"} 1\nopen 5\n",
		"another preset's line":    "haproxy_server_sessions_total{ 1\nprocess_start_time_seconds soon\nopen 5\n",
		"a series given twice":     "open{a=\"1\",b=\"2\"} 5\nopen{b=\"2\",a=\"1\"} 5\n",
		"a family in two places":   "open{a=\"1\"} 2\nother 1\nopen{a=\"2\"} 3e0\n",
	} {
		t.Run(name, func(t *testing.T) { expect(t, scrapes(t, Config{Active: "open"}, page)[0], "active=5") })
	}
}

func TestBadPagesAreNamed(t *testing.T) {
	for _, c := range []struct{ page, want string }{
		{"\n<!DOCTYPE html><title>Sign in</title>", "perhaps a login page"},
		{"OK", "has no metrics in it"},
		{"\x00\x01\x02 garbage\n\xff", "has no metrics in it"},
		{strings.Repeat("[", 100_000), "not valid JSON"},
		// The rest of the family would be a wrong sum.
		{"open{a=\"1\"} 2\nopen{a=\"2} 3\n", "line 2 of the page, a sample of open, cannot be read"},
		{"open{a=\"1\"} 2\n\nopen{a=\"2\"} many\n", "line 3 of the page"},
		{"other 1\nopen\n", "line 2 of the page"},
		{"other 1\nopen{a=\"" + strings.Repeat("x", scrape.MaxLineBytes) + "\"} 1\n", "line 2 of the page"},
		{strings.Repeat("open 1\n", scrape.MaxSeries+1), "more than 200,000 series"},
	} {
		expectPart(t, scrapes(t, Config{Active: "open"}, c.page)[0], c.want)
	}
}

func TestAPageThatIsCutShortIsNoPage(t *testing.T) {
	for _, start := range []string{"open 5", "open 5\n" + strings.Repeat("other 1\n", 100), `{"open": 5}`} {
		_, err := scrape.ReadPage(io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrUnexpectedEOF)), scrape.Want(series.Selector{{Family: "open"}}))
		if !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%.10q: got %v", start, err)
		}
	}
}

// The lineFilter must keep exactly what expfmt finds in the whole page.
func TestLineFilterAgreesWithExpfmt(t *testing.T) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	value := rapid.StringOfN(rapid.RuneFrom([]rune("a5 {}#:,=\\\"\né")), 0, 4, -1)
	testkit.Property(t, func(t *rapid.T) {
		var text strings.Builder
		for i := range rapid.IntRange(1, 20).Draw(t, "lines") {
			name := rapid.SampledFrom([]string{"a", "a_b", "ab", "a:"}).Draw(t, "name")
			fmt.Fprintf(&text, "%s{i=\"%d\",k=\"%s\"} %g\n", name, i, escape.Replace(value.Draw(t, "label")), rapid.Float64Range(0, 1e9).Draw(t, "value"))
		}
		m := series.Matcher{Label: "k", Value: value.Draw(t, "wanted"), Negative: rapid.Bool().Draw(t, "negative")}
		var s series.Selector
		if err := s.UnmarshalText([]byte(series.Selector{{Family: "a", Matchers: series.Matchers{m}}}.String())); err != nil {
			t.Fatal(err)
		}
		p, err := scrape.ReadPage(iotest.HalfReader(strings.NewReader(text.String())), scrape.Want(s))
		parser := expfmt.NewTextParser(prommodel.UTF8Validation)
		whole, wholeErr := parser.TextToMetricFamilies(strings.NewReader(text.String()))
		if err != nil || wholeErr != nil {
			t.Fatal(err, wholeErr)
		}
		var got, wanted []float64
		for _, each := range s.Pick(p.Frame) {
			got = append(got, each.Value)
		}
		for _, metric := range whole["a"].GetMetric() {
			if (metric.GetLabel()[1].GetValue() == m.Value) != m.Negative {
				wanted = append(wanted, metric.GetUntyped().GetValue())
			}
		}
		if fmt.Sprint(got) != fmt.Sprint(wanted) {
			t.Fatalf("got %v, want %v", got, wanted)
		}
	})
}

func FuzzPage(f *testing.F) {
	for _, name := range []string{"centrifugo-after-shed.prom", "federate.prom", "nchan.txt", "nats.json"} {
		f.Add([]byte(capture(f, name)))
	}
	f.Add([]byte("open{a=\"\\\\\",} 1 2 # {} 3\r\nv{instance=\"a\"} 1e400\n{\"x\"} 1"))
	l, err := extract.New(extract.Options{Active: "open", ClientVersion: "v"})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := scrape.ReadPage(bytes.NewReader(data), scrape.Wanted{Families: scrape.Want(l.Everything()).Families, Others: len(data)%2 == 0})
		if err != nil {
			return
		}
		suggest.Figures(p.Frame, p.Types, []string{"accepted", "shed"})
		result, _ := scrape.New(l, 0)(&discovery.Member{}).(*scrape.Scraper).Interpret(p, start2026)
		for _, o := range result.Observations {
			// Observations are recorded as JSON, which has no NaN and no year past 9999.
			if _, err := json.Marshal(o); err != nil {
				t.Fatal(err)
			}
			if o.Reading != nil && o.Reading.Active != nil && (*o.Reading.Active < 0 || *o.Reading.Active == math.MaxInt64) {
				t.Fatalf("%d streams", *o.Reading.Active)
			}
		}
	})
}

func FuzzSelector(f *testing.F) {
	for _, seed := range []string{`a{b=~"c|d",e!="\""} or f`, `sum(a.b)`, `{"a b"}`, `job=x,zone=~eu.*`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = series.ParseMatchers(text)
		var s, again series.Selector
		if s.UnmarshalText([]byte(text)) != nil || len(s.String()) > series.MaxSelectorBytes {
			return
		}
		if err := again.UnmarshalText([]byte(s.String())); err == nil && len(again) != len(s) {
			t.Fatalf("%s has %d terms, and written out has %d", text, len(s), len(again))
		}
	})
}

// largePage has 100,000 series in 1,000 families, of which a preset wants five.
func largePage() []byte {
	names := []string{
		"stormwatch_streams_active", "stormwatch_streams_limit", "stormwatch_streams_accepted_total",
		"stormwatch_streams_shed_total", "stormwatch_polls_total",
	}
	var page []byte
	for family := range 1000 {
		name := fmt.Sprintf("application_subsystem_%d_operations_total", family)
		if family%200 == 100 {
			name = names[family/200]
		}
		page = fmt.Appendf(page, "# HELP %s What it counts.\n# TYPE %[1]s counter\n", name)
		for i := range 100 {
			page = fmt.Appendf(page, "%s{method=\"GET\",route=\"/api/items/%d\",zone=\"eu-1\"} %d\n", name, i, i+1)
		}
	}
	return page
}

func BenchmarkScrape(b *testing.B) {
	text := largePage()
	b.Run("stormwatch", func(b *testing.B) {
		l, _ := extract.New(extract.Options{})
		s, wanted := scrape.New(l, 0)(&discovery.Member{}).(*scrape.Scraper), scrape.Want(l.Everything())
		b.ReportAllocs()
		b.SetBytes(int64(len(text)))
		for b.Loop() {
			p, _ := scrape.ReadPage(bytes.NewReader(text), wanted)
			if result, err := s.Interpret(p, start2026); err != nil || *result.Observations[0].Reading.Active != 5050 {
				b.Fatal(result, err)
			}
		}
	})
	b.Run("expfmt", func(b *testing.B) {
		b.ReportAllocs()
		b.SetBytes(int64(len(text)))
		for b.Loop() {
			parser := expfmt.NewTextParser(prommodel.UTF8Validation)
			if families, err := parser.TextToMetricFamilies(bytes.NewReader(text)); err != nil || len(families) != 1000 {
				b.Fatal(len(families), err)
			}
		}
	})
}
