package protocol

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"stormwatch/model/observe"

	"stormwatch/internal/protocol/spool"
)

// transcript is a Client that writes down what it is told.
type transcript []string

func (t *transcript) note(format string, args ...any) { *t = append(*t, fmt.Sprintf(format, args...)) }
func (t *transcript) Live()                           { t.note("live") }
func (t *transcript) Joined()                         { t.note("joined") }
func (t *transcript) Event(e Event)                   { t.note("event %s", e.Data) }
func (t *transcript) Cursor(cursor string)            { t.note("cursor %s", cursor) }
func (t *transcript) Presented(cursor string)         { t.note("presented %s", cursor) }
func (t *transcript) Send(message []byte)             { t.note("send %s", message) }
func (t *transcript) Refused(r Refusal)               { t.note("%s %s", r.Outcome, r.Reason) }
func (t *transcript) Heartbeats(every, timeout time.Duration) {
	if every+timeout > 0 {
		t.note("heartbeats %s %s", every, timeout)
	}
}

// customInTheManual is the example that users copy.
func customInTheManual(tb testing.TB) *Protocol {
	tb.Helper()
	manual, err := os.ReadFile("../../docs/wire-protocols.md")
	if err != nil {
		tb.Fatal(err)
	}
	p, err := ParseCustom("custom.yaml", regexp.MustCompile("(?s)# protocol: custom.yaml\n(.*?)```").FindSubmatch(manual)[1])
	if err != nil {
		tb.Fatal(err)
	}
	return p
}

