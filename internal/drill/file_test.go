package drill

import (
	"fmt"
	"strings"
	"testing"
)

const contractExample = `name: restart-with-legacy-clients
server: {max_streams: 1200, retry_after: 1s..5s}
fleet:
  - {name: sdk, clients: 900, profile: recommended}
  - {name: legacy, clients: 100, profile: fixed}
steps:
  - outage: {status: 503, for: 2s}
  - sleep: 200ms
  - drop: {fraction: 0.5, cohort: legacy, mode: close}
  - publish: {}
expect:
  converged_within: 30s
  streams_at_most: 1200
  shed_at_least: 1
  no_findings: [stranded, split-brain]
`

func parse(t *testing.T, text string) *Drill {
	t.Helper()
	d, err := Parse("test.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// plan returns a drill's plan with its columns closed up.
func plan(t *testing.T, text string) string {
	t.Helper()
	var b strings.Builder
	if err := parse(t, text).WritePlan(&b); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for line := range strings.Lines(b.String()) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n")
}

func TestPlanSaysWhatTheFileSays(t *testing.T) {
	const want = `drill restart-with-legacy-clients
server max_streams=1200, retry_after=1s..5s
cohort sdk 900 clients, recommended
cohort legacy 100 clients, fixed
step 1 get ready
step 2 outage 503 for 2s
step 3 sleep 200ms
step 4 drop 50% of legacy (close)
step 5 publish
step 6 watch the recovery
expect converged_within: 30s
expect streams_at_most: 1,200
expect shed_at_least: 1
expect no_findings: stranded, split-brain`
	if got := plan(t, contractExample); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestAFileAsPeopleSaveItMeansTheSame(t *testing.T) {
	want := plan(t, contractExample)
	for name, edit := range map[string]*strings.Replacer{
		"CRLF":         strings.NewReplacer("\n", "\r\n"),
		"BOM":          strings.NewReplacer("name: restart", "\ufeffname: restart"),
		"blank lines":  strings.NewReplacer("\n", "  \n\n"),
		"percent":      strings.NewReplacer("0.5", "50%"),
		"bare publish": strings.NewReplacer("publish: {}", "publish"),
		"thousands":    strings.NewReplacer("at_most: 1200", "at_most: 1,200"),
		"stray spaces": strings.NewReplacer("profile: fixed", "profile: ' fixed '", "200ms", "200 ms", "cohort: legacy", "cohort:   legacy "),
		"letter case": strings.NewReplacer("steps:", "Steps:", "outage", "OUTAGE", "fixed", "Fixed", "close", "Close", "stranded", "Stranded",
			"cohort: legacy", "Cohort: Legacy", "converged_within", "Converged-Within", "30s", "30S"),
	} {
		t.Run(name, func(t *testing.T) {
			if got := plan(t, edit.Replace(contractExample)); got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func TestAMistakeIsReportedAtItsLine(t *testing.T) {
	const server = "server: {max_streams: 1200, retry_after: 1s..5s}"
	for _, c := range []struct {
		from, to string
		line     int
		want     string
	}{
		{"steps:", "stepz:", 6, "did you mean steps"},
		{"max_streams: 1200", "max_stream: 1200", 2, "max_streams"},
		{"1s..5s", "5s..1s", 2, "retry_after"},
		{"profile: fixed", "profile: fixd", 5, "fixed"},
		{"profile: fixed", "jiter: none", 5, "jitter"},
		{"name: legacy", "name: SDK", 5, "two cohorts"},
		{"clients: 100", "clients: 0", 5, "client"},
		{"status: 503", "status: 200", 7, "not a refusal"},
		{"200ms", "200", 8, "200s or 200ms"},
		{"sleep: 200ms", "slep: 200ms", 8, "did you mean sleep"},
		{"sleep: 200ms", "sleep:200ms", 8, "a space after the colon"},
		{"sleep: 200ms", "{sleep: 1s, publish: {}}", 8, "one thing"},
		{"sleep: 200ms", "restart: {instance: 2}", 8, "no instance 2"},
		{"sleep: 200ms", "remove_instance", 8, "the last instance"},
		{"sleep: 200ms", "wait_until: {streams_at_lest: 5}", 8, "streams_at_least"},
		{"sleep: 200ms", "wait_until: {state: steady, for: 2m}", 8, "raise timeout"},
		{"sleep: 200ms", "http: {url: 'localhost/${STORMWATCH_UNSET}'}", 8, "STORMWATCH_UNSET is not set"},
		{"sleep: 200ms", "exec: {timeout: 1s}", 8, "needs a command"},
		{"fraction: 0.5, ", "", 9, "needs fraction"},
		{"0.5", "50", 9, "50%"},
		{"cohort: legacy", "cohort: legasy", 9, "did you mean legacy"},
		{"publish: {}", "publish: {for: 1s}", 10, "does not take for"},
		{"30s", "30", 12, "30s or 30ms"},
		{"shed_at_least: 1", "shed_at_least: -1", 14, "negative"},
		{"shed_at_least: 1", "findings: [stranded]", 15, "both"},
		{"split-brain", "splitbrian", 15, "did you mean split-brain"},
		{server, "target: {metrics: 'localhost:1'}", 2, "set target.stream"},
		{server, "target: {stream: 'ftp://localhost'}", 2, "stream"},
		{server, "target: {stream: 'localhost:1', active: 'up{'}", 2, "active"},
		{server, "target: {stream: 'localhost:1'}", 7, "nothing here can cause"},
		{server, server + "\ntarget: {stream: 'localhost:1'}", 3, "remove server or target"},
		{server, "abort_if: {state: stuck, timeout: 1s}", 2, "remove its timeout"},
	} {
		_, err := Parse("test.yaml", []byte(strings.Replace(contractExample, c.from, c.to, 1)))
		if place := fmt.Sprintf("test.yaml, line %d: ", c.line); err == nil || !strings.HasPrefix(err.Error(), place) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v; want %s…%s", c.to, err, place, c.want)
		}
	}
}

func TestReachNamesWhatNeedsPermission(t *testing.T) {
	const start = "fleet: [{clients: 10}]\nsteps: [drop: {fraction: 1}]\n"
	for text, want := range map[string]string{
		"":                                       "",
		"cleanup: [exec: ./undo]":                "runs commands",
		"cleanup: [http: {url: 'localhost:1'}]":  "sends HTTP requests",
		"target: {stream: 'localhost:1/events'}": "acts on localhost:1",
	} {
		if got := parse(t, start+text).Reach(); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestPlanHoldsNoSecret(t *testing.T) {
	t.Setenv("DRILL_TOKEN", "hunter2")
	got := plan(t, `
target:
  stream: user:hunter2@localhost:1/events?token=${DRILL_TOKEN}
  header: {Authorization: Bearer hunter2}
fleet: [{clients: 10}]
steps:
  - exec: curl -u user:hunter2 localhost:1
  - exec: TOKEN=hunter2 ./restart
  - http: {url: 'localhost:1/hooks/${DRILL_TOKEN}', body: hunter2}`)
	if strings.Contains(got, "hunter2") || !strings.Contains(got, "exec curl") {
		t.Error(got)
	}
}

func TestEveryBuiltinLoadsAndATwinDiffers(t *testing.T) {
	for i, name := range BuiltinNames() {
		text, err := Builtin(name, false)
		if err != nil {
			t.Fatal(err)
		}
		if d := parse(t, string(text)); d.Name != name || d.Description == "" || d.Reach() != "" {
			t.Errorf("%s: name %q, description %q, reach %q", name, d.Name, d.Description, d.Reach())
		}
		repaired, err := Builtin(name, true)
		if gameDay := i < 2; gameDay != (err != nil) {
			t.Fatalf("%s, repaired: %v", name, err)
		} else if !gameDay && plan(t, strings.Replace(string(repaired), "-repaired", "", 1)) == plan(t, string(text)) {
			t.Errorf("%s: the repaired drill has the same plan", name)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(contractExample))
	f.Add([]byte("target: {stream: a, publish: {http: {url: b, header: [c: d]}}}\nfleet: {clients: 1}\nsteps: [publish, exec, http, wait_until]"))
	for _, name := range BuiltinNames() {
		text, _ := Builtin(name, false)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := Parse("test.yaml", data)
		if err == nil {
			err = d.WritePlan(new(strings.Builder))
		}
		if err != nil && !strings.HasPrefix(err.Error(), "test.yaml") {
			t.Errorf("the error does not say where: %v", err)
		}
	})
}

func TestACohortWithNoProfileTakesItsProtocols(t *testing.T) {
	got := plan(t, "target: {stream: 'ws://localhost:1', protocol: socket.io}\nfleet: [{clients: 5, base: 2s}, {clients: 6, profile: fixed}]\nsteps: [sleep: 1s]")
	if !strings.Contains(got, "5 clients, socket.io, base=2s") || !strings.Contains(got, "6 clients, fixed") {
		t.Error(got)
	}
}
