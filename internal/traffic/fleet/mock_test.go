package fleet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"
)

// moment is a step of a connection at which a mock can misbehave.
type moment string

const (
	atFirstRequest moment = "at the first request"
	atRequest      moment = "at a request"
	atConnect      moment = "at connect"
	atSubscribe    moment = "at subscribe"
	whileLive      moment = "while live"
)

// mishap is what a mock does wrong, once. With nothing set but the moment, it breaks the connection.
type mishap struct {
	at moment
	// status answers a request, with a page if it is 200. say is a message, in which ID stands for that of the request.
	status int
	say    string
	// code closes a WebSocket, and any code ends an event stream cleanly.
	code int
}

func (m mishap) String() string {
	what := strings.TrimSpace(fmt.Sprintf("%.0d %s %.0d", m.status, strings.Trim(fmt.Sprintf("%q", m.say), `"`), m.code))
	return cmp.Or(what, "no answer") + " " + string(m.at)
}

// dialect is the server's half of a protocol. It shares no code with the fleet's.
type dialect struct {
	greeting string
	// hear says which step a message is, if any, and gives its id and the answer that grants it.
	hear func(message string) (step moment, id, grant string)
}

// mock serves one client. It grants a subscription, does its mishap then or at the next connection, and behaves ever after.
type mock struct {
	*httptest.Server
	dialect *dialect
	mishap  mishap

	mu sync.Mutex
	// sockets counts the connections. The rest is set at the mishap, and at the first subscription after it.
	sockets, struckOn, returnedOn int
	struck, returned              time.Time
}

func startMock(t *testing.T, d *dialect, m mishap) *mock {
	t.Helper()
	s := &mock{dialect: d, mishap: m}
	s.Server = httptest.NewServer(s)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

// strikes reports whether the mishap is due at this step of the nth connection.
func (s *mock) strikes(step moment, n int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := step == atFirstRequest || step == whileLive
	if step == atRequest && s.dialect == nil && s.mishap.at == step && time.Since(s.struck) < 2*time.Second {
		return true // LaunchDarkly's library can make two attempts after one loss
	}
	due := s.struck.IsZero() && step == s.mishap.at && (first || n > 1)
	if due {
		s.struck, s.struckOn = time.Now(), n
	}
	return due
}

// subscribed reports whether the client is back, and so is to be left alone.
func (s *mock) subscribed(n int) (back bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if back = !s.struck.IsZero(); back && s.returned.IsZero() {
		s.returned, s.returnedOn = time.Now(), n
	}
	return back
}

// outcome says what the client has done since the mishap, and how long ago that was or how long it took.
func (s *mock) outcome() (string, time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.struck.IsZero():
		return "", 0
	case s.returned.IsZero():
		return stops, time.Since(s.struck)
	case s.returnedOn == s.struckOn:
		return "subscribes again", s.returned.Sub(s.struck)
	}
	return "reconnects", s.returned.Sub(s.struck)
}

const stops, mockPath = "stops", "/mock"

// settling lets a client take in that it is subscribed.
const settling = 300 * time.Millisecond

func (s *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !strings.HasPrefix(r.URL.Path, mockPath) {
		panic(http.ErrAbortHandler) // another test's client, still trying a port that was once its server's
	}
	negotiates := strings.HasSuffix(r.URL.Path, "/negotiate")
	s.mu.Lock()
	if !r.URL.Query().Has("id") { // which is the socket that a negotiation led to
		s.sockets++
	}
	n := s.sockets
	s.mu.Unlock()
	switch {
	case s.strikes(atFirstRequest, n), s.strikes(atRequest, n):
		if s.mishap.status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Connection", "close") // or a runtime would repeat the next request if it broke
		w.WriteHeader(s.mishap.status)
	case negotiates:
		_, _ = io.WriteString(w, `{"negotiateVersion":1,"connectionId":"c","connectionToken":"t","availableTransports":[{"transport":"WebSockets","transferFormats":["Text"]}]}`)
	case s.dialect == nil:
		s.serveEvents(w, r, n)
	default:
		s.serveSocket(w, r, n)
	}
}

func (s *mock) serveEvents(w http.ResponseWriter, r *http.Request, n int) {
	ends("data: hello\n\n")(w, r)
	http.NewResponseController(w).Flush()
	if s.subscribed(n) {
		<-r.Context().Done()
		return
	}
	if time.Sleep(settling); !s.strikes(whileLive, n) || s.mishap.code == 0 {
		panic(http.ErrAbortHandler)
	}
}

// mockSocket is the nth connection of a mock.
type mockSocket struct {
	*mock
	conn *websocket.Conn
	n    int
}

