// Package brokers starts the real server of each protocol for tests. .ci/servers/protocols installs them.
package brokers

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
)

// Broker is a running server that has one channel of versions.
type Broker struct {
	// Protocol, URL, Subscribe, Payload and VersionPath are what a fleet needs to follow the channel.
	Protocol, URL, Subscribe, Payload, VersionPath string
	// Replays is set if a client that resumes gets what it missed.
	Replays bool
	Denials []Denial

	// Publish sends {"version": N}, and Subscribers is the server's own count.
	Publish     func(version int)
	Subscribers func() int

	tb      testing.TB
	address string
	command []string
	process *testkit.Process
}

// Denial is a subscription or a connect payload that the server refuses, and a part of the reason that it gives.
type Denial struct{ Subscribe, Payload, Reason string }

// All has a way to start each server, by name.
//
//nolint:misspell // Mosquitto is the broker's name
var All = map[string]func(testing.TB) *Broker{
	"socket.io": SocketIO, "graphql-ws": GraphQLWS, "aedes": Aedes, "phoenix": Phoenix, "centrifugo": Centrifugo,
	"actioncable": ActionCable, "signalr": SignalR,
	"mosquitto 3.1.1 tcp": Mosquitto("mqtt", "mqtt"), "mosquitto 5 tcp": Mosquitto("mqtt5", "mqtt"), "mosquitto 5 ws": Mosquitto("mqtt5", "ws"),
	"nats ws": NATS("ws"), "nats tcp": NATS("nats"),
}

func (b *Broker) start(tb testing.TB, address string, command ...string) *Broker {
	tb.Helper()
	b.tb, b.address, b.command = tb, address, command
	b.process = testkit.Start(tb, exec.Command(command[0], command[1:]...))
	testkit.AwaitPort(tb, address)
	return b
}

// Restart crashes the server and starts it again.
func (b *Broker) Restart() {
	b.process.Kill()
	b.start(b.tb, b.address, b.command...)
}

// withRoutes is for the servers written here, which have /count and /publish.
func (b *Broker) withRoutes() *Broker {
	b.Publish = func(version int) { ask(b.tb, "http://"+b.address+"/publish?version="+strconv.Itoa(version), "") }
	b.Subscribers = func() int {
		count, _ := strconv.Atoi(ask(b.tb, "http://"+b.address+"/count", ""))
		return count
	}
	return b
}

// ask sends a GET, or a POST if there is a body.
func ask(tb testing.TB, url, body string) string {
	tb.Helper()
	request, _ := http.NewRequestWithContext(tb.Context(), http.MethodGet, url, strings.NewReader(body))
	if request.Close = true; body != "" {
		request.Method = http.MethodPost
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		tb.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	return string(answer)
}

func source(name string) string {
	return filepath.Join(testkit.Root(), "internal", "testkit", "brokers", name)
}

func need(tb testing.TB, path string) string {
	tb.Helper()
	if _, err := os.Stat(path); err != nil {
		testkit.Missing(tb, path, "run .ci/servers/protocols")
	}
	return path
}

func installed(tb testing.TB, name string) string {
	tb.Helper()
	cache, _ := os.UserCacheDir()
	return need(tb, filepath.Join(cache, "stormwatch-test", name))
}

// Node returns the command that runs one of this package's scripts.
func Node(tb testing.TB, script string, args ...string) []string {
	tb.Helper()
	need(tb, source("node/node_modules"))
	return append([]string{testkit.Program(tb, "node", "nodejs npm"), source("node/" + script)}, args...)
}

// NeedModule skips a test unless an npm package is installed beside this package's scripts.
func NeedModule(tb testing.TB, name string) {
	tb.Helper()
	need(tb, source("node/node_modules/"+name))
}
