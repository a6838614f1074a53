package protocol

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"time"

	"github.com/tidwall/gjson"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/internal/protocol/ws"
	"stormwatch/model/observe"
)

var mqtt311, mqtt5 = mqttOfLevel("mqtt", "MQTT", 4), mqttOfLevel("mqtt5", "MQTT 5", 5)

func mqttOfLevel(name, title string, level byte) *Protocol {
	return &Protocol{
		Name: name, Title: title, Profile: "mqtt.js", Subprotocol: "mqtt", Binary: true, ByteStream: true, Topic: "a topic", TokenKey: "password",
		Shed: &Shed{Answer: mqttBusy, Code: ws.TryAgainLater, Strands: true},
		New: func(options *Options, _ Session) Session {
			return &mqttSession{subscriptions: subscriptions{options: options}, level: level}
		},
		check: checkMQTT, signs: signs{path: regexp.MustCompile(`/mqtt/?$`)},
	}
}

func mqttBusy(connect []byte) []byte {
	if bytes.Contains(connect[:min(len(connect), 12)], []byte("MQTT\x05")) {
		return mqttPacket(mqttConnAck<<4, []byte{0, 0x89, 0})
	}
	return mqttPacket(mqttConnAck<<4, []byte{0, 3})
}

func checkMQTT(options *Options) error {
	keys := []string{"username", "password", "client_id", "keepalive"}
	for key, value := range gjson.Parse(options.Payload).Map() {
		switch key {
		case "keepalive":
			if value.Type != gjson.Number || value.Num < 0 || value.Num > math.MaxUint16 {
				return errors.New("--connect-payload: keepalive is a number of seconds, from 0 to 65535")
			}
		case "username", "password", "client_id":
		default:
			return fmt.Errorf("--connect-payload: %w", input.Unknown("key", key, keys))
		}
	}
	for _, text := range append([]string{options.Payload, options.User, options.Password}, options.Subscribe...) {
		if len(text) > math.MaxUint16/2 {
			return errors.New("an MQTT topic or credential is longer than the limit of 32 KiB")
		}
	}
	return nil
}

type mqttSession struct {
	subscriptions
	down, up  mqttReader
	keepAlive uint16
	level     byte
	connected bool
}

// mqttSessionExpiry is the property that lets a version 5 broker forget a client after five minutes.
var mqttSessionExpiry = []byte{5, 0x11, 0, 0, 300 >> 8, 300 & 0xff}

func (s *mqttSession) Open(to Client) {
	given := gjson.Parse(s.options.Payload)
	if s.keepAlive = 60; given.Get("keepalive").Exists() {
		s.keepAlive = uint16(given.Get("keepalive").Uint())
	}
	id := cmp.Or(given.Get("client_id").String(), s.options.ClientID)
	user, password := cmp.Or(given.Get("username").String(), s.options.User), cmp.Or(given.Get("password").String(), s.options.Password)
	var flags byte
	if !s.options.Resumes {
		flags |= 0x02 // a clean session
	}
	credentials := appendMQTTText(nil, id)
	if user != "" || password != "" {
		flags, credentials = flags|0x80, appendMQTTText(credentials, cmp.Or(user, id))
	}
	if password != "" {
		flags, credentials = flags|0x40, appendMQTTText(credentials, password)
	}
	body := binary.BigEndian.AppendUint16(append(appendMQTTText(nil, "MQTT"), s.level, flags), s.keepAlive)
	if s.level == 5 && s.options.Resumes {
		body = append(body, mqttSessionExpiry...)
	} else if s.level == 5 {
		body = append(body, 0)
	}
	to.Send(mqttPacket(mqttConnect<<4, append(body, credentials...)))
}

func (s *mqttSession) Ping(to Client) { to.Send(mqttPacket(mqttPingReq<<4, nil)) }

func (s *mqttSession) Receive(data []byte, to Client) error {
	return s.down.read(data, func(first byte, body *mqttFields) {
		switch first >> 4 {
		case mqttConnAck:
			s.acknowledged(body, to)
		case mqttSubAck:
			body.uint16()
			s.properties(body)
			if code := body.byte(); code < 0x80 && !body.short {
				s.grant(to)
			} else {
				s.deny(to, mqttRefusal("subscription refused", code))
			}
		case mqttPublish:
			s.published(first>>1&3, body, to)
		case mqttDisconnect:
			var code byte // a normal disconnection may leave it out
			if len(body.rest) > 0 {
				code = body.byte()
			}
			to.Refused(mqttRefusal("disconnected", code))
		}
	})
}

func (s *mqttSession) properties(body *mqttFields) (properties mqttFields) {
	if s.level == 5 {
		return body.properties()
	}
	return properties
}

