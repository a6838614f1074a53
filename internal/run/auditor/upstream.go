package auditor

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/internal/traffic/server"
	"stormwatch/model/observe"
)

const (
	referenceSSE, referenceWebSocket = "/flags/stream", "/flags/ws"
	dialTimeout                      = 10 * time.Second
)

// schemes has, for each that an upstream may have, its usual port and its forms without and with TLS.
var schemes = map[string]struct{ port, plain, secure string }{
	"http": {"80", "http", "https"}, "https": {"443", "http", "https"}, "ws": {"80", "ws", "wss"}, "wss": {"443", "ws", "wss"},
	"mqtt": {"1883", "mqtt", "mqtts"}, "mqtts": {"8883", "mqtt", "mqtts"}, "nats": {"4222", "nats", ""},
}

// upstream is the server behind a front.
type upstream struct {
	ctx      context.Context
	url      *url.URL
	tls      *tls.Config
	protocol *protocol.Protocol
	// reference is a copy's own reference server, or nil for the user's.
	reference *server.Server
}

func newUpstream(ctx context.Context, config *Config) (u *upstream, err error) {
	u = &upstream{ctx: ctx, url: config.Upstream, protocol: config.Protocol}
	if u.url == nil {
		return u, u.startReference(config.WebSocket)
	}
	plain := schemes[u.url.Scheme].plain
	if plain != u.url.Scheme {
		u.tls = &tls.Config{RootCAs: config.RootCAs, ServerName: u.url.Hostname()}
	}
	if u.isTCP() && u.protocol == nil {
		u.protocol, err = protocol.Lookup(plain)
	}
	return u, err
}

func (u *upstream) startReference(webSocket bool) (err error) {
	config := server.DefaultConfig()
	config.Heartbeat = time.Second / 2 // so that no read timeout ends a healthy stream
	if u.reference, err = server.New(config); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(u.ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() { _ = u.reference.Serve(u.ctx, listener) }() // a failure shows as that of the next stream
	u.url = &url.URL{Scheme: "http", Host: listener.Addr().String(), Path: referenceSSE}
	if webSocket {
		u.url.Scheme, u.url.Path = "ws", referenceWebSocket
	}
	return nil
}

func (u *upstream) close() {
	if u.reference != nil {
		u.reference.Close()
	}
}

// publish sends an event to the open streams, if the server is ours to command.
func (u *upstream) publish() bool {
	if u.reference == nil {
		return false
	}
	_, err := u.reference.Act(observe.Action{Kind: observe.ActionPublish})
	return err == nil
}

func (u *upstream) isTCP() bool {
	plain := schemes[u.url.Scheme].plain
	return plain != "http" && plain != "ws"
}

// urlAt returns the URL of the stream on a front. It leaves out the query, which may hold a secret.
func (u *upstream) urlAt(address string, secure bool) string {
	at := url.URL{Scheme: schemes[u.url.Scheme].plain, Host: address, Path: u.url.Path, RawPath: u.url.RawPath}
	if secure {
		at.Scheme = schemes[u.url.Scheme].secure
	}
	return at.String()
}

// origin is that of a page which the server itself has served.
func (u *upstream) origin() string {
	if u.tls != nil {
		return "https://" + u.url.Host
	}
	return "http://" + u.url.Host
}

// addQuery puts back what urlAt left out, unless the client has its own value.
func (u *upstream) addQuery(to *url.URL) {
	own := "&" + to.RawQuery
	for pair := range strings.SplitSeq(u.url.RawQuery, "&") {
		if name, _, _ := strings.Cut(pair, "="); name != "" && !strings.Contains(own, "&"+name+"=") {
			to.RawQuery = strings.TrimPrefix(to.RawQuery+"&"+pair, "&")
		}
	}
}

// aim sends any request for a stream to the reference server's route for it, since an SDK may add a path of its own.
func (u *upstream) aim(out *http.Request, x *exchange) {
	if u.reference == nil || !x.asksForStream(u.url.Path) || x.isEngineIO() || x.isNegotiation() {
		return
	}
	out.Method, out.URL.Path, out.URL.RawPath = http.MethodGet, referenceSSE, ""
	if x.isUpgrade() {
		out.URL.Path = referenceWebSocket
	}
}

func (u *upstream) dial() (net.Conn, error) {
	address := net.JoinHostPort(u.url.Hostname(), cmp.Or(u.url.Port(), schemes[u.url.Scheme].port))
	dialer := &net.Dialer{Timeout: dialTimeout}
	if u.tls != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: u.tls}).DialContext(u.ctx, "tcp", address)
	}
	return dialer.DialContext(u.ctx, "tcp", address)
}
