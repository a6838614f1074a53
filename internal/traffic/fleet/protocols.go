package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"stormwatch/internal/input"
	"stormwatch/internal/protocol"
	"stormwatch/model/observe"
)

// Schemes are those that a stream's URL may have beside http and https.
var Schemes = []string{"ws", "wss", "mqtt", "mqtts", "nats"}

// IsFile reports whether the value of --protocol or --profile is a path, and not a built-in name.
func IsFile(text string) bool {
	text = strings.TrimSpace(text)
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(text))) ||
		filepath.IsAbs(text) || strings.HasPrefix(text, ".")
}

// LoadProtocol reads the value of --protocol. It returns nil for a bare transport: websocket or sse.
func LoadProtocol(text string) (*protocol.Protocol, error) {
	if text = strings.TrimSpace(text); word(text) == observe.ProtocolWebSocket || word(text) == observe.ProtocolSSE {
		return nil, nil
	}
	if !IsFile(text) {
		return protocol.Lookup(text)
	}
	data, err := input.ReadFile(text)
	if err != nil {
		return nil, err
	}
	return protocol.ParseCustom(text, data)
}

// ProtocolOfScheme returns the protocol that a URL's scheme names, such as mqtts, or nil.
func ProtocolOfScheme(scheme string) *protocol.Protocol {
	name, known := map[string]string{"mqtt": "mqtt", "mqtts": "mqtt", "nats": "nats"}[word(scheme)]
	if !known {
		return nil
	}
	p, _ := protocol.Lookup(name) // these are built in
	return p
}

// completeForProtocol does what the protocol's own clients do with a URL and a token.
func (c *Config) completeForProtocol() {
	c.Header = c.Header.Clone()
	if c.Header == nil {
		c.Header = http.Header{}
	}
	c.Protocol = cmp.Or(c.Protocol, ProtocolOfScheme(c.Stream.Scheme))
	p := cmp.Or(c.Protocol, new(protocol.Protocol))
	if c.Stream = p.Complete(c.Stream); c.Protocol != nil {
		c.Stream.Scheme = strings.Replace(c.Stream.Scheme, "http", "ws", 1)
	}
	if p.Subprotocol != "" && c.Header.Get("Sec-WebSocket-Protocol") == "" {
		c.Header.Set("Sec-WebSocket-Protocol", p.Subprotocol)
	}
	if p.SendsOrigin && c.Header.Get("Origin") == "" {
		c.Header.Set("Origin", strings.Replace(c.Stream.Scheme, "ws", "http", 1)+"://"+c.Stream.Host)
	}
	c.VersionPath = cmp.Or(c.VersionPath, p.VersionPath)
	switch {
	case c.Login == nil || c.uses(tokenPlaceholder) || p.HasToken:
	case p.TokenKey != "" && (c.ConnectPayload == "" || gjson.Valid(c.ConnectPayload)):
		c.ConnectPayload = p.WithToken(c.ConnectPayload, tokenPlaceholder)
	case p.TokenInQuery:
		c.Stream.RawQuery += "&token=" + tokenPlaceholder
	default:
		c.Header.Set("Authorization", "Bearer "+tokenPlaceholder)
	}
}

// uses reports whether a placeholder is in anything that a client sends for a stream.
func (c *Config) uses(placeholder string) bool {
	texts := append([]string{c.Stream.Path, c.Stream.RawQuery, c.FirstMessage, c.ConnectPayload, c.Body}, c.Subscribe...)
	password, _ := c.Stream.User.Password()
	return strings.Contains(strings.Join(texts, " ")+password+headerLines(c.Header), placeholder)
}

func (c *Config) options(personal func(string) string) *protocol.Options {
	password, _ := c.Stream.User.Password()
	options := &protocol.Options{
		Subscribe: c.Subscribe, Payload: personal(c.ConnectPayload), User: personal(c.Stream.User.Username()), Password: personal(password),
	}
	if slices.ContainsFunc(c.Subscribe, func(topic string) bool { return personal(topic) != topic }) {
		options.Subscribe = make([]string, len(c.Subscribe))
		for i, topic := range c.Subscribe {
			options.Subscribe[i] = personal(topic)
		}
	}
	return options
}

