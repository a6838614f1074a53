package report

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	markdownhtml "github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const hostile = "</svg><script>x</script>\x1b[2J\n|![i](//h)`*\"]]>"

// hostileRun has outside text wherever outside text can be.
func hostileRun() *Run {
	cohort := browsers
	cohort.Name = hostile
	s := stage(hostile, cohort, sim.Cohort{Name: "sdk", Clients: 5, Delay: sim.Fixed(1000)})
	for _, o := range []observe.Observation{
		{Settings: &observe.Settings{Target: hostile, Shown: map[string]string{hostile: hostile}}},
		{Source: hostile, Reading: &observe.Reading{Instance: hostile, Preset: hostile, Version: hostile}},
		{Source: hostile, Contact: &observe.Contact{State: observe.ContactDown, Error: hostile}},
		{Mark: hostile}, {Warning: hostile},
		{Drill: &observe.Drill{Name: hostile, Steps: []observe.Step{{Name: hostile, State: hostile, Detail: hostile}}}},
		{Verdict: &observe.Verdict{Outcome: hostile, Checks: []observe.Check{{Name: hostile, Limit: hostile, Measured: hostile, Outcome: hostile}}}},
	} {
		s.observe(o)
	}
	return s.restart().run
}

// asGitHub renders Markdown with tables and bare links, letting any HTML in it through.
func asGitHub(text string) string {
	var page bytes.Buffer
	_ = goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(markdownhtml.WithUnsafe())).Convert([]byte(text), &page)
	return page.String()
}

func TestOutsideTextStaysText(t *testing.T) {
	run := hostileRun()
	active := regexp.MustCompile(`(?i)<(script|img|a|link|iframe)\b|\x1b|src=|href=|url\(|@import|https?:`)
	for _, baseline := range []*Run{nil, run} {
		for name, page := range map[string]string{"HTML": render(t, HTML, run, baseline), "Markdown": asGitHub(render(t, Markdown, run, baseline))} {
			if found := active.FindString(page); found != "" || strings.Count(page, "<svg") != strings.Count(page, "</svg>") {
				t.Errorf("%s has %q, or a chart that ends early", name, found)
			}
			contains(t, html.UnescapeString(page), ">"+model.Plain(hostile+"-0")+"</td>")
		}
	}
}

func TestMarkdownIsLiteral(t *testing.T) {
	pieces := append(strings.Fields("a 1 é _ __ * ` ~ \\ | [ ] ( ) ! < > & amp; # - + = . : $ http:// www. x.com @"), " ")
	testkit.Property(t, func(t *rapid.T) {
		text := strings.TrimSpace(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8).Draw(t, "pieces"), ""))
		if text == "" {
			return
		}
		for _, frame := range [][3]string{{"%s", "<p>", "</p>"}, {"- %s", "<li>", "</li>"}, {"| h |\n|---|\n| %s |", "<td>", "</td>"}} {
			page := asGitHub(fmt.Sprintf(frame[0], escapeMarkdown(text)))
			_, inner, _ := strings.Cut(page, frame[1])
			inner, _, _ = strings.Cut(inner, frame[2])
			if strings.Contains(inner, "<") || strings.ReplaceAll(html.UnescapeString(inner), "\u200b", "") != text {
				t.Fatalf("%q, written as %q, renders as %q", text, escapeMarkdown(text), page)
			}
		}
	})
}

func TestJUnit(t *testing.T) {
	check := func(outcome observe.Result) observe.Check {
		return observe.Check{Name: hostile, Limit: "30s", Measured: "41s", Outcome: outcome}
	}
	for _, c := range []struct {
		verdict                 *observe.Verdict
		tests, failures, errors int
	}{
		{&observe.Verdict{Outcome: observe.Pass, Checks: []observe.Check{check(observe.Pass)}}, 1, 0, 0},
		{&observe.Verdict{Outcome: observe.Fail, Checks: []observe.Check{check(observe.Pass), check(observe.Fail), check(observe.Inconclusive)}}, 3, 1, 1},
		{&observe.Verdict{Outcome: observe.Inconclusive, Checks: []observe.Check{check(observe.Pass)}}, 2, 0, 1},
		{nil, 1, 0, 1},
	} {
		var out bytes.Buffer
		if err := (Drill{Name: hostile, Verdict: c.verdict, Took: 1500 * time.Millisecond}).JUnit(&out); err != nil {
			t.Fatal(err)
		}
		var got junitSuites
		if err := xml.Unmarshal(out.Bytes(), &got); err != nil {
			t.Fatal(err)
		}
		want := junitTotals{model.Plain(hostile), c.tests, c.failures, c.errors, "1.500"}
		text := out.String()
		elements := junitTotals{want.Name, strings.Count(text, "<testcase "), strings.Count(text, "<failure "), strings.Count(text, "<error "), want.Time}
		if got.junitTotals != want || got.Suite.junitTotals != want || elements != want {
			t.Errorf("want %+v in:\n%s", want, text)
		}
		if c.failures > 0 {
			contains(t, text, `<failure message="41s (limit: 30s)" type="fail">`)
		}
	}
}
