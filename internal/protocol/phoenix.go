package protocol

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol/ws"
)

var phoenix = &Protocol{
	Name: "phoenix", Title: "Phoenix Channels", Profile: "phoenix", Path: "/socket/websocket", Query: "vsn=2.0.0",
	Topic: "a topic such as room:lobby", TokenInQuery: true,
	Shed: &Shed{Code: ws.TryAgainLater},
	New: func(options *Options, _ Session) Session {
		return &phoenixSession{subscriptions: subscriptions{options: options}}
	},
	signs: signs{url: regexp.MustCompile(`/websocket\?(.*&)?vsn=2\.0\.0`), path: regexp.MustCompile(`/socket/websocket$`)},
}

// phoenixSession reads messages of the form [join_ref, ref, topic, event, payload].
type phoenixSession struct {
	subscriptions
	// joins are the refs of those that have no reply yet.
	joins []string
	// lost are a test client's topics whose joins were refused, or whose channels crashed.
	lost []string
	ref  int
}

func (s *phoenixSession) nextRef() string {
	s.ref++
	return strconv.Itoa(s.ref)
}

func (s *phoenixSession) Open(to Client) {
	to.Heartbeats(pingInterval, 2*pingInterval)
	s.subscribe(to, func(_ int, topic string) string { return s.join(topic) })
}

func (s *phoenixSession) join(topic string) string {
	ref := s.nextRef()
	s.joins = append(s.joins, ref)
	return fmt.Sprintf(`["%s","%[1]s",%s,"phx_join",%s]`, ref, quote(topic), object(s.options.Payload, nil))
}

// lose leaves a topic of a test client pending, until it is joined again.
func (s *phoenixSession) lose(topic string) {
	if !s.following() && slices.Contains(s.options.Subscribe, topic) && !slices.Contains(s.lost, topic) {
		s.pending, s.lost = s.pending+1, append(s.lost, strings.Clone(topic))
	}
}

func (s *phoenixSession) Resubscribe(to Client) {
	for _, topic := range s.lost {
		to.Send([]byte(s.join(topic)))
	}
	s.lost = nil
}

func (s *phoenixSession) Ping(to Client) {
	to.Send([]byte(`[null,"` + s.nextRef() + `","phoenix","heartbeat",{}]`))
}

func (s *phoenixSession) Receive(message []byte, to Client) error {
	parts := parse(message).Array()
	if len(parts) != 5 {
		return nil
	}
	switch event, payload := parts[3].Str, parts[4]; event {
	case "phx_reply":
		s.replied(parts[1].String(), parts[2].Str, payload, to)
	case "phx_error":
		s.revoke(to, "the channel crashed", policy.AtSubscription)
		s.lose(parts[2].Str)
	case "phx_close":
		if !s.following() { // a real client is also told of the channels that it leaves
			s.revoke(to, "the channel was closed", policy.AtCompletion)
		}
	default:
		to.Event(Event{Type: event, Data: raw(payload)})
	}
	return nil
}

func (s *phoenixSession) replied(ref, topic string, reply gjson.Result, to Client) {
	join := slices.Index(s.joins, ref)
	if join < 0 {
		return
	}
	s.joins = slices.Delete(s.joins, join, join+1)
	response := reply.Get("response")
	if reply.Get("status").Str != "ok" {
		s.deny(to, refusal("join refused", cmp.Or(response.Get("reason").Str, response.Str)))
		s.lose(topic)
		return
	}
	if len(response.Map()) > 0 { // channels often answer a join with their state
		to.Event(Event{Data: raw(response)})
	}
	s.grant(to)
}

func (s *phoenixSession) Follow(message []byte, _ Client) error {
	switch parts := parse(message).Array(); {
	case len(parts) != 5:
	case parts[3].Str == "phx_join" && len(s.joins) < maxRequests:
		s.pending, s.joins = s.pending+1, append(s.joins, strings.Clone(parts[1].String()))
		s.agreement.subscribe(parts[2].Str, parts[2].Str)
	case parts[3].Str == "phx_leave":
		s.agreement.unsubscribe(parts[2].Str)
	}
	return nil
}
