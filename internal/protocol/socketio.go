package protocol

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"stormwatch/internal/policy"
)

// SocketIO is version 4. It has no in-band shed: its clients take any refusal for final, and retry a 503.
var SocketIO = &Protocol{
	Name: "socket.io", Title: "Socket.IO", Profile: "socket.io", Path: "/socket.io/", Query: "EIO=4&transport=websocket", TokenKey: "token",
	New: func(options *Options, previous Session) Session {
		s := &socketIOSession{subscriptions: subscriptions{options: options}}
		if last, ok := previous.(*socketIOSession); ok && options.Resumes {
			s.pid, s.offset = last.pid, last.offset
		}
		return s
	},
	check: checkSocketIO,
	signs: signs{url: regexp.MustCompile(`[?&]EIO=4\b`), path: regexp.MustCompile(`/socket\.io/?$`), server: regexp.MustCompile(`^0\{"sid":`)},
}

func isNamespace(topic string) bool { return strings.HasPrefix(topic, "/") }

func checkSocketIO(options *Options) error {
	for i, topic := range options.Subscribe {
		switch {
		case isNamespace(topic) && slices.IndexFunc(options.Subscribe, isNamespace) != i:
			return errors.New("a test client joins one Socket.IO namespace: run a fleet for each")
		case strings.HasPrefix(topic, "[") && !gjson.Valid(topic):
			return errors.New(`--subscribe is not a JSON array: write an event like '["join","flags"]'`)
		}
	}
	return nil
}

type socketIOSession struct {
	subscriptions
	// pid and offset are what connection state recovery resumes from. A pid is a credential.
	pid, offset string
}

// socketIOPacket is what follows Engine.IO's 4: a type, attachments, a namespace, an ack id and JSON.
var socketIOPacket = regexp.MustCompile(`^4([0-6])(?:\d+-)?(?:/[^,]*,?)?\d*`)

func splitSocketIO(message []byte) (kind byte, body gjson.Result) {
	at := socketIOPacket.FindSubmatchIndex(message[:min(len(message), 512)])
	if at == nil {
		return 0, body
	}
	return message[at[2]], parse(message[at[1]:])
}

func (s *socketIOSession) Receive(message []byte, to Client) error {
	switch kind, body := splitSocketIO(message); {
	case bytes.HasPrefix(message, []byte("0{")):
		s.opened(parse(message[1:]), to)
	case string(message) == "2":
		to.Send([]byte("3"))
	case string(message) == "1":
		to.Refused(ended("the server closed the session"))
	case kind == '0':
		s.connected(body, to)
	case kind == '1':
		if s.granted--; s.granted <= 0 || !s.following() {
			kick := ended("disconnected by the server")
			kick.Final = true
			to.Refused(kick)
		}
	case kind == '2', kind == '5':
		s.event(body.Array(), to)
	case kind == '3' && s.pending > 0 && !s.following():
		s.acknowledged(body.Get("0"), to)
	case kind == '4':
		r := refusal("connect_error", cmp.Or(body.Get("message").Str, body.Str))
		r.Final, r.Within = true, policy.AtConnect
		s.deny(to, r)
	}
	return nil
}

func (s *socketIOSession) namespace() string {
	if i := slices.IndexFunc(s.options.Subscribe, isNamespace); i >= 0 && s.options.Subscribe[i] != "/" {
		return s.options.Subscribe[i] + ","
	}
	return ""
}

func (s *socketIOSession) opened(handshake gjson.Result, to Client) {
	every := time.Duration(handshake.Get("pingInterval").Int()) * time.Millisecond
	deadAfter := every + time.Duration(handshake.Get("pingTimeout").Int())*time.Millisecond
	if s.following() {
		s.agreement.declare(Heartbeat{Every: every, DeadAfter: deadAfter})
		return
	}
	to.Heartbeats(0, deadAfter)
	auth := object(s.options.Payload, map[string]any{"pid": s.pid, "offset": s.offset})
	to.Send([]byte("40" + s.namespace() + strings.TrimPrefix(auth, "{}")))
}

// connected joins rooms in the usual way, by an event. The protocol itself has no subscription.
func (s *socketIOSession) connected(ack gjson.Result, to Client) {
	s.agreement.restore(s.pid != "" && s.pid == ack.Get("pid").Str)
	if pid := ack.Get("pid").Str; pid != s.pid {
		s.pid, s.offset = strings.Clone(pid), ""
	}
	if s.following() {
		s.grant(to)
		return
	}
	for _, topic := range s.options.Subscribe {
		if isNamespace(topic) {
			continue
		}
		if !strings.HasPrefix(topic, "[") {
			topic = `["subscribe",` + quote(topic) + `]`
		}
		s.pending++
		to.Send(fmt.Appendf(nil, "42%s%d%s", s.namespace(), s.pending, topic))
	}
	if s.pending == 0 {
		to.Live()
	} else {
		to.Joined() // a handler need not acknowledge
	}
}

// acknowledged knows the common ways for a handler to say no.
func (s *socketIOSession) acknowledged(answer gjson.Result, to Client) {
	failure, status := answer.Get("error"), strings.ToLower(answer.Get("status").Str)
	failed := failure.Exists() && failure.Type != gjson.Null && failure.Type != gjson.False
	if failed || answer.Type == gjson.False || answer.Get("ok").Type == gjson.False || status == "error" || status == "nok" {
		s.deny(to, refusal("subscription refused", cmp.Or(failure.Str, failure.Get("message").Str, answer.Get("message").Str)))
		return
	}
	s.grant(to)
}

func (s *socketIOSession) event(arguments []gjson.Result, to Client) {
	if len(arguments) < 2 {
		return
	}
	to.Event(Event{Type: arguments[0].Str, Data: payloadOf(arguments[1])})
	if last := arguments[len(arguments)-1]; s.pid != "" && last.Type == gjson.String {
		s.offset = strings.Clone(last.Str)
		to.Cursor(s.offset)
	}
}

func (s *socketIOSession) Follow(message []byte, to Client) error {
	switch kind, body := splitSocketIO(message); kind {
	case '0':
		s.pending++
		if s.pid = strings.Clone(body.Get("pid").Str); s.pid != "" {
			to.Presented(strings.Clone(body.Get("offset").Str))
		}
		if namespace := socketIONamespace(message); namespace != "" {
			s.agreement.subscribe(namespace, namespace)
		}
	case '1':
		if s.granted--; s.granted <= 0 {
			s.agreement.leave()
		}
		s.agreement.unsubscribe(socketIONamespace(message))
	case '2':
		s.agreement.call(body.Get("0").Str, body.Get("1"))
	}
	return nil
}

// socketIONamespace returns the one that a packet connects to or leaves, or "" for the main one.
func socketIONamespace(message []byte) string {
	if namespace, _, _ := bytes.Cut(message[2:], []byte(",")); len(namespace) > 1 && namespace[0] == '/' {
		return string(namespace)
	}
	return ""
}