func (s *mock) serveSocket(w http.ResponseWriter, r *http.Request, n int) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"graphql-transport-ws", "mqtt"}})
	if err != nil {
		return
	}
	socket := mockSocket{s, conn, n}
	defer socket.cut()
	if socket.say(s.dialect.greeting); s.dialect.hear == nil {
		socket.live("")
	}
	var unread string
	for {
		_, message, err := conn.Read(r.Context())
		if err != nil {
			return
		}
		// MQTT.js sends a packet in many frames. These are all short, so their second byte is their length.
		unread += string(message)
		if s.dialect.hear != nil && (conn.Subprotocol() != "mqtt" || (len(unread) >= 2 && len(unread) >= 2+int(unread[1]))) {
			socket.answer(unread)
			unread = ""
		}
	}
}

// answer takes a message. Centrifuge sends several commands in one, each on a line.
func (s mockSocket) answer(message string) {
	for command := range strings.SplitAfterSeq(message, "}\n") {
		step, id, grant := s.dialect.hear(command)
		if step != "" && s.strikes(step, s.n) {
			s.misbehave(id)
			return
		}
		if s.say(grant); step == atSubscribe {
			s.live(id)
		}
	}
}

func (s mockSocket) live(id string) {
	if s.subscribed(s.n) {
		return
	}
	if time.Sleep(settling); s.strikes(whileLive, s.n) {
		s.misbehave(id)
	} else {
		s.cut()
	}
}

func (s mockSocket) misbehave(id string) {
	switch s.say(strings.ReplaceAll(s.mishap.say, "ID", id)); {
	case s.mishap.code != 0:
		s.conn.Close(websocket.StatusCode(s.mishap.code), "bye")
	case s.mishap.say == "":
		s.cut()
	}
}

func (s mockSocket) say(message string) {
	kind := websocket.MessageText
	if s.conn.Subprotocol() == "mqtt" {
		kind = websocket.MessageBinary
	}
	if message != "" {
		_ = s.conn.Write(context.Background(), kind, []byte(message))
	}
}

func (s mockSocket) cut() { _ = s.conn.CloseNow() }

var (
	plainSocket = &dialect{greeting: "hello"}

	graphQL = &dialect{hear: func(message string) (moment, string, string) {
		switch id := gjson.Get(message, "id").Raw; gjson.Get(message, "type").Str {
		case "connection_init":
			return atConnect, "", `{"type":"connection_ack"}`
		case "subscribe":
			return atSubscribe, id, `{"type":"next","id":` + id + `,"payload":{"data":{"v":1}}}`
		}
		return "", "", ""
	}}

	phoenixChannels = &dialect{hear: func(message string) (step moment, id, grant string) {
		if id = gjson.Get(message, "1").Raw; gjson.Get(message, "3").Str == "phx_join" {
			step = atSubscribe
		}
		return step, id, fmt.Sprintf(`[%s,%s,%s,"phx_reply",{"status":"ok","response":{}}]`, gjson.Get(message, "0").Raw, id, gjson.Get(message, "2").Raw)
	}}

	socketIO = &dialect{
		greeting: `0{"sid":"s","upgrades":[],"pingInterval":100000,"pingTimeout":100000,"maxPayload":1000}`,
		hear: func(message string) (moment, string, string) {
			if id, _, isEvent := strings.Cut(strings.TrimPrefix(message, "42"), "["); isEvent {
				return atSubscribe, id, "43" + id + `[{"ok":true}]`
			} else if strings.HasPrefix(message, "40") {
				return atConnect, "", `40{"sid":"s"}`
			}
			return "", "", ""
		},
	}

	centrifugo = &dialect{hear: func(message string) (moment, string, string) {
		switch id := gjson.Get(message, "id").Raw; {
		case gjson.Get(message, "connect").Exists():
			return atConnect, id, `{"id":` + id + `,"connect":{"client":"c"}}`
		case gjson.Get(message, "subscribe").Exists():
			return atSubscribe, id, `{"id":` + id + `,"subscribe":{}}`
		}
		return "", "", ""
	}}

	signalR = &dialect{hear: func(message string) (moment, string, string) {
		switch id := gjson.Get(message, "invocationId").Raw; {
		case gjson.Get(message, "protocol").Exists():
			return atConnect, "", "{}\x1e"
		case id != "":
			return atSubscribe, id, `{"type":3,"invocationId":` + id + "}\x1e"
		}
		return "", "", ""
	}}
)

func mqttBroker(connAck, subAck string) *dialect {
	return &dialect{hear: func(packet string) (moment, string, string) {
		switch packet[0] >> 4 {
		case 1:
			return atConnect, "", connAck
		case 8:
			return atSubscribe, packet[2:4], strings.ReplaceAll(subAck, "ID", packet[2:4])
		}
		return "", "", ""
	}}
}
