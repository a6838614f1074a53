package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
)

func TestOneConfigFileServesEveryCommand(t *testing.T) {
	t.Parallel()
	staging, production := serveEditablePage(t, "open 3\nother 4\nv 2\n").address, serveEditablePage(t, "open 700\nv 1\n").address
	text := fmt.Sprintf(`
Active : open
Max-Streams: 1,200
client_version: v
source_header:
  X-Tenant: flags
json: Yes          # watch only
timeout: 60 s      # wait only
converged: 100%%
interval: 50ms
health:
environments:
  Staging:
    metrics: %s
    want: 2
  production:
    metrics: [file:pods.yaml]
    max_streams: 900
`, staging)
	path := testkit.WriteFile(t, "stormwatch.yaml", "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
	if err := os.WriteFile(filepath.Join(filepath.Dir(path), "pods.yaml"), []byte("- targets: "+production), 0o600); err != nil {
		t.Fatal(err)
	}
	with := func(command string, args ...string) []string {
		return append([]string{command, "--config", path}, args...)
	}

	runExpecting(t, with("check", "--env", "staging"), 0, "active 3 open", "max-streams 1,200")
	runExpecting(t, with("check", "--env", "production"), 0, "active 700 open", "max-streams 900")
	runExpecting(t, with("check", "--env", "production", "--active", "other", "--max-streams", "5", staging), 0, "active 4 other", "max-streams 5 ", "1 source ready")
	runExpecting(t, with("check", staging), 0, "active 3 open", "max-streams 1,200")
	runExpecting(t, with("wait", "--env", "staging"), 0, "hold version 2")
	jsonWatch{start(t, with("watch", "--env", "production")...), t}.shows(700, nil, nil)

	runExpecting(t, with("check"), 2, "choose one with --env (Staging, production)")
	runExpecting(t, with("check", "--env", "prodution"), 2, "did you mean production?")
	runExpecting(t, []string{"check", "--env", "staging"}, 2, "give --config too")
}

func TestMistakesInAConfigFile(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"max_stream: 1":                         `line 2: unknown key "max_stream": did you mean max_streams?`,
		"environments:\n  other:\n    sheds: x": `line 4: unknown key "sheds": did you mean shed?`,
		"want:":                                 "line 2: want is empty",
		"interval: 5":                           "line 2: interval: duration 5 has no unit",
		"max_streams: lots":                     `line 2: max_streams: "lots" is not a whole number`,
		"Allow-Actions: true":                   "line 2: a file cannot set Allow-Actions",
		"active: [a, b]":                        "line 2: active takes one value",
		"shed: x{code=503}":                     "line 2: shed: x{code=503} is not a selector",
		"preset: haprox":                        `line 2: preset: unknown preset "haprox": did you mean haproxy?`,
		"probe:\n- localhost:1\n- ftp://a":      "line 4: probe:",
		"METRICS: localhost:2":                  "line 2: METRICS is already set on line 1",
	} {
		path := testkit.WriteFile(t, "stormwatch.yaml", "metrics: localhost:1\n"+text)
		runExpecting(t, []string{"watch", "--for", "1s", "--config", path}, 2, "stormwatch.yaml, "+want)
	}
}
