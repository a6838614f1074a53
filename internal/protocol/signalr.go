package protocol

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol/ws"
)

var signalR = &Protocol{
	Name: "signalr", Title: "SignalR", Profile: "signalr",
	Negotiate: &Negotiation{Path: "/negotiate", Query: "negotiateVersion=1", Read: readSignalRNegotiation},
	Shed: &Shed{Code: ws.TryAgainLater, Answer: func([]byte) []byte {
		return []byte(`{"error":"the server is busy"}` + recordEnd)
	}},
	New: func(options *Options, _ Session) Session {
		return &signalRSession{subscriptions: subscriptions{options: options}}
	},
	check: func(options *Options) error {
		for _, topic := range options.Subscribe {
			if _, arguments := signalRCall(topic); !gjson.Valid(arguments) {
				return errors.New(`--subscribe has arguments that are not JSON: write a call like 'JoinGroup("flags")'`)
			}
		}
		if options.Payload != "" {
			return errors.New("SignalR has no connect payload: send credentials with --header")
		}
		return nil
	},
	signs: signs{client: regexp.MustCompile(`^\{"protocol": ?"json", ?"version": ?\d\}\x1e`)},
}

const recordEnd = "\x1e"

// Negotiation is a POST to the stream's path with Path added.
type Negotiation struct {
	Path, Query string
	// Read returns what the answer adds to the query of the WebSocket.
	Read func(answer []byte) (query string, err error)
}

func readSignalRNegotiation(body []byte) (string, error) {
	answer := parse(body)
	id := cmp.Or(answer.Get("connectionToken").Str, answer.Get("connectionId").Str)
	switch {
	case answer.Get("error").Exists():
		return "", errors.New(strings.Clone(answer.Get("error").Str))
	case answer.Get("url").Exists():
		return "", errors.New("the hub redirects its clients, as Azure SignalR does, and the fleet does not follow")
	case id == "":
		return "", errors.New("the answer has no connection token: is this a SignalR hub?")
	}
	return "id=" + url.QueryEscape(id), nil
}

var signalRMethod = regexp.MustCompile(`(?s)^(\w+)\((.*)\)$`)

// signalRCall reads Method(arguments). Any other text is the argument of Subscribe.
func signalRCall(topic string) (method, arguments string) {
	if call := signalRMethod.FindStringSubmatch(topic); call != nil {
		return call[1], "[" + call[2] + "]"
	}
	return "Subscribe", "[" + quote(topic) + "]"
}

type signalRSession struct {
	subscriptions
	greeted bool
}

func (s *signalRSession) Open(to Client) {
	to.Send([]byte(`{"protocol":"json","version":1}` + recordEnd))
}
func (s *signalRSession) Ping(to Client) { to.Send([]byte(`{"type":6}` + recordEnd)) }

func (s *signalRSession) Follow(frame []byte, _ Client) error {
	const invocation, streamInvocation, cancellation = 1, 4, 5
	for record := range bytes.SplitSeq(frame, []byte(recordEnd)) {
		switch message := parse(record); message.Get("type").Int() {
		case invocation:
			s.agreement.call(message.Get("target").Str, message.Get("arguments.0"))
		case streamInvocation:
			s.agreement.subscribe(message.Get("invocationId").Str, message.Get("target").Str)
		case cancellation:
			s.agreement.unsubscribe(message.Get("invocationId").Str)
		}
	}
	return nil
}

func (s *signalRSession) Receive(frame []byte, to Client) error {
	for record := range bytes.SplitSeq(frame, []byte(recordEnd)) {
		switch message := parse(record); {
		case !message.IsObject():
		case !s.greeted:
			s.greet(message.Get("error"), to)
		default:
			s.take(message, to)
		}
	}
	return nil
}

func (s *signalRSession) greet(failure gjson.Result, to Client) {
	if s.greeted = true; failure.Str != "" {
		r := refusal("handshake refused", failure.Str)
		r.Within = policy.AtConnect
		to.Refused(r)
		return
	}
	to.Heartbeats(15*time.Second, 30*time.Second)
	s.subscribe(to, func(n int, topic string) string {
		method, arguments := signalRCall(topic)
		return fmt.Sprintf(`{"type":1,"invocationId":"%d","target":%s,"arguments":%s}`, n, quote(method), arguments) + recordEnd
	})
	if s.pending == 0 {
		to.Joined() // a hub refuses in OnConnected, which runs after the handshake
	}
}

func (s *signalRSession) take(message gjson.Result, to Client) {
	const invocation, streamItem, completion, closing = 1, 2, 3, 7
	switch kind := message.Get("type").Int(); {
	case kind == invocation:
		to.Event(Event{Type: message.Get("target").Str, Data: payloadOf(message.Get("arguments.0"))})
	case kind == streamItem:
		to.Event(Event{Data: payloadOf(message.Get("item"))})
	case kind == completion && s.following():
		s.agreement.unsubscribe(message.Get("invocationId").Str)
	case kind == completion:
		if failure := message.Get("error").Str; failure != "" {
			s.deny(to, refusal("subscription refused", failure))
		} else {
			s.grant(to)
		}
	case kind == closing:
		r, final := ended("closed by the hub"), !message.Get("allowReconnect").Bool()
		if failure := message.Get("error").Str; failure != "" && final {
			r = refusal("closed by the hub", failure)
		}
		r.Final = final
		to.Refused(r)
	}
}