func (c *Config) validateProtocol() error {
	p, isSSE := c.Protocol, !c.webSocket() && !isOverTCP(c.Stream)
	switch {
	case c.Login == nil && p != nil && (p.HasToken || c.uses(tokenPlaceholder)):
		return errors.New("{token} needs --login, the URL to get it from")
	case !isSSE && (c.Method != "" || c.Body != "" || c.HTTP2):
		return errors.New("--method, --body and --http2 are for SSE, whose URL starts with http:// or https://")
	case c.Method != "" && !slices.Contains([]string{"GET", "POST", "PUT", "PATCH", "REPORT", "QUERY"}, c.Method):
		return fmt.Errorf("--method %q: use GET, POST, PUT, PATCH, REPORT or QUERY", c.Method)
	case c.Method == http.MethodGet && c.Body != "":
		return errors.New("a GET has no body: use --method POST")
	case p == nil && (c.Subscribe != nil || c.ConnectPayload != ""):
		return errors.New("--subscribe and --connect-payload need --protocol: use " + strings.Join(protocol.Names(), ", ") + " or a YAML file")
	case p == nil:
		return nil
	case c.FirstMessage != "":
		return errors.New("--protocol sends its own first message: use --subscribe and --connect-payload in place of --first-message")
	case isOverTCP(c.Stream) && !strings.HasPrefix(p.Name, c.Stream.Scheme[:4]):
		return fmt.Errorf("%s does not run over %s://: start the stream's URL with ws:// or wss://", p.Title, c.Stream.Scheme)
	}
	return p.Check(c.options(func(text string) string { return text }))
}

// suspect is the protocol that the URL or the headers point to, where the user has named none.
func (c *Config) suspect() *protocol.Protocol {
	if c.Protocol != nil || c.Plain || !c.webSocket() {
		return nil
	}
	return cmp.Or(protocol.ByHandshake(c.Stream, c.Header.Get("Sec-WebSocket-Protocol")), protocol.ByPath(c.Stream))
}

func (c *Config) protocolName() string {
	switch {
	case c.Protocol != nil:
		return filepath.Base(c.Protocol.Name)
	case c.webSocket():
		return observe.ProtocolWebSocket
	}
	return observe.ProtocolSSE
}

// versionIs trusts an event id on the user's word, or where it is an offset in a channel that all share.
func (c *Config) versionIs() observe.VersionKind {
	private := slices.ContainsFunc(c.Subscribe, func(topic string) bool { return strings.Contains(topic, clientPlaceholder) })
	if c.VersionPath != "" || c.IDIsVersion || (c.Protocol != nil && !private) {
		return observe.VersionShared
	}
	return observe.VersionEventID
}

// secrets are the user's values that a server might repeat in a refusal. Short ones would mask plain words.
func (c *Config) secrets() []string {
	const shortest = 6
	password, _ := c.Stream.User.Password()
	values := []string{password}
	for _, list := range []map[string][]string{c.Header, c.Stream.Query()} {
		for name, given := range list {
			if name != "Sec-Websocket-Protocol" && name != "transport" {
				values = append(values, strings.Fields(strings.Join(given, " "))...)
			}
		}
	}
	var collect func(key, value gjson.Result) bool
	collect = func(_, value gjson.Result) bool {
		if values = append(values, value.Str); value.IsObject() || value.IsArray() {
			value.ForEach(collect)
		}
		return true
	}
	collect(gjson.Result{}, gjson.Parse(cmp.Or(c.ConnectPayload, c.FirstMessage)))
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < shortest })
}

func isOverTCP(u *url.URL) bool {
	return !strings.HasPrefix(u.Scheme, "http") && !strings.HasPrefix(u.Scheme, "ws")
}
