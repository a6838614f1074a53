package fleet

import (
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"stormwatch/model/observe"
)

func TestOnlyTheRefusedTopicIsJoinedAgainOnTheSameSocket(t *testing.T) {
	t.Parallel()
	joins := make(chan string, 100)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		conn := must(websocket.Accept(w, r, nil))
		defer func() { _ = conn.CloseNow() }()
		for crashes := 2; ; {
			_, message, err := conn.Read(r.Context())
			if err != nil {
				return
			}
			_, _, reply := phoenixChannels.hear(string(message))
			topic := gjson.GetBytes(message, "2").Str
			if joins <- topic; topic == "a" && crashes > 0 {
				crashes, reply = crashes-1, strings.Replace(reply, `"ok"`, `"error"`, 1)
			}
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(reply))
		}
	})
	f := run(t, speaking(t, "phoenix", server.URL, 1, "phoenix resubscribe_steps=50ms", "a", "b"))
	f.expect(observe.Rejected, observe.Rejected, observe.Accepted)
	equal(t, "joins", <-joins+<-joins+<-joins+<-joins, "abaa")
	equal(t, "sockets", len(server.seen()), 1)
}

func TestASocketThatEndsWhileItsClientWaitsToJoinAgainIsReplaced(t *testing.T) {
	t.Parallel()
	server := startMock(t, phoenixChannels, mishap{at: whileLive, say: `[ID,ID,"flags","phx_error",{}]`, code: 1001})
	f := run(t, speaking(t, "phoenix", server.URL+mockPath, 1, "phoenix resubscribe_steps=1h", "flags"))
	f.expect(observe.Accepted, observe.Closed, observe.Accepted)
}
