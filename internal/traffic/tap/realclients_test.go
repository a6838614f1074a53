package tap

import (
	"cmp"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"stormwatch/internal/policy"
	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/brokers"
	"stormwatch/model/observe"
)

const realClients = 20

func tapFor(t *testing.T, b *brokers.Broker, adjust ...func(*Config)) running {
	t.Helper()
	return start(t, b.URL, append(adjust, func(c *Config) {
		c.VersionPath = b.VersionPath
		if err := c.ClientID.UnmarshalText([]byte("query:user")); err != nil {
			t.Fatal(err)
		}
	})...)
}

func (r running) runClients(kind, channel, token string) *testkit.Process {
	command := brokers.Node(r.t, "client.js", kind, r.url, strconv.Itoa(realClients), channel, token)
	return testkit.Start(r.t, exec.Command(command[0], command[1:]...))
}

func (r running) awaitAll(what string, wanted func(observe.ClientReport) bool) {
	r.t.Helper()
	var clients []observe.ClientReport
	settled := false
	defer func() {
		if !settled {
			r.t.Logf("clients: %+v", clients)
		}
	}()
	testkit.Eventually(r.t, "clients that are "+what, func() bool {
		clients = r.Clients("", "").Clients
		return len(clients) == realClients && !slices.ContainsFunc(clients, func(c observe.ClientReport) bool { return !wanted(c) })
	})
	settled = true
}

func (r running) awaitStreaming(attempts int) {
	r.t.Helper()
	r.awaitAll("streaming", func(c observe.ClientReport) bool { return c.Transport == observe.Streaming && c.Attempts >= attempts })
}

func (r running) count(kind observe.EventKind, outcome observe.Outcome) int {
	return len(slices.DeleteFunc(r.Clients("", "").Events, func(e observe.ClientEvent) bool { return e.Kind != kind || e.Outcome != outcome }))
}

func TestRealClientsAreJudgedRightly(t *testing.T) {
	testkit.Slow(t)
	var all sync.WaitGroup
	defer all.Wait()
	for kind, server := range map[string]string{
		"socket.io": "socket.io", "socket.io polling": "socket.io", "socket.io websocket": "socket.io",
		"graphql-ws": "graphql-ws", "mqtt": "aedes", "mqtt5": "mosquitto 5 ws", "phoenix": "phoenix", //nolint:misspell // Mosquitto is the broker's name
	} {
		all.Go(func() {
			t.Run(kind, func(t *testing.T) {
				b := brokers.All[server](t)
				followRealClients(t, b, kind)
				for _, denial := range b.Denials {
					// To the tap, a Socket.IO room is the application's own business.
					if denial.Payload != "" || b.Protocol != "socket.io" {
						denyRealClients(t, b, kind, denial)
					}
				}
			})
		})
	}
}

func followRealClients(t *testing.T, b *brokers.Broker, kind string) {
	t.Helper()
	tap := tapFor(t, b)
	clients := tap.runClients(kind, b.Subscribe, "good")
	printed := func(line string) {
		testkit.Eventually(t, line, func() bool { return strings.Count(clients.Stdout.String(), line+"\n") >= realClients })
	}
	converge := func(version int) {
		testkit.Eventually(t, "the server to count every client", func() bool { return b.Subscribers() == realClients })
		b.Publish(version)
		printed("got " + strconv.Itoa(version))
		tap.awaitAll("converged", func(c observe.ClientReport) bool { return c.Version == strconv.Itoa(version) })
	}
	tap.awaitStreaming(1)
	if kind == "socket.io" {
		printed("upgraded")
	}
	converge(2)
	page := tap.Clients("", "")
	want(t, "events before any fault", len(page.Events), realClients)
	want(t, "protocol", page.Clients[0].Protocol, strings.TrimSuffix(b.Protocol, "5"))

	want(t, "dropped", tap.act(`{"kind": "drop", "fraction": 1}`), realClients)
	tap.awaitStreaming(2)
	want(t, "streams reset", tap.count(observe.EventEnd, observe.Reset), realClients)
	if b.Protocol == "socket.io" {
		for _, e := range tap.Clients("", "").Events[realClients:] {
			want(t, "a cursor on "+string(e.Kind), e.Cursor != "", true)
		}
	}
	converge(3)

	clients.Kill()
	tap.awaitAll("left", func(c observe.ClientReport) bool { return c.Left })
}

func denyRealClients(t *testing.T, b *brokers.Broker, kind string, denial brokers.Denial) {
	t.Helper()
	tap := tapFor(t, b)
	token := cmp.Or(gjson.Get(denial.Payload, "token").Str, gjson.Get(denial.Payload, "password").Str, "good")
	defer tap.runClients(kind, denial.Subscribe, token).Kill()
	tap.awaitAll("refused", func(c observe.ClientReport) bool { return strings.Contains(c.LastError, denial.Reason) })
	want(t, "accepted", tap.count(observe.EventAttempt, observe.Accepted), 0)
	want(t, "each was rejected", tap.count(observe.EventAttempt, observe.Rejected) >= realClients, true)
}

func TestRealGraphQLClientsOutliveAShedInTheirProtocol(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	b := brokers.GraphQLWS(t)
	tap := tapFor(t, b, func(c *Config) { c.ShedWith = policy.ShedRetry })
	tap.act(`{"kind": "outage", "status": 503, "for": "1h"}`)
	tap.runClients("graphql-ws", b.Subscribe, "good")
	tap.awaitAll("shed", func(c observe.ClientReport) bool { return strings.Contains(c.LastError, "shed by the tap") })
	tap.act(`{"kind": "heal"}`)
	tap.awaitStreaming(2)
}
