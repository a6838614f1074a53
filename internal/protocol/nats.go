package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"stormwatch/internal/protocol/spool"
	"stormwatch/internal/protocol/ws"
	"stormwatch/model/observe"
)

var nats = &Protocol{
	Name: "nats", Title: "NATS", Binary: true, ByteStream: true, Topic: "a subject", TokenKey: "auth_token",
	Shed: &Shed{Code: ws.TryAgainLater, ServerFirst: true, Answer: func([]byte) []byte {
		return []byte("INFO {}\r\n-ERR 'maximum connections exceeded'\r\n")
	}},
	New: func(options *Options, _ Session) Session {
		return &natsSession{subscriptions: subscriptions{options: options}}
	},
	check: func(options *Options) error {
		if slices.ContainsFunc(options.Subscribe, func(subject string) bool { return strings.ContainsAny(subject, " \t\r\n") }) {
			return errors.New("a NATS subject has no spaces: give --subscribe once for each")
		}
		return nil
	},
	signs: signs{server: regexp.MustCompile(`^INFO \{`)},
}

type natsSession struct {
	subscriptions
	down, up natsReader
	greeted  bool
}

func (s *natsSession) Ping(to Client) { to.Send([]byte("PING\r\n")) }

func (s *natsSession) Receive(data []byte, to Client) error {
	return s.down.read(data, func(payload []byte) { to.Event(Event{Data: payload}) }, func(operation, rest string) {
		switch operation {
		case "INFO":
			s.greet(rest, to)
		case "PING":
			to.Send([]byte("PONG\r\n"))
		case "PONG":
			// Operations are answered in order, so any refusal has come before this.
			if !s.following() && s.pending > 0 {
				s.pending = 0
				to.Live()
			}
		case "-ERR":
			s.failed(strings.Trim(rest, "' "), to)
		}
	})
}

// greet answers the first INFO. Later ones tell of the cluster.
func (s *natsSession) greet(info string, to Client) {
	if s.greeted || s.following() {
		return
	}
	s.greeted = true
	to.Heartbeats(pingInterval, 0)
	to.Send([]byte("CONNECT " + object(s.options.Payload, map[string]any{
		"verbose": false, "protocol": 1, "headers": parse([]byte(info)).Get("headers").Bool(),
		"name": s.options.ClientID, "user": s.options.User, "pass": s.options.Password,
	}) + "\r\n"))
	s.subscribe(to, func(n int, subject string) string { return fmt.Sprintf("SUB %s %d\r\n", subject, n) })
	s.Ping(to)
}

func (s *natsSession) failed(words string, to Client) {
	r := refusal("-ERR", words)
	switch lower := strings.ToLower(words); {
	case strings.Contains(lower, "violation for publish"):
	case strings.Contains(lower, "violation for subscription"):
		s.deny(to, r)
	case strings.Contains(lower, "stale"), strings.Contains(lower, "slow consumer"):
		r.Outcome = observe.Closed
		fallthrough
	default:
		to.Refused(r)
	}
}

func (s *natsSession) Follow(data []byte, to Client) error {
	return s.up.read(data, func([]byte) {}, func(operation, rest string) {
		switch operation {
		case "SUB":
			s.pending++
			to.Joined()
			// An inbox is for the answers to requests, and is made when one is needed.
			if fields := strings.Fields(rest); len(fields) > 1 && !strings.HasPrefix(fields[0], "_INBOX") {
				s.agreement.subscribe(fields[len(fields)-1], fields[0])
			}
		case "UNSUB":
			id, _, _ := strings.Cut(rest, " ")
			s.agreement.unsubscribe(id)
		case "PUB", "HPUB":
			if s.pending == 0 {
				to.Joined()
			}
		}
	})
}

const maxNATSLine = 64 << 10

var (
	errNotNATS      = errors.New("a message's size is not valid NATS")
	errNATSLineSize = errors.New("a NATS control line is longer than 64 KiB")
)

// natsReader splits a stream of bytes into control lines and payloads.
type natsReader struct {
	line    []byte
	payload spool.Buffer
	// left is what is still to come of a payload, whose first headers bytes are not the application's.
	left, headers int32
}

func (r *natsReader) read(data []byte, message func(payload []byte), control func(operation, rest string)) (err error) {
	for len(data) > 0 && err == nil {
		if n := int(r.left); n > len(data) {
			r.left -= int32(len(data))
			return r.payload.Append(data)
		} else if n > 0 {
			err = r.payload.Finish(data[:n], func(payload []byte) { message(payload[min(int(r.headers), len(payload)):]) })
			r.left, data = 0, data[n:] // its CRLF reads as an empty line
			continue
		}
		part, rest, whole := bytes.Cut(data, []byte("\n"))
		if r.line, data = append(r.line, part...), rest; len(r.line) > maxNATSLine {
			return errNATSLineSize
		}
		if whole {
			err = r.endLine(control)
		}
	}
	return err
}

func (r *natsReader) endLine(control func(operation, rest string)) error {
	operation, rest, _ := strings.Cut(strings.TrimSpace(string(r.line)), " ")
	operation, r.line = strings.ToUpper(operation), nil
	control(operation, rest)
	if !slices.Contains([]string{"MSG", "HMSG", "PUB", "HPUB"}, operation) {
		return nil
	}
	fields := append([]string{"", ""}, strings.Fields(rest)...)
	size, err := strconv.ParseUint(fields[len(fields)-1], 10, 63)
	switch {
	case err != nil:
		return errNotNATS
	case size > spool.MaxMessage:
		return spool.ErrTooLarge
	}
	if r.left, r.headers = int32(size), 0; operation[0] == 'H' {
		headers, _ := strconv.ParseUint(fields[len(fields)-2], 10, 31)
		r.headers = int32(headers)
	}
	return nil
}
