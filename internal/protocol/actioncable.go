package protocol

import (
	"regexp"
	"time"

	"github.com/tidwall/gjson"

	"stormwatch/internal/protocol/ws"
)

var actionCable = &Protocol{
	Name: "actioncable", Title: "Action Cable", Subprotocol: "actioncable-v1-json", Path: "/cable", SendsOrigin: true,
	Topic: `a channel such as FlagsChannel, or '{"channel":"RoomChannel","id":1}'`,
	Shed: &Shed{Code: ws.TryAgainLater, ServerFirst: true, Answer: func([]byte) []byte {
		return []byte(`{"type":"disconnect","reason":"server_restart","reconnect":true}`)
	}},
	New:   func(options *Options, _ Session) Session { return &actionCableSession{subscriptions{options: options}} },
	signs: signs{path: regexp.MustCompile(`/cable/?$`), server: regexp.MustCompile(`^\{"type":"welcome"\}$`)},
}

// actionCableStale is how long its own client waits, at most, before it acts on two missed pings.
const actionCableStale = 12 * time.Second

type actionCableSession struct{ subscriptions }

func (s *actionCableSession) Receive(data []byte, to Client) error {
	message := parse(data)
	switch message.Get("type").Str {
	case "welcome":
		to.Heartbeats(0, actionCableStale)
		s.subscribe(to, func(_ int, identifier string) string {
			if !isObject(identifier) {
				identifier = object(s.options.Payload, map[string]any{"channel": identifier})
			}
			return `{"command":"subscribe","identifier":` + quote(identifier) + `}`
		})
	case "confirm_subscription":
		s.grant(to)
	case "reject_subscription":
		s.pending = 0 // a real client repeats its request until there is an answer
		s.deny(to, refusal("subscription rejected", ""))
	case "disconnect":
		r := refusal("disconnected", message.Get("reason").Str)
		if r.Final = message.Get("reconnect").Type == gjson.False; !r.Final {
			r = ended(r.Reason)
		}
		to.Refused(r)
	case "":
		if payload := message.Get("message"); payload.Exists() {
			to.Event(Event{Data: payloadOf(payload)})
		}
	}
	return nil
}

func (s *actionCableSession) Follow(data []byte, _ Client) error {
	message := parse(data)
	switch identifier := message.Get("identifier").Str; message.Get("command").Str {
	case "subscribe":
		s.agreement.subscribe(identifier, gjson.Get(identifier, "channel").Str)
	case "unsubscribe":
		s.agreement.unsubscribe(identifier)
	}
	return nil
}
