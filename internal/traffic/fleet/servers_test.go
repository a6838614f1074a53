package fleet

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/brokers"
	"stormwatch/model/observe"
)

func speaking(tb testing.TB, protocol, stream string, clients int, profile string, subscribe ...string) Config {
	tb.Helper()
	config := configFor(tb, stream, clients, profile)
	config.Protocol, config.Subscribe = must(LoadProtocol(protocol)), subscribe
	return config
}

func TestEachProtocolOnItsRealServer(t *testing.T) {
	testkit.Slow(t)
	const clients = 300
	// The servers mostly wait, so several run at once. The fleets share this process, and each must answer hundreds
	// of heartbeats a second.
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
	before := f.accepted()
	time.Sleep(7 * time.Second) // each server is set to cut a client that misses its heartbeats by then
	converge(2)
	equal(t, "streams accepted while the heartbeats ran", f.accepted()-before, 0)

	if b.Replays {
		f.act(observe.Action{Kind: observe.ActionDrop})
		converge(3) // published while everyone is away
		subscribed()
	}

	before = f.accepted()
	b.Restart()
	testkit.Eventually(t, "everyone to be back", func() bool { return f.accepted() >= before+int64(clients) })
	subscribed()
	converge(4)
}

func beDenied(t *testing.T, b *brokers.Broker, denial brokers.Denial, clients int) {
	t.Helper()
	config := speaking(t, b.Protocol, b.URL, clients, "fixed connect_timeout=60s", denial.Subscribe)
	config.ConnectPayload, config.IDPrefix, config.Ramp = denial.Payload, "denied-", new(2*time.Second)
	config.joinGrace = testkit.Patience // each of these servers does say no, however busy the machine is
	f := run(t, config)
	defer f.stop()
	contains(t, f.awaitTransport(observe.Gone).LastError, denial.Reason)
	rejected := 0
	for _, e := range f.page().Events {
		if e.Outcome == observe.Rejected && strings.Contains(e.Reason, denial.Reason) {
			rejected++
		}
	}
	equal(t, fmt.Sprintf("rejected for %q", denial.Reason), rejected, clients)
}