// A conversation has what the server (<) or a real client (>) says, each followed by what the session must
// make of it. "again" is a reconnect. With no topic, the session only follows.
var conversations = []struct {
	name, protocol, topic string
	lines                 []string
}{
	{"recovery", "socket.io", "/app", []string{
		`<0{"sid":"a","pingInterval":25000,"pingTimeout":20000}`, "heartbeats 0s 45s", "send 40/app,",
		`<40/app,{"sid":"b","pid":"p"}`, "live", "<2", "send 3", `<42/app,7["flags",{"v":2},"o2"]`, `event {"v":2}`, "cursor o2",
		"again", `<0{"sid":"c"}`, `send 40/app,{"offset":"o2","pid":"p"}`, "<41/app,", "closed disconnected by the server",
	}},
	{"a room", "socket.io", "flags", []string{
		`<40{"sid":"b"}`, `send 421["subscribe","flags"]`, "joined", `<431[{"error":"too many clients"}]`, "shed subscription refused: too many clients",
	}},
	{"one namespace of two", "socket.io", "", []string{
		`>40{"pid":"p","offset":"o"}`, "presented o", ">40/admin,", `<44/admin,{"message":"no"}`, `<40{"sid":"b"}`, "live",
	}},
	{"a resolver that throws", "graphql-ws", "subscription { a }", []string{
		`send {"type":"connection_init","payload":{}}`, `<{"type":"connection_ack"}`, "heartbeats 25s 0s",
		`send {"id":"1","type":"subscribe","payload":{"query":"subscription { a }"}}`, "joined", `<{"type":"ping"}`, `send {"type":"pong"}`,
		`<{"id":"1","type":"next","payload":{"errors":[{"message":"no"}]}}`, "rejected subscription refused: no",
	}},
	{"the broker's keep-alive", "mqtt5", "a", []string{
		"send \x10\x13\x00\x04MQTT\x05\x00\x00\x3c\x05\x11\x00\x00\x01\x2c\x00\x01c",
		"<\x20\x09\x00\x00\x06\x22\x00\x0a\x13\x00\x0a", "heartbeats 5s 15s", "send \x82\x07\x00\x01\x00\x00\x01a\x01",
		"<\x90\x04\x00\x01\x00\x01\xd0\x00\x32\x08\x00\x01a\x00\x09\x00{}", "live", "send \x40\x02\x00\x09", "event {}",
		"<\xe0\x01\x8b", "closed disconnected: server shutting down (code 139)",
	}},
	{"busy", "mqtt", "", []string{">\x10\x0c\x00\x04MQTT\x05\x02\x00\x3c\x00\x00", "<\x20\x03\x00\x89\x00", "shed connection refused: server busy (code 137)"}},
	{"a publisher", "mqtt", "", []string{"<\x20\x02\x00\x00", ">\x30\x04\x00\x01ax", "joined"}},
	{"headers", "nats", "a", []string{
		"<INFO {\"headers\":true}\r\n", "heartbeats 25s 0s", "send CONNECT {\"headers\":true,\"name\":\"c\",\"protocol\":1,\"verbose\":false}\r\n",
		"send SUB a 1\r\n", "send PING\r\n", "<PONG\r\nPING\r\nHMSG a 1 12 18\r\nNATS/1.0\r\n\r\nPING\r\n\r\nINFO {}\r\n", "live", "send PONG\r\n", "event PING\r\n",
		"<-ERR 'Stale Connection'\r\n", "closed -ERR: Stale Connection",
	}},
	{"a slow handshake", "nats", "", []string{"<-ERR 'Authentication Timeout'\r\n", "closed -ERR: Authentication Timeout"}},
	{"a slow handshake", "signalr", "", []string{"<{\"error\":\"Handshake was canceled.\"}\x1e", "closed handshake refused: Handshake was canceled."}},
	{"a denied subject", "nats", "", []string{
		">SUB a 1\r\n", "joined", "<-ERR 'Permissions Violation for Subscription to a'\r\nPONG\r\n", "rejected -ERR: Permissions Violation for Subscription to a",
	}},
	{"recovery", "centrifugo", "a", []string{
		`send {"id":1,"connect":{"name":"stormwatch"}}`, `<{"id":1,"connect":{"ping":25}}`, "heartbeats 0s 35s", `send {"id":2,"subscribe":{"channel":"a"}}`,
		`<{"id":2,"subscribe":{"recoverable":true,"epoch":"e","offset":4}}` + "\n{}", "cursor 4", "live", "send {}",
		"again", `send {"id":1,"connect":{"name":"stormwatch"}}`, `<{"id":1,"connect":{}}`,
		`send {"id":2,"subscribe":{"channel":"a","recover":true,"epoch":"e","offset":4}}`,
		`<{"id":2,"error":{"code":111,"message":"slow down","temporary":true}}`, "shed subscription refused: slow down (code 111)",
	}},
	{"a failed call is no refusal", "centrifugo", "", []string{
		`<{"id":1,"connect":{}}`, "joined", `>{"id":3,"subscribe":{"channel":"a"}}`, `<{"id":2,"error":{"code":103}}`, `<{"id":3,"subscribe":{}}`, "live",
	}},
	{"a crash", "phoenix", "a", []string{
		"heartbeats 25s 50s", `send ["1","1","a","phx_join",{}]`, `<[null,"9","phoenix","phx_reply",{"status":"ok"}]`,
		`<["1","1","a","phx_reply",{"status":"ok","response":{}}]`, "live", `<["1","1","a","phx_error",{}]`, "closed the channel crashed",
	}},
	{"a hub that refuses", "signalr", "", []string{
		"<{}\x1e{\"type\":6}\x1e{\"type\":7,\"error\":\"no\"}\x1e", "heartbeats 15s 30s", "joined", "rejected closed by the hub: no",
	}},
	{"unauthorized", "actioncable", "", []string{
		`<{"type":"ping","message":1}`, `<{"type":"disconnect","reason":"unauthorized","reconnect":false}`, "rejected disconnected: unauthorized",
	}},
	{"the manual's", "custom", `a"b`, []string{
		`send {"op": "hello", "user": "c"}`, `<{"op":"welcome"}`, `send {"op": "sub", "channel": "a\"b"}`, `<{"op":"subscribed"}`, "live",
		`<{"op":"ping"}`, `send {"op": "pong"}`, `<{"op":"update","seq":7,"data":{"v":2}}`, `event {"v":2}`, "cursor 7",
		"again", `send {"op": "hello", "user": "c"}`, `<{"op":"welcome"}`, `send {"op": "sub", "channel": "a\"b", "after": 7}`,
		`<{"op":"error","code":"busy"}`, "shed refused: busy", `<{"op":"error","code":"banned"}`, "rejected refused: banned",
	}},
}

func TestConversations(t *testing.T) {
	for _, c := range conversations {
		p, err := Lookup(c.protocol)
		if err != nil {
			p = customInTheManual(t)
		}
		got := converse(t, p, c.topic, c.lines, 1<<20)
		if !slices.Equal(got, c.lines) {
			t.Errorf("%s, %s:\n got %q\nwant %q", c.protocol, c.name, got, c.lines)
		}
		if p.ByteStream && !slices.Equal(converse(t, p, c.topic, c.lines, 1), got) {
			t.Errorf("%s, %s: reads otherwise a byte at a time", c.protocol, c.name)
		}
	}
}

func TestCloseCodes(t *testing.T) {
	for _, c := range []struct {
		protocol *Protocol
		code     int
		words    string
		want     Refusal
	}{
		{graphQLWS, 4408, "Connection initialisation timeout", Refusal{Outcome: observe.Closed}},
		{graphQLWS, 4408, "", Refusal{Outcome: observe.Closed}},
		{graphQLWS, 4403, "Forbidden", Refusal{Outcome: observe.Rejected, BadToken: true}},
		{graphQLWS, 4429, "Too many initialisation requests", Refusal{Outcome: observe.Rejected, Final: true}},
		{graphQLWS, 4000, "upstream timed out", Refusal{Outcome: observe.Closed}},
		{centrifugo, 3502, "stale", Refusal{Outcome: observe.Rejected, Final: true}},
	} {
		got := c.protocol.Closed(c.code, c.words)
		if got.Reason, c.want.CloseCode = "", c.code; got != c.want {
			t.Errorf("%s, %d %s: got %+v, want %+v", c.protocol.Name, c.code, c.words, got, c.want)
		}
	}
}

