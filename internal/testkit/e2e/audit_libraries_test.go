//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/brokers"
)

const (
	auditedClients = "testdata/audit/"
	mqttBroker     = "mosquitto 3.1.1 tcp" //nolint:misspell // its name
)

// library is a real client, and what its source says of it.
type library struct {
	language string
	// server names a broker. Without one it is the reference server, by SSE or with --websocket.
	server string
	// always is learned by any audit of half a minute, and source may take a whole one on an idle machine.
	always, source string
}

var libraries = map[string]library{
	"eventsource":            {"node", "", "base=3s on_close=retry resume=true", "multiplier=1 jitter=none retry_on=none on_wrong_type=stop retry_hint=honour on_expired=stop"},
	"fetch-event-source":     {"node", "", "base=1s on_close=stop", "multiplier=1 jitter=none retry_on=any on_wrong_type=retry retry_hint=honour retry_after=ignore on_expired=repeat"},
	"launchdarkly":           {"node", "", "base=1s", "multiplier=2 ceiling=30s jitter=equal retry_on=429,500,502,503,504 retry_hint=reset reset_after=60s reset_from=event"},
	"reconnecting-websocket": {"node", "--websocket", "connect_timeout=4s", "base=1s..5s multiplier=1.3 ceiling=10s jitter=none reset_after=5s retry_on=any"},
	"partysocket":            {"node", "--websocket", "connect_timeout=4s", "base=3s multiplier=1.3 ceiling=10s jitter=none reset_after=5s retry_on=any"},
	"phoenix":                {"node", "--websocket", "on_close=retry", "ceiling=5s jitter=none reset_after=0s retry_on=any"},
	"socket.io":              {"node", "socket.io", "on_close=retry", "base=1s multiplier=2 ceiling=5s jitter=50% hard_ceiling=true reset_after=0s retry_on=any connect_timeout=20s"},
	"graphql-ws":             {"node", "graphql-ws", "on_close=retry", "max_attempts=1 retry_on=none"},
	"mqtt.js":                {"node", mqttBroker, "base=1s", "multiplier=1 jitter=none connect_timeout=30s read_timeout=90s"},
	"paho-mqtt":              {"python", mqttBroker, "base=1s on_close=retry", "multiplier=2 jitter=none reset_after=0s"},
	"go-sse":                 {"go", "", "on_close=retry resume=true", "base=500ms multiplier=1.5 jitter=50% reset_after=0s retry_on=none on_wrong_type=stop retry_hint=honour"},
	"r3labs-sse":             {"go", "", "on_close=stop resume=true", "base=500ms multiplier=1.5 jitter=50% retry_on=any on_wrong_type=stop retry_hint=ignore on_expired=repeat"},
}

// TestAuditsAgreeWithLibraries gives three libraries a short audit. With STORMWATCH_LIBRARIES=1 it gives each a whole one.
func TestAuditsAgreeWithLibraries(t *testing.T) {
	whole := os.Getenv("STORMWATCH_LIBRARIES") != ""
	if !whole {
		testkit.Slow(t)
	}
	for name, l := range libraries {
		if !whole && !slices.Contains([]string{"socket.io", "paho-mqtt", "go-sse"}, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			var args []string
			if !whole {
				args = append(args, "--time=25s")
			}
			if startBroker, isBroker := brokers.All[l.server]; isBroker {
				args = append(args, startBroker(t).URL)
			} else if l.server != "" {
				args = append(args, l.server)
			}
			result := audited(t, slices.Concat(args, []string{"--"}, commandIn(t, l.language), []string{name})...)
			if whole {
				l.always += " " + l.source
			}
			agrees(t, result, l.always, l.source)
		})
	}
}

func commandIn(t *testing.T, language string) []string {
	t.Helper()
	const remedy = "run .ci/servers/audited-clients"
	switch language {
	case "node":
		if _, err := os.Stat(auditedClients + "node/node_modules"); err != nil {
			testkit.Missing(t, "the audited npm clients", remedy)
		}
		return []string{testkit.Program(t, "node", "nodejs npm"), auditedClients + "node/client.js"}
	case "python":
		const debians = "/usr/bin/python3"
		if exec.Command(debians, "-c", "import paho.mqtt").Run() != nil {
			testkit.Missing(t, "the audited Python clients", remedy)
		}
		return []string{debians, auditedClients + "python/client.py"}
	}
	client := filepath.Join(t.TempDir(), "client")
	if output, err := exec.Command("go", "build", "-C", auditedClients+"go", "-buildvcs=false", "-o", client, ".").CombinedOutput(); err != nil {
		testkit.Missing(t, "the audited Go clients", string(output))
	}
	return []string{client}
}

// agrees wants each key=value of learned, and nothing against those of allowed. Numbers may be 20% off.
func agrees(t *testing.T, result audit.Result, learned, allowed string) {
	t.Helper()
	number := func(text string) float64 {
		if d, err := time.ParseDuration(text); err == nil {
			return d.Seconds()
		}
		n, _ := strconv.ParseFloat(text, 64)
		return n
	}
	for pair := range strings.FieldsSeq(learned + " " + allowed) {
		key, want, _ := strings.Cut(pair, "=")
		got, found := result.Profile[key]
		near := number(want) > 0 && number(got) >= 0.8*number(want) && number(got) <= 1.2*number(want)
		// A short or blurred audit may take one share of jitter for the next.
		nearShare := strings.HasSuffix(want, "%") && strings.HasSuffix(got, "%") && !strings.Contains(learned, pair)
		if got != want && !near && !nearShare && (found || strings.Contains(learned, pair)) {
			t.Errorf("%s is %q, want %q", key, got, want)
		}
	}
}
