package tap

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
	"stormwatch/model/observe"
)

const finalBit, maskBit, opText = 0x80, 0x80, 0x1

// peer is the upstream's end of a WebSocket.
type peer struct {
	*websocket.Conn
	socket *net.TCPConn
}

func dialThroughTap(t *testing.T, adjust ...func(*Config)) (running, *websocket.Conn, peer) {
	t.Helper()
	peers, sockets := make(chan peer, 1), make(chan net.Conn, 1)
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			t.Error(err)
			return
		}
		conn.SetReadLimit(-1)
		peers <- peer{conn, (<-sockets).(*net.TCPConn)}
	}))
	upstream.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		sockets <- conn
		return ctx
	}
	upstream.Start()
	t.Cleanup(upstream.Close)
	tap := start(t, strings.Replace(upstream.URL, "http", "ws", 1), adjust...)
	client := streamtest.Dial(t, tap.url)
	server := <-peers
	t.Cleanup(func() { _ = server.CloseNow() })
	return tap, client, server
}

func say(t *testing.T, conn *websocket.Conn, text string) {
	t.Helper()
	if err := conn.Write(t.Context(), websocket.MessageText, []byte(text)); err != nil {
		t.Error(err)
	}
}

func socketEnding(t *testing.T, conn *websocket.Conn) string {
	t.Helper()
	_, _, err := conn.Read(streamtest.Context(t))
	return streamtest.Ending(err)
}

func TestMessagesPassBothWaysBetweenPings(t *testing.T) {
	tap, client, server := dialThroughTap(t, withRemedies)
	large := `{"event":"delta","id":"12","data":"` + strings.Repeat("x", 1<<20) + `"}`
	for _, message := range []string{"", large, `{"id":"13"}`} {
		for _, pair := range [][2]*websocket.Conn{{client, server.Conn}, {server.Conn, client}} {
			go say(t, pair[0], message)
			want(t, "the message is the same", streamtest.Message(t, pair[1]) == message, true)
		}
	}
	tap.awaitVersion("12")
}

func TestAnIdleWebSocketIsPinged(t *testing.T) {
	_, client, server := dialThroughTap(t, withRemedies)
	client.CloseRead(t.Context())
	answer := make([]byte, 1)
	_, _ = server.socket.Read(answer)
	want(t, "the client's frame", answer[0], finalBit|0xa)
}

func TestHowAWebSocketEnds(t *testing.T) {
	for name, c := range map[string]struct {
		end             func(running, peer)
		ending, outcome string
	}{
		"drop":       {func(tap running, _ peer) { tap.act(`{"kind": "drop", "fraction": 1}`) }, "reset", "end reset"},
		"clean drop": {func(tap running, _ peer) { tap.act(`{"kind": "drop", "fraction": 1, "mode": "close"}`) }, "close 1001", "end closed"},
		"crash":      {func(_ running, p peer) { reset(p.socket) }, "reset", "end reset"},
		"kill":       {func(_ running, p peer) { p.socket.Close() }, "truncated", "end reset"},
		"goodbye":    {func(_ running, p peer) { go p.Close(4000, "") }, "close 4000", "end closed"},
	} {
		tap, client, server := dialThroughTap(t)
		c.end(tap, server)
		want(t, name, socketEnding(t, client), c.ending)
		tap.wantEvents("attempt accepted", c.outcome)
	}
}

func TestAClientThatSaysGoodbyeHasLeft(t *testing.T) {
	tap, client, server := dialThroughTap(t)
	go client.Close(websocket.StatusNormalClosure, "")
	want(t, "the upstream's ending", socketEnding(t, server.Conn), "close 1000")
	tap.wantEvents("attempt accepted", "end left")
}

func TestABlackholeHoldsTheClientsMessagesAndSeesItGo(t *testing.T) {
	tap, client, server := dialThroughTap(t)
	tap.act(`{"kind": "blackhole", "for": "1h"}`)
	say(t, client, "one")
	say(t, client, "two")
	var healed atomic.Bool
	time.AfterFunc(100*time.Millisecond, func() {
		healed.Store(true)
		_, _ = tap.Act(observe.Action{Kind: observe.ActionHeal}) // a heal cannot fail
	})
	first := streamtest.Message(t, server.Conn)
	want(t, "held until the heal", healed.Load(), true)
	want(t, "messages", first+streamtest.Message(t, server.Conn), "onetwo")

	tap.act(`{"kind": "blackhole", "for": "1h"}`)
	say(t, client, "anyone?")
	_ = client.CloseNow()
	tap.wantEvents("attempt accepted", "end silent")
}

func TestTheScannerFindsEveryFrameHoweverSplit(t *testing.T) {
	testkit.Property(t, func(t *rapid.T) {
		var wire []byte
		boundaries, heads := []int{0}, []string{}
		for i, size := range rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 125, 126, 65535, 65536}), 1, 5).Draw(t, "sizes") {
			mask := rapid.SampledFrom([]byte{0, maskBit}).Draw(t, "mask")
			switch wire = append(wire, finalBit|opText); {
			case size < 126:
				wire = append(wire, mask|byte(size))
			case size < 65536:
				wire = binary.BigEndian.AppendUint16(append(wire, mask|126), uint16(size))
			default:
				wire = binary.BigEndian.AppendUint64(append(wire, mask|127), uint64(size))
			}
			if mask != 0 {
				wire = append(wire, 0, 0, 0, 0)
			}
			payload := strings.Repeat(fmt.Sprint(i), size)
			wire = append(wire, payload...)
			boundaries, heads = append(boundaries, len(wire)), append(heads, payload[:min(size, 64)])
		}
		var scanner frameScanner
		var got []string
		for at := 0; at < len(wire); {
			n := rapid.IntRange(1, len(wire)-at).Draw(t, "piece")
			scanner.scan(wire[at:at+n], func(head []byte) { got = append(got, string(head)) })
			if at += n; scanner.AtBoundary() != slices.Contains(boundaries, at) {
				t.Fatalf("at byte %d: boundary %t", at, scanner.AtBoundary())
			}
		}
		if !slices.Equal(got, heads) {
			t.Fatalf("got %q, want %q", got, heads)
		}
	})
}

func FuzzScanner(f *testing.F) {
	f.Add([]byte("\x81\x02hi\x88\xff\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		var whole, split frameScanner
		whole.scan(wire, func([]byte) {})
		for i := range wire {
			split.scan(wire[i:i+1], func([]byte) {})
		}
		want(t, "the state", split, whole)
	})
}
