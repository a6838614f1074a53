package protocol

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"stormwatch/internal/input"
)

var known = []*Protocol{SocketIO, graphQLWS, mqtt311, mqtt5, nats, centrifugo, phoenix, signalR, actionCable}

// Names lists the built-in protocols.
func Names() []string {
	names := make([]string, len(known))
	for i, p := range known {
		names[i] = p.Name
	}
	return names
}

// Lookup returns a built-in protocol, however its name is spelt: Socket.IO, socketio, action_cable.
func Lookup(name string) (*Protocol, error) {
	bare := func(text string) string { return strings.ReplaceAll(input.Key(strings.TrimSpace(text)), ".", "") }
	for _, p := range known {
		if bare(name) == bare(p.Name) || bare(name) == bare(p.Title) || (p.Subprotocol != "" && bare(name) == bare(p.Subprotocol)) {
			return p, nil
		}
	}
	return nil, fmt.Errorf("unknown protocol %q: use %s, or the path of a YAML file", name, strings.Join(Names(), ", "))
}

// Check says what a test client lacks to speak the protocol.
func (p *Protocol) Check(options *Options) error {
	switch {
	case p.Topic != "" && len(options.Subscribe) == 0:
		return fmt.Errorf("a client of %s hears nothing until it subscribes: give --subscribe with %s", p.Title, p.Topic)
	case slices.Contains(options.Subscribe, ""):
		return errors.New("--subscribe is empty")
	case options.Payload != "" && !isObject(options.Payload):
		return errors.New(`--connect-payload is not a JSON object: write it like '{"token":"{token}"}'`)
	case p.check != nil:
		return p.check(options)
	}
	return nil
}

// WithToken returns a connect payload with a token under the protocol's usual key.
func (p *Protocol) WithToken(payload, token string) string {
	return object(payload, map[string]any{p.TokenKey: token})
}

// Complete returns u with the path and query that the protocol's own clients add.
func (p *Protocol) Complete(u *url.URL) *url.URL {
	complete := *u
	if path := strings.Trim(u.Path, "/"); p.Path != "" && (path == "" || path == strings.Trim(p.Path, "/")) {
		complete.Path, complete.RawPath = p.Path, ""
	}
	for pair := range strings.SplitSeq(p.Query, "&") {
		if name, _, _ := strings.Cut(pair, "="); name != "" && !u.Query().Has(name) {
			complete.RawQuery = strings.TrimPrefix(complete.RawQuery+"&"+pair, "&")
		}
	}
	return &complete
}

// signs are what gives a protocol away. Any may be unset.
type signs struct {
	// url matches a path and query that only this protocol has, and path one that is usual for it.
	url, path *regexp.Regexp
	// server and client match the start of each side's first message.
	server, client *regexp.Regexp
	closeCodes     []int
}

func recognise(fits func(*Protocol) bool) *Protocol {
	if i := slices.IndexFunc(known, fits); i >= 0 {
		return known[i]
	}
	return nil
}

func matches(pattern *regexp.Regexp, data []byte) bool {
	const head = 256
	return pattern != nil && pattern.Match(data[:min(len(data), head)])
}

// ByHandshake returns the protocol that a WebSocket's URL or list of subprotocols proves, or nil.
func ByHandshake(u *url.URL, subprotocols string) *Protocol {
	offered := strings.FieldsFunc(subprotocols, func(r rune) bool { return r == ',' || r == ' ' })
	return recognise(func(p *Protocol) bool {
		return slices.Contains(offered, p.Subprotocol) || (p.signs.url != nil && p.signs.url.MatchString(u.RequestURI()))
	})
}

// ByPath returns the protocol that is usually found at a URL, or nil. Any server may use the same path.
func ByPath(u *url.URL) *Protocol {
	return recognise(func(p *Protocol) bool { return p.signs.path != nil && p.signs.path.MatchString(u.Path) })
}

// ByServerMessage returns the protocol whose servers begin with this message, or nil.
func ByServerMessage(first []byte) *Protocol {
	return recognise(func(p *Protocol) bool { return matches(p.signs.server, first) })
}

// ByClientMessage returns the protocol whose clients begin with this message, or nil.
func ByClientMessage(first []byte) *Protocol {
	return recognise(func(p *Protocol) bool { return matches(p.signs.client, first) })
}

// ByCloseCode returns the protocol whose servers close so on a client that does not speak it, or nil.
func ByCloseCode(code int) *Protocol {
	return recognise(func(p *Protocol) bool { return slices.Contains(p.signs.closeCodes, code) })
}
