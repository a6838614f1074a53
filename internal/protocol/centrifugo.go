package protocol

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

var centrifugo = &Protocol{
	Name: "centrifugo", Title: "Centrifugo", Profile: "centrifuge", Path: "/connection/websocket", TokenKey: "token",
	Shed: &Shed{Code: centrifugoTooManyRequests},
	New: func(options *Options, previous Session) Session {
		s := &centrifugoSession{subscriptions: subscriptions{options: options}}
		if last, ok := previous.(*centrifugoSession); ok && options.Resumes {
			s.positions = last.positions
		}
		return s
	},
	closed: centrifugoClosed,
	signs:  signs{path: regexp.MustCompile(`/connection/websocket$`), client: regexp.MustCompile(`^\{("id":\d+,)?"connect":\{`)},
}

const (
	centrifugoTooManyRequests = 3013
	// An unsubscribe with this code or a higher one asks the client to subscribe again.
	centrifugoResubscribe = 2500
	// centrifugoGrace is what its own clients allow a ping to be late.
	centrifugoGrace = 10 * time.Second
)

func centrifugoClosed(code int, r *Refusal) {
	r.Final = (code >= 3500 && code < 4000) || (code >= 4500 && code < 5000)
	switch {
	case code == centrifugoTooManyRequests || code == 3504:
		r.Outcome = observe.Shed
	case r.Final:
		r.Outcome = observe.Rejected
	case code >= 3000:
		r.Outcome = observe.Closed
	}
}

type centrifugoSession struct {
	subscriptions
	// positions has one for each channel of a test client.
	positions []centrifugoPosition
	// requests are the ids of a real client's subscriptions that have no reply yet.
	requests  []int64
	connected bool
}

// centrifugoPosition has no epoch unless the channel can be recovered.
type centrifugoPosition struct {
	epoch  string
	offset uint64
	// lost is set while the channel waits to be subscribed again on the same socket.
	lost bool
}

func (s *centrifugoSession) Open(to Client) {
	if s.positions == nil {
		s.positions = make([]centrifugoPosition, len(s.options.Subscribe))
	}
	to.Send([]byte(`{"id":1,"connect":` + object(s.options.Payload, map[string]any{"name": "stormwatch"}) + `}`))
}

func (s *centrifugoSession) Receive(frame []byte, to Client) error {
	for line := range bytes.Lines(frame) {
		reply := parse(line)
		switch push := reply.Get("push"); {
		case string(bytes.TrimSpace(line)) == "{}":
			to.Send([]byte("{}"))
		case push.Exists():
			s.pushed(push, to)
		default:
			s.replied(reply, to)
		}
	}
	return nil
}

func (s *centrifugoSession) replied(reply gjson.Result, to Client) {
	id := reply.Get("id").Int()
	request := slices.Index(s.requests, id)
	if request >= 0 {
		s.requests = slices.Delete(s.requests, request, request+1)
	}
	switch failure, connect, subscribe := reply.Get("error"), reply.Get("connect"), reply.Get("subscribe"); {
	case connect.Exists():
		s.onConnect(connect, to)
	case subscribe.Exists():
		s.subscribed(int(id-2), subscribe, to)
	case failure.Exists() && !s.connected:
		r := centrifugoRefusal("connection refused", failure)
		r.Within = policy.AtConnect
		to.Refused(r)
	case failure.Exists() && (request >= 0 || !s.following()):
		r := centrifugoRefusal("subscription refused", failure)
		if r.Outcome == observe.Expired {
			clear(s.positions)
		}
		s.deny(to, r)
		s.lose(int(id - 2))
	}
}

func centrifugoRefusal(what string, failure gjson.Result) Refusal {
	code := failure.Get("code").Int()
	r := refusal(what, fmt.Sprintf("%s (code %d)", failure.Get("message").Str, code))
	switch {
	case code == 112:
		r.Outcome = observe.Expired
	case failure.Get("temporary").Bool():
		r.Outcome = observe.Shed
	default:
		r.Final = code >= 100 // lower codes are for a client's own troubles
	}
	return r
}

