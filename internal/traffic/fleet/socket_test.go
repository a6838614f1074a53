package fleet

import (
	"compress/gzip"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"runtime"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/protocol/spool"
	"stormwatch/model/observe"
)

func TestBodiesInEveryFraming(t *testing.T) {
	const head, event = "HTTP/1.1 200 OK\r\nContent-Type: Text/Event-Stream; charset=utf-8\r\n", "id: 7\ndata: x\n\n"
	for name, answer := range map[string]http.HandlerFunc{
		"chunked":         holds(event),
		"close-delimited": raw(head + "\r\n" + event),
		"early hints":     raw("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + head + "\r\n" + event),
		"a long header":   raw(head + "Set-Cookie: " + strings.Repeat("a", 20000) + "\r\n\r\n" + event),
		"5 MB":            holds("data: " + strings.Repeat("x", 5<<20) + "\n" + event),
		"a byte a chunk": func(w http.ResponseWriter, r *http.Request) {
			for _, b := range []byte("\xef\xbb\xbfid: 7\r\ndata: x\r\n\r\n") {
				ends(string([]byte{b}))(w, r)
				http.NewResponseController(w).Flush()
			}
			<-r.Context().Done()
		},
		"gzip, still open": func(w http.ResponseWriter, r *http.Request) {
			status(200, "Content-Type", "text/event-stream", "Content-Encoding", "gzip")(w, r)
			zipped := gzip.NewWriter(w)
			_, _ = io.WriteString(zipped, event)
			zipped.Flush()
			holds("")(w, r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runOne(t, serve(t, answer).URL, "fixed base=1h").awaitVersion("7")
		})
	}
}

func TestInputPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	huge := strings.Repeat("x", spool.MaxMessage+1)
	f := runOne(t, serve(t, holds("data: "+huge)).URL, quick)
	contains(t, f.awaitTransport(observe.Gone).LastError, "16 MiB")

	f = runOne(t, wsURL(serve(t, speaks(nil, huge))), quick)
	contains(t, f.awaitTransport(observe.Gone).LastError, "16 MiB")

	f = runOne(t, serve(t, raw("HTTP/1.1 200 OK\r\nX: "+huge[:1<<20])).URL, "fixed base=1h")
	f.expect(observe.Failed)
	contains(t, f.page().Clients[0].LastError, "headers are larger than 256 KiB")

	f = runOne(t, serve(t, status(302, "Location", "/again")).URL, quick)
	contains(t, f.awaitTransport(observe.Gone).LastError, "more than 10 redirects")
}

func TestWhatARequestCarries(t *testing.T) {
	t.Parallel()
	server := serve(t, holds(hello))
	config := configFor(t, strings.Replace(server.URL, "//", "//me:pass@", 1)+`/sub/{client}?as={client}&q={"a": 1}`, 1, quick)
	config.IDPrefix = "pod1-"
	config.Header = http.Header{"X-Token": {"for-{client}"}, "Host": {"flags.test"}, "User-Agent": {"mine"}}
	run(t, config).awaitTransport(observe.Streaming)

	r := server.seen()[0]
	user, password, _ := r.BasicAuth()
	got := strings.Join([]string{
		r.URL.Path, r.FormValue("as"), r.FormValue("q"), r.Host, user, password, r.Header.Get("X-Token"), strings.Join(r.Header["User-Agent"], "+"),
		r.Header.Get("Accept"), r.Header.Get(flagset.HeaderClient), r.Header.Get(flagset.HeaderCohort),
	}, "|")
	equal(t, "request", got, `/sub/pod1-sdk-1|pod1-sdk-1|{"a": 1}|flags.test|me|pass|for-pod1-sdk-1|mine|text/event-stream|pod1-sdk-1|sdk`)
}

func TestCredentialsDoNotFollowARedirectElsewhere(t *testing.T) {
	t.Parallel()
	elsewhere := serve(t, status(307, "Location", "/further"), holds(hello))
	home := serve(t, status(301, "Location", "/moved"), status(302, "Location", elsewhere.URL))
	config := configFor(t, strings.Replace(home.URL, "//", "//me:pass@", 1), 1, quick)
	config.Header = http.Header{"X-Api-Key": {"key"}, "Cookie": {"a=b"}, headerCursor: {"5"}}
	run(t, config).expect(observe.Accepted)

	secrets := func(r *http.Request) string {
		return r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") + r.Header.Get("Cookie")
	}
	equal(t, "at home", secrets(home.seen()[1]), "Basic bWU6cGFzcw==keya=b")
	for _, r := range elsewhere.seen() {
		equal(t, "elsewhere", secrets(r), "")
		equal(t, "cursor", r.Header.Get(headerCursor), "5")
	}

	for pair, want := range map[[2]string]bool{
		{"http://a.test", "https://A.test/x"}: true, {"wss://a.test", "https://a.test:443"}: true,
		{"https://a.test", "http://a.test"}: false, {"https://a.test", "http://a.test:443"}: false,
		{"http://a.test", "https://b.a.test"}: false, {"http://a.test:81", "https://a.test"}: false,
	} {
		equal(t, pair[0]+" trusts "+pair[1], newDialTarget(parseURL(t, pair[0])).trusts(newDialTarget(parseURL(t, pair[1]))), want)
	}
}

