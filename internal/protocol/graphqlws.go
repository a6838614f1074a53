package protocol

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol/ws"
	"stormwatch/model/observe"
)

var graphQLWS = &Protocol{
	Name: "graphql-ws", Title: "graphql-ws", Profile: "graphql-ws", Subprotocol: "graphql-transport-ws", TokenKey: "token",
	Topic: "a query such as 'subscription { flags { version } }'",
	Shed:  &Shed{Code: ws.TryAgainLater},
	New:   func(options *Options, _ Session) Session { return &graphQLSession{subscriptions{options: options}} },
	closed: func(code int, r *Refusal) {
		r.Final = slices.Contains([]int{4400, 4401, 4406, 4409, 4429, 4500}, code)
		if r.BadToken = code == 4403; r.Final {
			r.Outcome = observe.Rejected
		} else if code == 4408 { // no connection_init in time
			r.Outcome = observe.Closed
		}
	},
	signs: signs{path: regexp.MustCompile(`/graphql/?$`), closeCodes: []int{4406, 4408}},
}

// graphQLSession gets no confirmation of a subscription: only its first result, or an error.
type graphQLSession struct{ subscriptions }

func (s *graphQLSession) Open(to Client) {
	to.Send([]byte(`{"type":"connection_init","payload":` + object(s.options.Payload, nil) + `}`))
}

func (s *graphQLSession) Ping(to Client) { to.Send([]byte(`{"type":"ping"}`)) }

func (s *graphQLSession) Receive(message []byte, to Client) error {
	m := parse(message)
	switch m.Get("type").Str {
	case "connection_ack":
		to.Heartbeats(pingInterval, 0)
		if s.subscribe(to, graphQLSubscribe); s.pending > 0 {
			to.Joined()
		}
	case "ping":
		to.Send([]byte(`{"type":"pong"}`))
	case "next":
		s.result(message, to)
	case "error":
		s.deny(to, refusal("subscription refused", m.Get("payload.0.message").Str))
	case "complete":
		s.agreement.unsubscribe(m.Get("id").Str)
		if !s.following() { // a real client's queries complete too
			s.revoke(to, "the server completed the subscription", policy.AtCompletion)
		}
	}
	return nil
}

func (s *graphQLSession) result(message []byte, to Client) {
	payload := parse(message).Get("payload")
	data := payload.Get("data")
	if !data.IsObject() {
		// A resolver that throws on subscribing is reported so, and not as an error.
		if s.granted == 0 {
			s.deny(to, refusal("subscription refused", payload.Get("errors.0.message").Str))
		}
		return
	}
	to.Event(Event{Data: raw(data)})
	// With several subscriptions, one result says nothing of the others.
	if s.granted = 1; s.pending <= 1 || s.following() {
		to.Live()
	}
}

// graphQLSubscribe takes a query, or a whole payload with variables.
func graphQLSubscribe(n int, query string) string {
	if !isObject(query) || !strings.Contains(query, `"`) {
		query = `{"query":` + quote(query) + `}`
	}
	return fmt.Sprintf(`{"id":"%d","type":"subscribe","payload":%s}`, n, query)
}

func (s *graphQLSession) Follow(message []byte, to Client) error {
	switch m := parse(message); m.Get("type").Str {
	case "subscribe":
		s.pending++
		to.Joined()
		s.agreement.subscribe(m.Get("id").Str, cmp.Or(m.Get("payload.query").Str, m.Get("payload.operationName").Str))
	case "complete":
		s.agreement.unsubscribe(m.Get("id").Str)
		s.pending = max(s.pending-1, 0)
	}
	return nil
}
