package e2e

import (
	"io"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/model/view"
)

func TestAnMQTTURLAloneGivesTheProfileOfMQTTJS(t *testing.T) {
	t.Parallel()
	broker := testkit.Listen(t)
	t.Cleanup(func() { broker.Close() })
	go func() {
		for conn, err := broker.Accept(); err == nil; conn, err = broker.Accept() {
			_, _ = conn.Write([]byte{0x20, 2, 0, 3}) // CONNACK: server unavailable
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
	watch := start(t, "watch", "--stream", "mqtt://"+broker.Addr().String(), "--subscribe", "flags", "--clients", "1", "--json")
	got := awaitSnapshot(t, watch, "the client to stop, as the library does", func(s *view.Snapshot) bool { return s.Clients.Gone == 1 })
	if c := got.Clients.Worst[0]; c.Attempts != 1 || !strings.Contains(c.LastError, "server unavailable") {
		t.Errorf("%+v", c)
	}
}
