package fleet

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/brokers"
	"stormwatch/model/observe"
)

func speaking(tb testing.TB, name, stream string, clients int, profile string, subscribe ...string) Config {
	tb.Helper()
	config := configFor(tb, stream, clients, profile)
	config.Protocol, config.Subscribe = must(LoadProtocol(name)), subscribe
	return config
}

func TestEachProtocolOnItsRealServer(t *testing.T) {
	testkit.Slow(t)
	const clients = 300
	// The servers mostly wait, so several run at once. All of them would starve each other's heartbeats on a small machine.
	turns := make(chan struct{}, 4)
	var all sync.WaitGroup
	defer all.Wait()
	for name, start := range brokers.All {
		all.Go(func() {
			turns <- struct{}{}
			defer func() { <-turns }()
			t.Run(name, func(t *testing.T) {
				b := start(t)
				followBroker(t, b, clients)
				for _, denial := range b.Denials {
					beDenied(t, b, denial, clients)
				}
			})
		})
	}
}

func followBroker(t *testing.T, b *brokers.Broker, clients int) {
	t.Helper()
	config := speaking(t, b.Protocol, b.URL, clients, "fixed base=2s..3s connect_timeout=60s", b.Subscribe)
	config.ConnectPayload, config.VersionPath, config.Ramp = b.Payload, b.VersionPath, new(3*time.Second)
	f := run(t, config)
	defer f.stop()
	subscribed := func() {
		f.awaitTransport(observe.Streaming)
		testkit.Eventually(t, "the server to count every client", func() bool { return b.Subscribers() == clients })
	}
	converge := func(version int) {
		b.Publish(version)
		f.awaitVersion(strconv.Itoa(version))
	}

	subscribed()
	before := f.page().Accepted
	time.Sleep(7 * time.Second) // each server is set to cut a client that misses its heartbeats by then
	converge(2)
	equal(t, "streams accepted while the heartbeats ran", f.page().Accepted-before, 0)

	if b.Replays {
		f.act(observe.Action{Kind: observe.ActionDrop})
		converge(3) // published while everyone is away
		subscribed()
	}

	before = f.page().Accepted
	b.Restart()
	testkit.Eventually(t, "everyone to be back", func() bool { return f.page().Accepted >= before+int64(clients) })
	subscribed()
	// A client that a busy machine made miss its heartbeats was away for one publication, so there are more.
	testkit.Eventually(t, "everyone to have the next version", func() bool {
		b.Publish(4)
		return !slices.ContainsFunc(f.page().Clients, func(c observe.ClientReport) bool { return c.Version != "4" })
	})
}

func beDenied(t *testing.T, b *brokers.Broker, denial brokers.Denial, clients int) {
	t.Helper()
	config := speaking(t, b.Protocol, b.URL, clients, "fixed connect_timeout=60s", denial.Subscribe)
	config.ConnectPayload, config.IDPrefix, config.Ramp = denial.Payload, "denied-", new(2*time.Second)
	f := run(t, config)
	defer f.stop()
	f.awaitTransport(observe.Gone)
	page := f.page()
	for _, c := range page.Clients {
		contains(t, c.LastError, denial.Reason)
	}
	denied := map[string]bool{}
	for _, e := range page.Events {
		// On a busy machine the no can come after the client has been taken for live.
		late := e.Outcome == observe.Closed && e.Lifetime.Duration() >= protocol.JoinGrace
		if late || (e.Outcome == observe.Rejected && strings.Contains(e.Reason, denial.Reason)) {
			denied[e.Client] = true
		}
	}
	equal(t, fmt.Sprintf("denied for %q", denial.Reason), len(denied), clients)
}
