package fleet

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"stormwatch/internal/protocol/flagset"
)

const (
	headerCursor = "Last-Event-Id"
	placeholder  = "{client}"
	maxRedirects = 10
	// A stream keeps its read buffer for life. Larger reads pass it by.
	readBufferSize = 256
)

var errNotHTTP = errors.New("the answer is not HTTP/1.1")

// dialTarget is a URL, ready to be dialled and asked for.
type dialTarget struct {
	url             *url.URL
	address, target string
	secure          bool
}

func newDialTarget(u *url.URL) *dialTarget {
	p := &dialTarget{url: u, secure: u.Scheme == "https" || u.Scheme == "wss"}
	port := "80"
	if p.secure {
		port = "443"
	}
	p.address = net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
	// A query is sent as it was typed, JSON and all, but for what would break the request line.
	p.target = strings.NewReplacer(" ", "%20", url.PathEscape(placeholder), placeholder).Replace(u.RequestURI())
	return p
}

// trusts reports whether what the user meant for p may go to other: it is the same origin, or its https form.
func (p *dialTarget) trusts(other *dialTarget) bool {
	if other.secure && !p.secure {
		return strings.TrimSuffix(p.address, ":80") == strings.TrimSuffix(other.address, ":443")
	}
	return p.address == other.address && p.secure == other.secure
}

// endpoint is a place that the user named, with its header lines.
type endpoint struct {
	*dialTarget
	// own goes to places that the endpoint trusts, and public, which has nothing of the user's, to others.
	own, public string
	// The user's headers can replace those that name the host and the client.
	givenHost, givenClient, givenCohort bool
}

func newEndpoint(u *url.URL, given http.Header, accept string) *endpoint {
	header := http.Header{"Accept": {accept}, "Cache-Control": {"no-cache"}, "User-Agent": {"stormwatch"}}
	e := &endpoint{dialTarget: newDialTarget(u), public: headerLines(header)}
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

// answer is a response whose body is still on the socket.
type answer struct {
	*http.Response
	socket *socket
	reader *bufio.Reader
	// trusted is false after a redirect to another origin.
	trusted bool
}

// call is a connection on which nothing has been sent yet, or the reason why there is none.
type call struct {
	to       *endpoint
	socket   *socket
	err      error
	deadline time.Time
}

func (c *client) call(e *endpoint) call {
	deadline := time.Now().Add(c.profile().ConnectTimeout)
	w, err := c.dial(e.dialTarget, deadline)
	return call{e, w, err, deadline}
}

// request sends a request with the client's id and cursor and any extra header lines, and follows
// redirects. The caller hangs up.
func (c *client) request(method string, first call, extra string) (*answer, *refusal) {
	e, to, w, err := first.to, first.to.dialTarget, first.socket, first.err
	for redirects := range maxRedirects + 1 {
		if redirects > 0 {
			w, err = c.dial(to, first.deadline)
		}
		if err != nil {
			return nil, failure(err)
		}
		a := &answer{socket: w, trusted: e.trusts(to)}
		if _, err = w.conn.Write(c.compose(method, e, to, extra)); err == nil {
			err = a.readHeader(method)
		}
		if err != nil {
			c.hangUp(w)
			return nil, failure(err)
		}
		location := a.Header.Get("Location")
		if location == "" || !slices.Contains([]int{301, 302, 303, 307, 308}, a.StatusCode) {
			return a, nil
		}
		c.hangUp(w)
		next, err := to.url.Parse(location)
		if err != nil || next.Hostname() == "" || !slices.Contains([]string{"http", "https", "ws", "wss"}, next.Scheme) {
			return nil, rejection(a.StatusCode, "redirected to something that is not an HTTP URL")
		}
		to = newDialTarget(next)
	}
	return nil, rejection(0, fmt.Sprintf("more than %d redirects", maxRedirects))
}

func (c *client) compose(method string, e *endpoint, to *dialTarget, extra string) []byte {
	own, lines := e.trusts(to), e.public
	if own {
		lines = e.own
	}
	b := make([]byte, 0, len(to.target)+len(lines)+len(extra)+192)
	add := func(wanted bool, parts ...string) {
		for i := 0; wanted && i < len(parts); i++ {
			b = append(b, parts[i]...)
		}
	}
	add(true, method, " ", c.personal(to.target), " HTTP/1.1\r\n")
	add(!own || !e.givenHost, "Host: ", to.url.Host, "\r\n")
	add(!own || !e.givenClient, flagset.HeaderClient, ": ", c.id, "\r\n")
	add(!own || !e.givenCohort, flagset.HeaderCohort, ": ", c.cohort.Name, "\r\n")
	add(c.presented() != "", "Last-Event-ID: ", c.presented(), "\r\n")
	add(true, c.personal(lines), extra, "\r\n")
	return b
}

func (c *client) personal(template string) string {
	return strings.ReplaceAll(template, placeholder, c.id)
}

// presented is the cursor that goes on a request.
func (c *client) presented() string {
	if !c.profile().Resumes || !httpguts.ValidHeaderFieldValue(c.cursor) {
		return ""
	}
	return c.cursor
}

// ReadResponse needs only to know whether a body can follow.
var headRequest = &http.Request{Method: http.MethodHead}

// readHeader reads past any interim answers, such as 103 Early Hints.
func (a *answer) readHeader(method string) (err error) {
	var request *http.Request
	if method == http.MethodHead {
		request = headRequest
	}
	a.reader = bufio.NewReaderSize(a.socket, readBufferSize)
	a.socket.inHeader, a.socket.allowance = true, maxHeaderBytes
	for a.Response == nil || (a.StatusCode < http.StatusOK && a.StatusCode != http.StatusSwitchingProtocols) {
		//nolint:bodyclose // closing would read a stream to its end; the socket is closed instead
		if a.Response, err = http.ReadResponse(a.reader, request); err != nil {
			// The parser's own message quotes the answer, which may be an echo of the request.
			return cmp.Or(a.socket.err, errNotHTTP)
		}
	}
	a.socket.inHeader = false
	return nil
}

// body returns the decoded body, without the rest of the answer that Body would keep alive.
func (a *answer) body() io.Reader {
	var body io.Reader = a.Body
	if slices.Contains(a.TransferEncoding, "chunked") {
		body = httputil.NewChunkedReader(a.reader)
	}
	if word(a.Header.Get("Content-Encoding")) == "gzip" {
		return &gunzipper{source: body}
	}
	return body
}

// gunzipper puts off reading the gzip header, which a stream may not send until it has something to say.
type gunzipper struct {
	source io.Reader
	reader *gzip.Reader
}

func (g *gunzipper) Read(p []byte) (n int, err error) {
	if g.reader == nil {
		if g.reader, err = gzip.NewReader(g.source); err != nil {
			return 0, err
		}
	}
	return g.reader.Read(p)
}