func converse(t *testing.T, p *Protocol, topic string, lines []string, piece int) (got transcript) {
	t.Helper()
	session := p.New(nil, nil)
	open := func(previous Session) {
		session = p.New(&Options{ClientID: "c", Subscribe: []string{topic}, Resumes: true}, previous)
		session.Open(&got)
	}
	if topic != "" {
		open(nil)
	}
	for _, line := range lines {
		read := map[byte]func([]byte, Client) error{'<': session.Receive, '>': session.Follow}[line[0]]
		if line == "again" {
			got.note("again")
			open(session)
		}
		if read == nil {
			continue
		}
		got = append(got, line)
		for part := range slices.Chunk([]byte(line[1:]), piece) {
			if err := read(part, &got); err != nil {
				t.Fatal(err)
			}
			clear(part) // a session must keep none of it
		}
	}
	return got
}

// FuzzSessions takes messages apart by 0xff, from the server and the client in turn.
func FuzzSessions(f *testing.F) {
	for _, c := range conversations {
		var said []string
		for _, line := range c.lines {
			if line[0] == '<' || line[0] == '>' {
				said = append(said, line[1:], line[1:])
			}
		}
		f.Add([]byte(strings.Join(said, "\xff")))
	}
	protocols := append(slices.Clone(known), customInTheManual(f))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, p := range protocols {
			var spoken, followed transcript
			speaker, follower := p.New(&Options{Subscribe: []string{"a"}}, nil), p.New(nil, nil)
			speaker.Open(&spoken)
			for i, message := range strings.Split(string(input), "\xff") {
				read := []func([]byte, Client) error{follower.Receive, follower.Follow}[i%2]
				if speaker.Receive([]byte(message), &spoken) != nil || read([]byte(message), &followed) != nil {
					break
				}
			}
			if len(input) == 0 && slices.Contains(append(spoken, followed...), "live") {
				t.Errorf("%s is live with nothing said", p.Name)
			}
		}
	})
}

func TestSizesPastALimitAreRefusedAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		p     *Protocol
		input string
		want  error
	}{
		"an MQTT packet": {mqtt311, "\x30\xff\xff\xff\x7f", spool.ErrTooLarge},
		"an MQTT length": {mqtt311, "\x30\x80\x80\x80\x80\x80", errNotMQTT},
		"an MQTT topic":  {mqtt311, "\x30\x02\x00\x09", errNotMQTT},
		"a NATS payload": {nats, "MSG a 1 99999999999\r\n", spool.ErrTooLarge},
		"a NATS size":    {nats, "MSG a 1 -1\r\n", errNotNATS},
		"a NATS line":    {nats, strings.Repeat("x", maxNATSLine+1), errNATSLineSize},
	} {
		if err := c.p.New(nil, nil).Receive([]byte(c.input), new(transcript)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestNamesAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{"  Socket.IO  ": "socket.io", "socketio": "socket.io", "Action_Cable": "actioncable", "MQTT-5": "mqtt5", "graphql-transport-ws": "graphql-ws"} {
		if p, err := Lookup(typed); err != nil || p.Name != want {
			t.Errorf("%q: got %v, %v", typed, p, err)
		}
	}
}

func TestAURLIsCompleted(t *testing.T) {
	for given, want := range map[string]string{
		"ws://a":                "ws://a/socket.io/?EIO=4&transport=websocket",
		"ws://a/socket.io?u=1":  "ws://a/socket.io/?u=1&EIO=4&transport=websocket",
		"ws://a/live/?EIO=4&b=": "ws://a/live/?EIO=4&b=&transport=websocket",
	} {
		u, _ := url.Parse(given)
		if got := SocketIO.Complete(u).String(); got != want {
			t.Errorf("%s became %s", given, got)
		}
	}
}

func TestBadCustomFilesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "say which message means",
		"live: subscribed":                   "line 1: expected keys with values",
		"live: {a: b}\nsend: {op: hello}":    "line 2: expected one value, found keys: put text",
		"live: {a: b}\nhartbeat: {op: ping}": "heartbeat",
		"live: {a: b}\nready: {a: c}":        "add the message, as subscribe",
		"live: {a: b}\nping_every: 5s":       "needs ping",
	} {
		if _, err := ParseCustom("custom.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAServersWordsAreRedacted(t *testing.T) {
	got := Redact("hunter2 and eyJhbGciOiJIUzI1NiJ9.e30.sig are unauthenticated_requests_only\x1b", "", "hunter2")
	if want := `*** and *** are unauthenticated_requests_only\x1b`; got != want {
		t.Errorf("got %q", got)
	}
}
