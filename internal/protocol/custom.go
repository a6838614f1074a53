package protocol

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"stormwatch/internal/input"
	"stormwatch/model/observe"
)

// custom is a team's own protocol of JSON messages, as its YAML file describes it.
type custom struct {
	Subprotocol string `yaml:"subprotocol"`

	Send      []string `yaml:"send"`
	Ready     patterns `yaml:"ready"`
	Subscribe string   `yaml:"subscribe"`
	Resume    string   `yaml:"resume"`
	Live      patterns `yaml:"live"`

	Refused      patterns `yaml:"refused"`
	Shed         patterns `yaml:"shed"`
	TokenExpired patterns `yaml:"token_expired"`
	Reason       string   `yaml:"reason"`

	Heartbeat      patterns      `yaml:"heartbeat"`
	HeartbeatReply string        `yaml:"heartbeat_reply"`
	Ping           string        `yaml:"ping"`
	PingEvery      time.Duration `yaml:"ping_every"`

	Event   patterns `yaml:"event"`
	Payload string   `yaml:"payload"`
	Cursor  string   `yaml:"cursor"`
	Version string   `yaml:"version"`
}

// patterns match a message that has every value of any one of them, by gjson path. The value * is any.
type patterns []map[string]string

func (ps patterns) match(message gjson.Result) bool {
	return slices.ContainsFunc(ps, func(pattern map[string]string) bool {
		for path, want := range pattern {
			if got := message.Get(path); got.Type == gjson.Null || (want != "*" && got.String() != want) {
				return false
			}
		}
		return len(pattern) > 0
	})
}

// ParseCustom reads the file of a custom protocol.
func ParseCustom(name string, yaml []byte) (*Protocol, error) {
	root, err := input.ParseYAML(name, yaml)
	if err != nil {
		return nil, err
	}
	h := &custom{}
	if err := root.Decode(h); err != nil {
		return nil, err
	}
	if err := h.validate(); err != nil {
		return nil, root.Errorf("%w", err)
	}
	for _, path := range []*string{&h.Reason, &h.Payload, &h.Cursor, &h.Version} {
		*path = strings.TrimLeft(strings.TrimPrefix(*path, "json:"), "$.")
	}
	p := &Protocol{Name: name, Title: filepath.Base(name), Subprotocol: h.Subprotocol, VersionPath: h.Version, New: h.newSession, check: h.check}
	if strings.Contains(h.Subscribe, "{subscribe}") {
		p.Topic = "what goes in place of {subscribe}"
	}
	p.HasToken = strings.Contains(strings.Join(append([]string{h.Subscribe, h.Resume}, h.Send...), ""), "{token}")
	return p, nil
}

func (h *custom) validate() error {
	switch {
	case h.Live == nil:
		return errors.New("say which message means that a client is subscribed, such as 'live: {type: subscribed}'")
	case h.Subscribe == "" && (h.Resume != "" || h.Ready != nil):
		return errors.New("ready and resume say when and how to subscribe: add the message, as subscribe")
	case h.Resume != "" && h.Cursor == "":
		return errors.New("resume needs cursor, the path at which an event has it")
	case h.HeartbeatReply != "" && h.Heartbeat == nil:
		return errors.New("heartbeat_reply needs heartbeat, the message that it answers")
	case h.PingEvery != 0 && (h.Ping == "" || h.PingEvery < 100*time.Millisecond):
		return errors.New("ping_every needs ping, the message to send, and is at least 100ms")
	}
	return nil
}

func (h *custom) check(options *Options) error {
	switch {
	case len(options.Subscribe) > 0 && !strings.Contains(h.Subscribe, "{subscribe}"):
		return errors.New("--subscribe has no effect: put {subscribe} in the protocol file's subscribe message")
	case options.Payload != "":
		return errors.New("--connect-payload has no effect: write it in the protocol file's send message")
	}
	return nil
}

type customSession struct {
	subscriptions
	*custom
	cursor     string
	subscribed bool
}

func (h *custom) newSession(options *Options, previous Session) Session {
	s := &customSession{subscriptions: subscriptions{options: options}, custom: h}
	if last, ok := previous.(*customSession); ok && options.Resumes {
		s.cursor = last.cursor
	}
	return s
}

// fill escapes each value for a JSON string, and leaves the quotes to the template.
func (s *customSession) fill(template, topic string) []byte {
	inner := func(text string) string {
		quoted := quote(text)
		return quoted[1 : len(quoted)-1]
	}
	return []byte(strings.NewReplacer("{client}", inner(s.options.ClientID), "{token}", inner(s.options.Token),
		"{cursor}", inner(s.cursor), "{subscribe}", inner(topic)).Replace(template))
}

func (s *customSession) Open(to Client) {
	if s.custom.Ping != "" {
		to.Heartbeats(cmp.Or(s.PingEvery, pingInterval), 0)
	}
	for _, message := range s.Send {
		to.Send(s.fill(message, ""))
	}
	if s.Ready == nil {
		s.join(to)
	}
}

func (s *customSession) Ping(to Client) { to.Send(s.fill(s.custom.Ping, "")) }

func (s *customSession) join(to Client) {
	if s.following() || s.subscribed || s.Subscribe == "" {
		return
	}
	template := s.Subscribe
	if s.subscribed = true; s.cursor != "" {
		template = cmp.Or(s.Resume, template)
	}
	if s.subscribe(to, func(_ int, topic string) string { return string(s.fill(template, topic)) }); s.pending == 0 {
		to.Send(s.fill(template, ""))
	}
}

func (s *customSession) Receive(data []byte, to Client) error {
	message := parse(data)
	refused := Refusal{Outcome: observe.Rejected}
	switch {
	case s.Heartbeat.match(message):
		if s.HeartbeatReply != "" && !s.following() {
			to.Send(s.fill(s.HeartbeatReply, ""))
		}
		return nil
	case s.Shed.match(message):
		refused.Outcome = observe.Shed
	case s.TokenExpired.match(message):
		refused.BadToken = true
	case s.Refused.match(message):
	default:
		s.take(message, to)
		return nil
	}
	refused.Reason = strings.TrimSuffix("refused: "+message.Get(cmp.Or(s.Reason, "message")).String(), ": ")
	to.Refused(refused)
	return nil
}

func (s *customSession) take(message gjson.Result, to Client) {
	ready, live := s.Ready.match(message), s.Live.match(message)
	if ready {
		s.join(to)
	}
	if s.Event.match(message) || (s.Event == nil && !ready) {
		event := Event{Data: raw(message)}
		if s.Payload != "" {
			event.Data = payloadOf(message.Get(s.Payload))
		}
		to.Event(event)
		if cursor := message.Get(s.Cursor).String(); s.Cursor != "" && cursor != "" {
			s.cursor = strings.Clone(cursor)
			if !s.following() { // only a test client knows whether it presents one
				to.Cursor(s.cursor)
			}
		}
	}
	if live {
		s.agreement.confirm()
		s.grant(to)
	}
}

func (s *customSession) Follow(data []byte, _ Client) error {
	s.agreement.PlainFromClient(data)
	return nil
}