func (s *mqttSession) acknowledged(body *mqttFields, to Client) {
	sessionPresent := body.byte()&1 == 1
	if code := body.byte(); code != 0 {
		r := mqttRefusal("connection refused", code)
		r.Final, r.Within = r.Outcome == observe.Rejected, policy.AtConnect
		to.Refused(r)
		return
	}
	properties := s.properties(body)
	if seconds, found := properties.serverKeepAlive(); found {
		s.keepAlive = seconds
	}
	keepAlive := time.Duration(s.keepAlive) * time.Second
	to.Heartbeats(keepAlive/2, keepAlive*3/2)
	// A client sends a ping after one interval, and may wait another for the answer.
	s.agreement.declare(Heartbeat{Every: keepAlive, DeadAfter: 2 * keepAlive, FromClient: true})
	s.agreement.restore(sessionPresent)
	if s.connected = true; sessionPresent && s.following() {
		to.Joined() // the broker has kept its subscriptions
	}
	s.subscribe(to, func(n int, topic string) string {
		request := binary.BigEndian.AppendUint16(nil, uint16(n))
		if s.level == 5 {
			request = append(request, 0)
		}
		const atLeastOnce = 1 // brokers keep nothing less for a client that is away
		return string(mqttPacket(mqttSubscribe<<4|2, append(appendMQTTText(request, topic), atLeastOnce)))
	})
}

func (s *mqttSession) published(qos byte, body *mqttFields, to Client) {
	body.skipText()
	if qos > 0 {
		to.Send(mqttPacket(mqttPubAck<<4, body.bytes(2)))
	}
	s.properties(body)
	to.Event(Event{Data: body.rest})
}

func (s *mqttSession) Follow(data []byte, to Client) error {
	return s.up.read(data, func(first byte, body *mqttFields) {
		switch first >> 4 {
		case mqttConnect:
			body.skipText()
			s.level = body.byte()
			rest := *body // a CONNECT that is cut short is for the broker to refuse
			rest.byte()
			s.keepAlive = rest.uint16()
		case mqttSubscribe:
			s.pending++
			s.eachFilter(*body, 1, func(topic string) { s.agreement.subscribe(topic, topic) })
		case mqttDisconnect:
			s.agreement.leave()
		case mqttUnsubscribe:
			s.eachFilter(*body, 0, s.agreement.unsubscribe)
		case mqttPublish:
			if s.connected && s.pending == 0 {
				to.Joined() // a device that only publishes
			}
		}
	})
}

// eachFilter reads the topics of a SUBSCRIBE or an UNSUBSCRIBE, each of which has so many bytes of options after it.
func (s *mqttSession) eachFilter(body mqttFields, options int, take func(topic string)) {
	body.uint16()
	for s.properties(&body); len(body.rest) > 0; body.bytes(options) {
		take(body.text())
	}
}

// mqttCodes has the return codes of 3.1.1 and the reason codes of 5, which do not overlap.
var mqttCodes = map[byte]Refusal{
	0:    {Outcome: observe.Closed, Reason: "normal disconnection"},
	1:    {Outcome: observe.Rejected, Reason: "unacceptable protocol version"},
	2:    {Outcome: observe.Rejected, Reason: "client id rejected"},
	3:    {Outcome: observe.Shed, Reason: "server unavailable"},
	4:    {Outcome: observe.Rejected, Reason: "bad user name or password", BadToken: true},
	5:    {Outcome: observe.Rejected, Reason: "not authorized", BadToken: true},
	0x84: {Outcome: observe.Rejected, Reason: "unsupported protocol version"},
	0x86: {Outcome: observe.Rejected, Reason: "bad user name or password", BadToken: true},
	0x87: {Outcome: observe.Rejected, Reason: "not authorized", BadToken: true},
	0x88: {Outcome: observe.Shed, Reason: "server unavailable"},
	0x89: {Outcome: observe.Shed, Reason: "server busy"},
	0x8b: {Outcome: observe.Closed, Reason: "server shutting down"},
	0x8d: {Outcome: observe.Closed, Reason: "keep alive timeout"},
	0x8e: {Outcome: observe.Closed, Reason: "session taken over"},
	0x8f: {Outcome: observe.Rejected, Reason: "topic filter invalid"},
	0x97: {Outcome: observe.Shed, Reason: "quota exceeded"},
	0x98: {Outcome: observe.Closed, Reason: "administrative action"},
	0x9c: {Outcome: observe.Shed, Reason: "use another server"},
	0x9f: {Outcome: observe.Shed, Reason: "connection rate exceeded"},
	0xa0: {Outcome: observe.Closed, Reason: "maximum connect time", BadToken: true},
}

func mqttRefusal(what string, code byte) Refusal {
	r, named := mqttCodes[code]
	if !named {
		r = Refusal{Outcome: observe.Rejected, Reason: "failure"}
	}
	r.Reason = fmt.Sprintf("%s: %s (code %d)", what, r.Reason, code)
	return r
}
