package input

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

type limits struct {
	MaxStreams int `yaml:"max_streams"`
}

type sample struct {
	limits
	Name     string            `yaml:"name"`
	Poll     bool              `yaml:"poll"`
	Rate     float64           `yaml:"rate"`
	Seed     uint8             `yaml:"seed"`
	Sleep    time.Duration     `yaml:"sleep"`
	Fraction observe.Share     `yaml:"fraction"`
	Retry    Span              `yaml:"retry_after"`
	URLs     []string          `yaml:"urls"`
	Headers  map[string]string `yaml:"headers"`
	Publish  *struct{}         `yaml:"publish"`
	Steps    []limits          `yaml:"steps"`
	Secret   string            `yaml:"-"`
}

func decode(text string) (s sample, err error) {
	root, err := ParseYAML("f.yaml", []byte(text))
	if err == nil {
		err = root.Decode(&s)
	}
	return s, err
}

func TestAFileAsPeopleTypeItReadsLikeACleanOne(t *testing.T) {
	want := sample{
		limits: limits{1200}, Name: "007", Poll: true, Sleep: 5 * time.Second, Fraction: 0.5, Retry: Span{time.Second, 2 * time.Second},
		URLs: []string{"a:1"}, Headers: map[string]string{"X-Key": "v"}, Publish: &struct{}{},
	}
	spellings := map[string][]string{
		"max_streams": {"1200", "1,200", "1_200", `" 1200 "`},
		"name":        {"007", "'007'"},
		"poll":        {"true", "Yes", "ON"},
		"sleep":       {"5s", "5 S", "5000ms"},
		"fraction":    {"0.5", "50%", "50 %"},
		"retry_after": {"1s..2s", "1s .. 2s"},
		"urls":        {"a:1", `["a:1"]`, "\n  - a:1\n  -"},
		"headers":     {"{X-Key: v}"},
		"publish":     {"", "{}"},
	}
	keys := strings.Fields("max_streams name poll sleep fraction retry_after urls headers publish")
	testkit.Property(t, func(t *rapid.T) {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "spelling") }
		text := pick("", "\ufeff") + pick("", "---\n", "# comment\n\n")
		for _, key := range rapid.Permutation(keys).Draw(t, "order") {
			text += pick(key, strings.ToUpper(key), strings.ReplaceAll(key, "_", "-")) + pick(": ", " :   ") + pick(spellings[key]...) + pick("\n", "  \n\n")
		}
		got, err := decode(strings.ReplaceAll(text+pick("", "---\n"), "\n", pick("\n", "\r\n")))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q: got %+v, %v", text, got, err)
		}
	})
}

func TestAliasesAndMergeKeys(t *testing.T) {
	got, err := decode("steps:\n- &a {max_streams: 1}\n- *a\n- {<<: *a}\n- {Max-Streams: 2, <<: [*a]}")
	if want := []limits{{1}, {1}, {1}, {2}}; err != nil || !reflect.DeepEqual(got.Steps, want) {
		t.Errorf("got %v, %v", got.Steps, err)
	}
}

func TestMistakesHaveTheirLineAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 10; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for _, c := range []struct{ text, want string }{
		{"name: a\nmax_stream: 1", `f.yaml, line 2: unknown key "max_stream": did you mean max_streams?`},
		{"secret: a", `line 1: unknown key "secret"`},
		{"steps:\n  - {}\n  - max_streams: 1.5", `line 3: max_streams: "1.5" is not a whole number`},
		{"max_streams: 1\n\nMax-Streams: 2", "line 3: Max-Streams is already set on line 1"},
		{"max_streams: 1,2", "is not a whole number"},
		{"max_streams:", "line 1: max_streams: no value is given"},
		{"seed: -1", "out of range"},
		{"rate: NaN", "is not a number"},
		{"poll: maybe", "neither true nor false"},
		{"\r\nsleep: 5", "line 2: sleep: duration 5 has no unit"},
		{"fraction: 50", "write 50%"},
		{"name: [a, b]", "line 1: expected one value, found a list"},
		{"name:a", "a space after the colon"},
		{"name: a\nsteps:\n\t- {}", "line 3: YAML cannot be indented with a tab"},
		{"name: a\nrate: b: c", "line 2: not YAML"},
		{"name: a: b", "line 1: not YAML"},
		{"[\n\t1,\n\t2", "not YAML"},
		{"name: a\n---\nname: b", "line 3: a second document"},
		{"name: &a [*a]", "an alias contains itself"},
		{bomb, "past the limit of 100,000 values"},
		{"name: &a " + strings.Repeat("x", 500_000) + "\nurls: [" + strings.Repeat("*a,", 9) + "]", "or 4 MiB"},
		{strings.Repeat("[", 40) + strings.Repeat("]", 40), "limit of 32 levels"},
	} {
		if _, err := decode(c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestALargeFileIsRefused(t *testing.T) {
	_, err := LoadYAML(testkit.WriteFile(t, "big.yaml", strings.Repeat("#", maxFileBytes+1)))
	if err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}

func FuzzYAML(f *testing.F) {
	f.Add("name: &a x\nurls: [*a]\nsteps:\n- <<: {max_streams: 1_000}\nheaders: {a: b}\nsleep: 1s\nretry_after: 1s..2s\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := decode(text); err != nil && !strings.HasPrefix(err.Error(), "f.yaml") {
			t.Fatalf("%v does not say where", err)
		}
	})
}

func TestPastedTextIsNamedAsTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"```yaml\na: 1\n```\n":    "f, line 1: this is a Markdown code fence",
		"a: 1\nb:\u00a02\nc: 3\n": "f, line 2: this line has a no-break space",
	} {
		if _, err := ParseYAML("f", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
