//go:build unix

package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/brokers"
	"stormwatch/model/observe"
)

// verdictOn is a short audit of a real client, and what it must find.
type verdictOn struct {
	// client is the arguments of client.js, or with a leading "handmade", of handmade.cjs. It is empty if the flags have a page.
	client string
	// server names a broker, which then publishes twice a second.
	server string
	flags  string
	// want has, for each check to run, its outcome and then some words of what it measured.
	want map[string]string
}

// waits is for an audit that can take all its time. That leaves room for a busy machine's slow starts.
const waits = "--time=80s"

// headStart keeps the other audits from taking the CPU while those that wait start their clients.
const headStart = 45 * time.Second

// sideBySide runs audits together whatever the number of cores: all those that wait, and a few of the others at a time.
func sideBySide(t *testing.T, audits map[string]verdictOn) {
	t.Helper()
	var running sync.WaitGroup
	turns := make(chan struct{}, 4)
	for name, v := range audits {
		running.Go(func() {
			if !strings.Contains(v.flags, waits) {
				time.Sleep(headStart)
				turns <- struct{}{}
				defer func() { <-turns }()
			}
			t.Run(name, v.check)
		})
	}
	running.Wait()
}

func (v verdictOn) check(t *testing.T) {
	args := strings.Fields("--start-timeout=1m " + v.flags)
	for check := range v.want {
		args = append(args, "--only", check)
	}
	if v.server != "" {
		broker := brokers.All[v.server](t)
		args = append(args, broker.URL)
		defer keepPublishing(broker)()
	}
	if words := strings.Fields(v.client); len(words) == 0 {
		testkit.Program(t, "chromium", "chromium")
	} else if node := commandIn(t, "node"); words[0] == "handmade" {
		args = slices.Concat(args, []string{"--", node[0], auditedClients + "node/handmade.cjs"}, words[1:])
	} else {
		args = slices.Concat(args, []string{"--"}, node, words)
	}
	got := map[string]string{}
	for _, c := range audited(t, args...).Checks {
		if got[c.Name] = string(c.Outcome) + " " + c.Measured; c.Waived {
			got[c.Name] = "waived " + c.Measured
		}
	}
	for check, want := range v.want {
		if outcome, words, _ := strings.Cut(want, " "); !strings.HasPrefix(got[check], outcome) || !strings.Contains(got[check], words) {
			t.Errorf("%s: got %q, want %q", check, got[check], want)
		}
	}
}

func keepPublishing(broker *brokers.Broker) (stop func()) {
	var publishing sync.WaitGroup
	done := make(chan struct{})
	publishing.Go(func() {
		for version := 1; ; version++ {
			select {
			case <-done:
				return
			case <-time.After(time.Second / 2):
				broker.Publish(version)
			}
		}
	})
	return func() {
		close(done)
		publishing.Wait()
	}
}

type wants = map[string]string

