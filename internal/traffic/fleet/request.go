package fleet

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/protocol/sse"
)

const (
	headerCursor      = "Last-Event-Id"
	clientPlaceholder = "{client}"
	tokenPlaceholder  = "{token}"
)

var defaultPorts = map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443", "mqtt": "1883", "mqtts": "8883", "nats": "4222"}

// A query is sent as it was typed, JSON and all, but for what would break the request line.
var targetEscapes = strings.NewReplacer(" ", "%20", url.PathEscape(clientPlaceholder), clientPlaceholder, url.PathEscape(tokenPlaceholder), tokenPlaceholder)

// dialTarget is a URL, ready to be dialled and asked for.
type dialTarget struct {
	url             *url.URL
	address, target string
	// literal is the address, if its host is no name.
	literal netip.AddrPort
	secure  bool
	answers answers
}

func newDialTarget(u *url.URL) *dialTarget {
	p := &dialTarget{
		url: u, secure: slices.Contains([]string{"https", "wss", "mqtts"}, u.Scheme), target: targetEscapes.Replace(u.RequestURI()),
		address: net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme])),
	}
	p.literal, _ = netip.ParseAddrPort(p.address)
	return p
}

// trusts reports whether what the user meant for p may go to other: it is the same origin, or its https form.
func (p *dialTarget) trusts(other *dialTarget) bool {
	if other.secure && !p.secure {
		return strings.TrimSuffix(p.address, ":80") == strings.TrimSuffix(other.address, ":443")
	}
	return p.address == other.address && p.secure == other.secure
}

// endpoint is a URL that the user named, with its header lines.
type endpoint struct {
	*dialTarget
	// own goes to origins that the endpoint trusts, and public, which has nothing of the user's, to others.
	own, public string
	// The user's headers can replace those that name the host and the client.
	givenHost, givenClient, givenCohort bool

	method, body       string
	takesCursor, http2 bool
}

func (e *endpoint) overTCP() bool { return isOverTCP(e.url) }

func (e *endpoint) alpn() string {
	switch {
	case e.overTCP():
		return ""
	case e.http2:
		return "h2"
	}
	return "http/1.1"
}

func newEndpoint(u *url.URL, given http.Header, accept, body string) *endpoint {
	header := http.Header{"Accept": {accept}, "Cache-Control": {"no-cache"}, "User-Agent": {"stormwatch"}}
	e := &endpoint{dialTarget: newDialTarget(u), public: headerLines(header), method: http.MethodGet, body: body}
	if body != "" {
		e.method = http.MethodPost
		if header.Set("Content-Type", "application/x-www-form-urlencoded"); strings.ContainsAny(body[:1], "{[") {
			header.Set("Content-Type", "application/json")
		}
	}
	if password, _ := u.User.Password(); u.User != nil {
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	for name, values := range given {
		header[http.CanonicalHeaderKey(name)] = values
	}
	header.Del(headerCursor) // it is only the cursor to start from
	e.own = headerLines(header)
	e.givenHost, e.givenClient, e.givenCohort = header["Host"] != nil, header[flagset.HeaderClient] != nil, header[flagset.HeaderCohort] != nil
	return e
}

func headerLines(header http.Header) string {
	var lines strings.Builder
	_ = header.Write(&lines) // a Builder never fails
	return lines.String()
}

// makeEndpoints works out where the fleet's requests go.
func (f *Fleet) makeEndpoints() {
	config := &f.config
	accept := sse.ContentType
	if config.Protocol != nil {
		accept = "*/*" // SignalR would take the other for a choice of transport
	}
	f.stream = newEndpoint(config.Stream, config.Header, accept, config.Body)
	f.stream.method, f.stream.takesCursor, f.stream.http2 = cmp.Or(config.Method, f.stream.method), config.Protocol == nil, config.HTTP2
	if config.Poll != nil {
		f.poll = newEndpoint(config.Poll, config.Header, "application/json", "")
		f.poll.takesCursor, f.poll.http2 = true, config.HTTP2 && f.stream.trusts(f.poll.dialTarget)
	}
	if login := config.Login; login != nil {
		f.login = newEndpoint(login.URL, login.Header, "application/json", login.Body)
	}
	if p := config.Protocol; p != nil && p.Negotiate != nil {
		u := *config.Stream
		u.Path, u.RawPath = strings.TrimSuffix(u.Path, "/")+p.Negotiate.Path, ""
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+p.Negotiate.Query, "&")
		f.negotiation = newEndpoint(&u, config.Header, "application/json", "")
	}
}

// checkHeader never quotes a value, or a name that may be a mistyped one: either can be a secret.
func checkHeader(header http.Header) error {
	for name, values := range header {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return errors.New("a header's name has a space or sign in it: write it like 'Authorization: Bearer TOKEN'")
		case slices.ContainsFunc(values, func(v string) bool { return !httpguts.ValidHeaderFieldValue(v) }):
			return fmt.Errorf("header %s has a line break or control character in its value", name)
		case slices.Contains([]string{"content-length", "transfer-encoding", "upgrade"}, word(name)):
			return fmt.Errorf("header %s would change how requests are framed: leave it out", name)
		}
	}
	return nil
}

func (c *client) compose(r *request) []byte {
	e, to := r.endpoint, r.to
	own, lines, body := e.trusts(to), e.public, ""
	if own {
		lines = e.own
	}
	hasBody := r.method != http.MethodGet && r.method != http.MethodHead
	if own && hasBody {
		body = c.personal(e.body)
	}
	target := to.target
	if own {
		target = c.personal(strings.ReplaceAll(target, tokenPlaceholder, url.QueryEscape(c.token)))
	}
	b := make([]byte, 0, len(target)+len(lines)+len(r.extra)+len(body)+192)
	add := func(wanted bool, parts ...string) {
		for i := 0; wanted && i < len(parts); i++ {
			b = append(b, parts[i]...)
		}
	}
	add(true, r.method, " ", target)
	add(r.query != "" && strings.Contains(target, "?"), "&", r.query)
	add(r.query != "" && !strings.Contains(target, "?"), "?", r.query)
	add(true, " HTTP/1.1\r\n")
	add(!own || !e.givenHost, "Host: ", to.url.Host, "\r\n")
	add(!own || !e.givenClient, flagset.HeaderClient, ": ", c.id, "\r\n")
	add(!own || !e.givenCohort, flagset.HeaderCohort, ": ", c.cohort.Name, "\r\n")
	add(e.takesCursor && c.presented() != "", "Last-Event-ID: ", c.presented(), "\r\n")
	add(hasBody, "Content-Length: ", strconv.Itoa(len(body)), "\r\n")
	add(true, c.personal(lines), r.extra, "\r\n", body)
	return b
}

// personal fills in the client's id and token.
func (c *client) personal(template string) string {
	if template = strings.ReplaceAll(template, clientPlaceholder, c.id); c.token == "" {
		return template
	}
	return strings.ReplaceAll(template, tokenPlaceholder, c.token)
}

// presented is the cursor that goes on a request.
func (c *client) presented() string {
	if !c.profile().Resumes || !httpguts.ValidHeaderFieldValue(c.cursor) {
		return ""
	}
	return c.cursor
}