func (s *centrifugoSession) onConnect(result gjson.Result, to Client) {
	s.connected = true
	if ping := time.Duration(result.Get("ping").Int()) * time.Second; ping > 0 {
		to.Heartbeats(0, ping+centrifugoGrace)
		s.agreement.declare(Heartbeat{Every: ping, DeadAfter: ping + centrifugoGrace})
	} else {
		to.Heartbeats(0, 0)
	}
	s.subscribe(to, s.request)
	switch {
	case s.pending > 0:
	case len(result.Get("subs").Map()) > 0: // the server has subscribed it
		s.grant(to)
	case s.following():
		to.Joined() // it may only make calls
	default:
		to.Refused(Refusal{Outcome: observe.Rejected, Final: true, Reason: "connected, but to no channel: give --subscribe with one"})
	}
}

// request subscribes to the nth channel, from 1.
func (s *centrifugoSession) request(n int, channel string) string {
	var resume string
	at := &s.positions[n-1]
	if at.lost = false; at.epoch != "" {
		resume = fmt.Sprintf(`,"recover":true,"epoch":%s,"offset":%d`, quote(at.epoch), at.offset)
	}
	return fmt.Sprintf(`{"id":%d,"subscribe":{"channel":%s%s}}`, n+1, quote(channel), resume)
}

// lose leaves a channel of a test client pending, until it is subscribed again.
func (s *centrifugoSession) lose(channel int) {
	if channel >= 0 && channel < len(s.positions) && !s.positions[channel].lost {
		s.pending, s.positions[channel].lost = s.pending+1, true
	}
}

func (s *centrifugoSession) Resubscribe(to Client) {
	for i, at := range s.positions {
		if at.lost {
			to.Send([]byte(s.request(i+1, s.options.Subscribe[i])))
		}
	}
}

func (s *centrifugoSession) subscribed(channel int, result gjson.Result, to Client) {
	for _, missed := range result.Get("publications").Array() {
		s.published(channel, missed, to)
	}
	if result.Get("recoverable").Bool() && channel >= 0 && channel < len(s.positions) {
		at := &s.positions[channel]
		// After a recovery the result has the offset that was asked for, and the publications go on from it.
		if at.epoch = strings.Clone(result.Get("epoch").Str); !result.Get("recovered").Bool() {
			at.offset = result.Get("offset").Uint()
		}
		to.Cursor(strconv.FormatUint(at.offset, 10))
	}
	s.grant(to)
}

func (s *centrifugoSession) pushed(push gjson.Result, to Client) {
	channel := -1
	if !s.following() {
		channel = slices.Index(s.options.Subscribe, push.Get("channel").Str)
	}
	switch publication := push.Get("pub"); {
	case publication.Exists():
		s.published(channel, publication, to)
	case push.Get("unsubscribe").Exists():
		how := policy.AtCompletion
		if push.Get("unsubscribe.code").Int() >= centrifugoResubscribe && channel >= 0 {
			how = policy.AtSubscription
		}
		s.revoke(to, "unsubscribed by the server: "+push.Get("unsubscribe.reason").Str, how)
		s.lose(channel)
	}
}

func (s *centrifugoSession) published(channel int, publication gjson.Result, to Client) {
	event, offset := Event{Data: payloadOf(publication.Get("data"))}, publication.Get("offset").Uint()
	if offset > 0 && channel >= 0 && channel < len(s.positions) {
		at := &s.positions[channel]
		at.offset = offset
		if at.epoch != "" {
			to.Cursor(strconv.FormatUint(offset, 10))
		}
		if len(s.positions) == 1 { // offsets of several channels are no one version
			event.ID = strconv.FormatUint(offset, 10)
		}
	}
	to.Event(event)
}

// maxRequests bounds what a session remembers of a client whose server never answers.
const maxRequests = 256

func (s *centrifugoSession) Follow(frame []byte, to Client) error {
	for line := range bytes.Lines(frame) {
		command := parse(line)
		if subscribe := command.Get("subscribe"); subscribe.Exists() && len(s.requests) < maxRequests {
			s.pending, s.requests = s.pending+1, append(s.requests, command.Get("id").Int())
			s.agreement.subscribe(subscribe.Get("channel").Str, subscribe.Get("channel").Str)
			if subscribe.Get("recover").Bool() {
				to.Presented(strconv.FormatUint(subscribe.Get("offset").Uint(), 10))
			}
		}
		s.agreement.unsubscribe(command.Get("unsubscribe.channel").Str)
	}
	return nil
}