func wsURL(s *script) string { return strings.Replace(s.URL, "http", "ws", 1) }

// speaks accepts a WebSocket and sends messages. It passes on what it hears, and then how the socket ended.
func speaks(heard chan<- string, messages ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"flags"}})
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		for _, message := range messages {
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(message))
		}
		for err == nil {
			var message []byte
			if _, message, err = conn.Read(r.Context()); err != nil {
				message = []byte(websocket.CloseStatus(err).String())
			}
			if heard != nil {
				heard <- string(message)
			}
		}
	}
}

func TestTLS(t *testing.T) {
	for scheme, answer := range map[string]http.HandlerFunc{"https": holds(hello), "wss": speaks(nil)} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			server := unstarted(t, answer)
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			server.StartTLS()
			config := configFor(t, strings.Replace(server.URL, "https", scheme, 1), 1, "socket.io base=10ms")
			config.RootCAs = x509.NewCertPool()
			distrustful := run(t, config)
			contains(t, distrustful.awaitTransport(observe.Gone).LastError, "certificate rejected")
			distrustful.expect(observe.Rejected)

			config.RootCAs.AddCert(server.Certificate())
			f := run(t, config)
			f.awaitTransport(observe.Streaming)
			f.act(observe.Action{Kind: observe.ActionDrop, Mode: observe.DropClose})
			f.expect(observe.Accepted, observe.Closed, observe.Accepted)
		})
	}
}

func TestWebSocket(t *testing.T) {
	t.Parallel()
	heard := make(chan string, 8)
	goesAway := func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			conn.Close(websocket.StatusGoingAway, "deploy")
		}
	}
	crashes := func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			_, _, _ = conn.Read(r.Context())
			_ = conn.CloseNow()
		}
	}
	server := serve(t, status(503, "Retry-After", "7"), crashes, goesAway, speaks(heard, `{"v":3}`, `{"event":"keepalive","v":4}`, `{}`))
	config := configFor(t, wsURL(server), 1, quick)
	config.FirstMessage, config.VersionPath = "subscribe {client}", "v"
	config.Header = http.Header{"Sec-Websocket-Protocol": {"flags"}}
	f := run(t, config)

	equal(t, "Retry-After", f.expect(observe.Shed, observe.Accepted, observe.Reset, observe.Accepted, observe.Closed, observe.Accepted)[0].RetryAfter, 7000)
	equal(t, "error", f.awaitVersion("3").LastError, "stream closed by the server with code 1001 deploy")
	equal(t, "first message", <-heard, "subscribe sdk-1")
	f.act(observe.Action{Kind: observe.ActionDrop, Mode: observe.DropClose})
	equal(t, "the server's view of a clean drop", <-heard, "StatusNormalClosure")
}

func TestWebSocketRefusals(t *testing.T) {
	elsewhere := serve(t, speaks(nil))
	for want, answer := range map[string]http.HandlerFunc{
		"not a WebSocket":        holds(hello),
		"handshake is not valid": raw("HTTP/1.1 101 Switching Protocols\r\n\r\n"),
		"another host":           status(302, "Location", elsewhere.URL),
	} {
		config := configFor(t, wsURL(serve(t, answer)), 1, quick)
		config.FirstMessage = "token"
		contains(t, run(t, config).awaitTransport(observe.Gone).LastError, want)
	}
}

func TestSourceAddressesAreTakenInTurn(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has 127.0.0.2 without setting it up")
	}
	t.Parallel()
	server := serve(t, holds(hello))
	config := configFor(t, server.URL, 6, quick)
	config.SourceAddresses = []netip.Addr{netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.3")}
	run(t, config).awaitTransport(observe.Streaming)
	from := map[string]int{}
	for _, r := range server.seen() {
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		from[host]++
	}
	equal(t, "streams from each", [2]int{from["127.0.0.2"], from["127.0.0.3"]}, [2]int{3, 3})
}