func TestAuditTellsBrokenClientsFromRepairedOnes(t *testing.T) {
	testkit.Slow(t)
	const browser = "--browser=" + auditedClients + "browser/"
	sideBySide(t, map[string]verdictOn{
		"mqtt 5.0.0":                {"mqtt-5.0.0", mqttBroker, "", wants{"resubscribe": `fail "flags" is missing`}},
		"mqtt 5.0.1":                {"mqtt-5.0.1", mqttBroker, "--tls", wants{"resubscribe": "pass", "statuses": "pass server busy"}},
		"mqtt":                      {"mqtt.js", mqttBroker, "", wants{"statuses": `fail stops on the protocol's own "server busy"`}},
		"mqtt 5.0.0 on a WebSocket": {"mqtt-5.0.0", "aedes", "", wants{"resubscribe": "fail"}},
		"mqtt 5.5.5":                {"mqtt-5.5.5 10", mqttBroker, waits, wants{"stays-connected": "fail with a keepalive of 10 s"}},
		"mqtt 5.6.0":                {"mqtt-5.6.0 10", mqttBroker, waits, wants{"stays-connected": "pass", "read-timeout": "pass"}},
		"mqtt that ignores silence": {"mqtt-without-timeout", mqttBroker, waits, wants{"read-timeout": "fail heartbeat every 2 s"}},

		"socket.io that subscribes once": {"socket.io-subscribes-once", "socket.io", "", wants{"resubscribe": `fail "subscribe flags"`}},
		"socket.io":                      {"socket.io-subscribes-on", "socket.io", "", wants{"resubscribe": "pass"}},
		"graphql-ws":                     {"graphql-ws", "graphql-ws", "", wants{"resubscribe": "pass", "clean-close": "fail stops on 1011;"}},

		"eventsource 1.0.0":           {"eventsource-1.0.0", "", "", wants{"statuses": "fail stops on 401, 429, 500, 502"}},
		"eventsource 1.0.0, doubling": {"eventsource-1.0.0", "", waits + " --copies=3", wants{"one-stream": "fail"}},
		"eventsource 1.0.1":           {"eventsource-1.0.1", "", "", wants{"statuses": "fail stops on 401, 429; retries 500, 502, 503, 504"}},
		"eventsource 1.1.0":           {"eventsource-1.1.0", "", waits + " --copies=2", wants{"backoff": "fail no growth"}},

		"stops on 1000 alone": {"handmade stops-on-1000", "", "--websocket", wants{"clean-close": "fail stops on 1000; retries 1001,"}},
		"fast after 5 s":      {"handmade fast-after-5s", "", waits + " --websocket --copies=12", wants{"backoff": "fail after a stream of"}},
		"hangs up":            {"handmade hangs-up", "", "--websocket", wants{"stays-connected": "fail hung up"}},
		"subscribes once":     {"handmade subscribes-once", "", "--websocket", wants{"resubscribe": "fail"}},
		"healthy, over TLS":   {"handmade", "", "--websocket --tls", wants{"resubscribe": "pass", "clean-close": "pass"}},

		"Chromium's EventSource": {"", "", browser + "eventsource.html --tls", wants{"statuses": "fail stops on 401, 429, 500, 502, 503, 504"}},
		"Chromium's WebSocket":   {"", "", browser + "websocket.js --websocket --waive=retry-after --copies=6", wants{"retry-after": "waived ignored"}},
	})
}

// The fleet subscribes again as it should, so this shows that the audit sees each protocol's subscriptions.
func TestAuditSeesSubscriptionsInEveryProtocol(t *testing.T) {
	testkit.Slow(t)
	var running sync.WaitGroup
	for _, name := range []string{"mosquitto 5 ws", "nats tcp", "phoenix", "centrifugo", "actioncable", "signalr"} { //nolint:misspell // its name
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				b := brokers.All[name](t)
				result := audited(t, b.URL, "--only=resubscribe,statuses", "--start-timeout=1m", "--", "sh", "-c",
					"exec "+fleetOfOne("--profile=recommended --set=retry_on=any --protocol="+b.Protocol+" --subscribe="+b.Subscribe))
				if outcomeOf(result, "resubscribe") != observe.Pass {
					t.Error("resubscribe did not pass")
				}
				agrees(t, result, "on_connect_refusal=retry", "")
			})
		})
	}
	running.Wait()
}

// TestRuntimesTrustTheAuditsAuthority does not look at the checks: with no stream, the audit would print no result.
func TestRuntimesTrustTheAuditsAuthority(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"Go":     fleetOfOne(""),
		"curl":   testkit.Program(t, "curl", "curl") + ` -sSN "$STORMWATCH_URL"`,
		"Python": testkit.Program(t, "python3", "python3") + ` -c 'import os, urllib.request; urllib.request.urlopen(os.environ["STORMWATCH_URL"]).read()'`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			note := filepath.Join(t.TempDir(), "note")
			audited(t, "--tls", "--only=clean-close", "--copies=1", "--", "sh", "-c", `echo "$STORMWATCH_URL $STORMWATCH_CA" > "$0"; exec `+script, note)
			if output, err := exec.Command("sh", "-c", `read url ca < "$0"; [ "${url%%:*}" = https ] && [ -n "$ca" ] && [ ! -e "$ca" ]`, note).CombinedOutput(); err != nil {
				t.Errorf("the URL was not https, or the authority's file was left behind: %v %s", err, output)
			}
		})
	}
}
