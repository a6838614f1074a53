package tap

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/ws"
	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
	"stormwatch/internal/traffic/fault"
	"stormwatch/internal/traffic/follow"
	"stormwatch/model/observe"
)

func following(name string) func(*Config) {
	return func(c *Config) {
		c.Protocol, _ = protocol.Lookup(name)
		c.VersionPath = "v"
	}
}

// pass sends a message through the tap, and checks that it arrives as it was.
func pass(t *testing.T, from, to *websocket.Conn, message string) {
	t.Helper()
	say(t, from, message)
	want(t, "the message", streamtest.Message(t, to), message)
}

func TestASocketIsAStreamOnlyWhileItsClientIsSubscribed(t *testing.T) {
	t.Parallel()
	tap, client, server := dialThroughTap(t, following("phoenix"))
	testkit.Eventually(t, "a pending attempt", func() bool { return *tap.Clients("", "").Pending == 1 })
	for i, status := range []string{"error", "ok"} {
		pass(t, client, server.Conn, fmt.Sprintf(`["%d","%[1]d","a","phx_join",{}]`, i))
		pass(t, server.Conn, client, fmt.Sprintf(`["%d","%[1]d","a","phx_reply",{"status":%q,"response":{"reason":"bad key 0123456789abcdef012345"}}]`, i, status))
	}
	pass(t, server.Conn, client, `[null,null,"a","update",{"v":7}]`)
	tap.awaitVersion("7")
	pass(t, server.Conn, client, `["1","1","a","phx_error",{}]`)
	want(t, "reason", tap.wantEvents("attempt rejected", "attempt accepted", "end closed")[0].Reason, "join refused: bad key ***")
	page := tap.Clients("", "")
	want(t, "streams and pending attempts, with the socket still open", page.Streams+*page.Pending, 0)
}

func TestAClientThatStopsWaitingToBeSubscribedHasNotLeft(t *testing.T) {
	tap, client, _ := dialThroughTap(t, following("mqtt"))
	_ = client.CloseNow()
	want(t, "abandoned", tap.wantEvents("attempt failed")[0].Abandoned, true)
}

func TestAFirstMessageGivesTheProtocolAway(t *testing.T) {
	tap, client, server := dialThroughTap(t)
	pass(t, server.Conn, client, "INFO {}\r\n")
	pass(t, server.Conn, client, "-ERR 'Authorization Violation'\r\n")
	tap.wantEvents("attempt accepted", "end closed")
	want(t, "protocol", tap.Recognised().Name, "nats")
	want(t, "error", tap.Clients("", "").Clients[0].LastError, "-ERR: Authorization Violation")
}

func TestVersionsInAPayload(t *testing.T) {
	tap, client, server := dialThroughTap(t, following("none"))
	pass(t, server.Conn, client, `{"v":3}`)
	tap.awaitVersion("3")

	upstream, feeds := serveFeeds(t)
	tap = start(t, upstream, following("none"))
	stream := streamtest.Open(t, tap.url, "Last-Event-ID: 40")
	const events = "id: 41\ndata: {\"v\":4}\n\nid: 42\nevent: ping\ndata: {\"v\":5}\n\n"
	(<-feeds).send(events)
	stream.Expect(events)
	tap.awaitVersion("4")
	want(t, "kind", tap.Clients("", "").Clients[0].VersionIs, observe.VersionShared)
}

// Each shed is read back by the protocol's own session, which the real servers' refusals are tested against.
func TestAShedIsSpokenInTheClientsProtocol(t *testing.T) {
	for _, name := range protocol.Names() {
		p, _ := protocol.Lookup(name)
		if p.Shed == nil {
			continue
		}
		tap := start(t, serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }),
			following(name), func(c *Config) { c.ShedWith = policy.ShedRetry })
		if p.Shed.Strands {
			tap.act(`{"kind": "cap", "max_streams": 1}`)
			held, _ := tap.streams.Admit(new(http.Request), fault.Arrival{})
			defer held.Release()
		}
		client, heard := streamtest.Dial(t, tap.url), follow.New(follow.Config{Protocol: p})
		if p.Shed.Answer != nil && !p.Shed.ServerFirst {
			say(t, client, strings.Repeat("x", 12))
		}
		for {
			_, message, err := client.Read(streamtest.Context(t))
			if err != nil {
				heard.Frames(follow.Server, ws.AppendFrame(nil, ws.Close, ws.ClosePayload(int(websocket.CloseStatus(err)), ""), false))
				break
			}
			heard.Bytes(follow.Server, message)
		}
		if r := heard.Take().Refusal; r.Final || (r.Outcome != observe.Shed && name != "actioncable") {
			t.Errorf("%s: the client hears %+v", name, r)
		}
		tap.wantEvents("attempt shed")
	}
}
