package fleet

import (
	"bytes"
	"compress/gzip"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

const engineIOGreeting = `0{"sid":"a","pingInterval":25000,"pingTimeout":20000}`

func TestAnOpenSocketIsPendingUntilItIsSubscribed(t *testing.T) {
	t.Parallel()
	url := wsURL(serve(t, speaks(nil, engineIOGreeting)))
	f := run(t, speaking(t, "socket.io", url, 1, "fixed connect_timeout=1h"))
	pending := f.await("pending", func(c observe.ClientReport) bool { return c.PendingSince != 0 })
	equal(t, "transport and protocol", string(pending.Transport)+" "+pending.Protocol, "waiting socket.io")

	f = run(t, speaking(t, "socket.io", url, 1, "fixed base=1h connect_timeout=300ms"))
	equal(t, "abandoned", f.expect(observe.Failed)[0].Abandoned, true)
	equal(t, "still pending", f.page().Clients[0].PendingSince, 0)
}

func TestAProtocolThatWasNotNamedIsRecognised(t *testing.T) {
	for flag, c := range map[string]struct {
		path   string
		server http.HandlerFunc
	}{
		"socket.io": {"/", speaks(nil, engineIOGreeting)}, "nats": {"/", speaks(nil, "INFO {}\r\n")},
		"actioncable": {"/", speaks(nil, `{"type":"welcome"}`)}, "mqtt": {"/mqtt", speaks(nil)},
	} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			f := runOne(t, wsURL(serve(t, c.server))+c.path, "socket.io")
			contains(t, f.awaitTransport(observe.Gone).LastError, "add --protocol "+flag)
		})
	}
	config := configFor(t, wsURL(serve(t, speaks(nil, `{"type":"welcome"}`)))+"/cable", 1, quick)
	config.Plain = true
	run(t, config).awaitTransport(observe.Streaming)
}

func TestFlagsThatDoNotGoTogether(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"give --subscribe with a topic": func(c *Config) { c.Subscribe = nil },
		"--subscribe is empty":          func(c *Config) { c.Subscribe = []string{""} },
		"need --protocol":               func(c *Config) { c.Protocol = nil },
		"not a JSON object":             func(c *Config) { c.ConnectPayload = "secret" },
		`unknown key "pasword"`:         func(c *Config) { c.ConnectPayload = `{"pasword":"secret"}` },
		"{token} needs --login":         func(c *Config) { c.ConnectPayload = `{"password":"{token}"}` },
		"are for SSE":                   func(c *Config) { c.HTTP2 = true },
		"its own first message":         func(c *Config) { c.FirstMessage = "secret" },
		"does not run over nats://":     func(c *Config) { c.Stream.Scheme = "nats" },
	} {
		config := speaking(t, "mqtt", "ws://127.0.0.1:0", 1, quick, "flags")
		change(&config)
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// tokenService numbers the tokens that it gives out.
func tokenService() http.HandlerFunc {
	var issued atomic.Int32
	return func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"data":{"token":"secret+%d"}}`, issued.Add(1))
	}
}

func TestATokenIsKeptUntilItIsRefused(t *testing.T) {
	t.Parallel()
	login := serve(t, status(503), tokenService())
	server := serve(t, ends(hello), status(401), ends(hello), status(401), status(401))
	config := configFor(t, server.URL, 1, quick)
	config.Header = http.Header{"X-Key": {"for the stream"}}
	config.Login = &Login{URL: parseURL(t, login.URL), Body: `{"user":"{client}"}`, TokenPath: "data.token"}
	f := run(t, config)
	f.awaitTransport(observe.Gone) // the third token was refused while new

	var sent []string
	for _, r := range server.seen() {
		sent = append(sent, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer secret+"))
	}
	equal(t, "tokens sent", strings.Join(sent, " "), "1 1 2 2 3")
	equal(t, "login", login.seen()[0].Method+login.seen()[0].Header.Get("X-Key"), "POST")
	equal(t, "the first login", f.events(observe.EventLogin, 4)[0].Outcome, observe.Shed)
	equal(t, "the stream's sheds", f.page().Shed, 0)
	contains(t, f.Status(), "; 4 logins, 1 failed")
}

func TestATokenIsRenewedInBandAndNeverShown(t *testing.T) {
	t.Parallel()
	heard := make(chan string, 20)
	server := serve(t,
		speaks(heard, engineIOGreeting, `40{"sid":"b"}`), speaks(heard, engineIOGreeting, `44{"message":"token secret+1 has expired"}`),
		speaks(heard, engineIOGreeting, `40{"sid":"b"}`))
	config := speaking(t, "socket.io", server.URL+"/?t={token}", 1, quick)
	config.ConnectPayload = `{"jwt":"{token}"}`
	config.Login = &Login{URL: parseURL(t, serve(t, tokenService()).URL), TokenPath: "data.token"}
	f := run(t, config)
	equal(t, "auth", <-heard, `40{"jwt":"secret+1"}`)
	f.awaitTransport(observe.Streaming)
	f.act(observe.Action{Kind: observe.ActionDrop})
	equal(t, "reason", f.events(observe.EventAttempt, 3)[1].Reason, "connect_error: token *** has expired")
	equal(t, "query", server.seen()[2].FormValue("t"), "secret+2")
	if page := string(must(json.Marshal(f.page()))) + f.Status(); strings.Contains(page, "secret") {
		t.Errorf("a token shows in %s", page)
	}
}

func TestAnAnswerWithNoTokenIsNotQuoted(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]string{"": "--token-from json:", "token": "no token at json:token"} {
		config := configFor(t, serve(t, hangs).URL, 1, quick)
		config.Login = &Login{URL: parseURL(t, serve(t, tokenService()).URL), TokenPath: path}
		f := run(t, config)
		problem := f.awaitTransport(observe.Gone).LastError
		contains(t, problem, want)
		equal(t, "quoted", strings.Contains(problem, "secret"), false)
		equal(t, "ramping", f.page().Ramping, false)
	}
}

func TestStreamsThatOpenByPostOrOverHTTP2(t *testing.T) {
	for _, version := range []string{"HTTP/1.1", "HTTP/2.0", "HTTP/2.0 with TLS"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			server := unstarted(t, status(503), status(307, "Location", "/moved"), func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				holds(fmt.Sprintf("id: %s %s %s %s\ndata: x\n\n", r.Proto, r.Method, r.Header.Get("Content-Type"), body))(w, r)
			})
			config := configFor(t, "", 1, quick)
			config.Body, config.HTTP2 = `{"as":"{client}"}`, version != "HTTP/1.1"
			if server.EnableHTTP2 = strings.HasSuffix(version, "TLS"); server.EnableHTTP2 {
				server.StartTLS()
				config.RootCAs = x509.NewCertPool()
				config.RootCAs.AddCert(server.Certificate())
			} else {
				server.Config.Protocols = new(http.Protocols)
				server.Config.Protocols.SetHTTP1(true)
				server.Config.Protocols.SetUnencryptedHTTP2(true)
				server.Start()
			}
			config.Stream = parseURL(t, server.URL)
			f := run(t, config)
			f.awaitVersion(version[:8] + ` POST application/json {"as":"sdk-1"}`)
			f.act(observe.Action{Kind: observe.ActionDrop})
			f.expect(observe.Shed, observe.Accepted, observe.Reset, observe.Accepted)
		})
	}
}

func TestGzipThatIsNeverFlushedIsSilent(t *testing.T) {
	t.Parallel()
	flush := make(chan struct{}, 1)
	f := runOne(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		status(200, "Content-Type", "text/event-stream", "Content-Encoding", "gzip")(w, r)
		zipped := gzip.NewWriter(w)
		_, _ = io.WriteString(zipped, "id: 7\ndata: x\n\n")
		http.NewResponseController(w).Flush()
		select {
		case <-flush:
			zipped.Flush()
			holds("")(w, r)
		case <-r.Context().Done():
		}
	}).URL, quick)
	client := f.awaitTransport(observe.Streaming)
	equal(t, "encoding", client.Encoding, "gzip")
	equal(t, "silent", client.SilentSince != 0, true)
	flush <- struct{}{}
	equal(t, "silent after the flush", f.awaitVersion("7").SilentSince, 0)
}

func TestALossCanLeaveTwoStreams(t *testing.T) {
	t.Parallel()
	server := serve(t, holds(hello))
	f := runOne(t, server.URL, quick+"duplicate=100%")
	f.awaitTransport(observe.Streaming)
	for _, accepted := range []int64{3, 5} {
		f.act(observe.Action{Kind: observe.ActionDrop})
		testkit.Eventually(t, "both streams", func() bool { return f.page().Accepted == accepted })
		page := f.page()
		equal(t, "streams, clients and the client's streams", [3]int{int(page.Streams), len(page.Clients), page.Clients[0].Streams}, [3]int{2, 1, 2})
	}
	equal(t, "requests", len(server.seen()), 5)
}

func TestAProtocolsDefaultProfileExists(t *testing.T) {
	for _, name := range protocol.Names() {
		if profile := must(protocol.Lookup(name)).Profile; profile != "" {
			configFor(t, "", 1, profile)
		}
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add([]byte("HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\nhi\r\nA\r\n0123456789\r\n0\r\n\r\n"))
	f.Add([]byte("HTTP/1.1 200 OK\nContent-Length: 2\n\nhi there"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		if bytes.Contains(bytes.ToLower(wire), []byte("location")) {
			t.Skip("a redirect would be dialled")
		}
		read := func(piece int) string {
			h := &collector{}
			h.call = &call{client: &client{fleet: &Fleet{}}, handler: h, request: &request{}}
			for part := range slices.Chunk(wire, piece) {
				h.call.take(part, nil)
			}
			h.call.take(nil, io.EOF)
			return h.String()
		}
		equal(t, "a byte at a time", read(1), read(len(wire)+1))
	})
}

// collector is a handler that keeps a body, and how it ended.
type collector struct {
	strings.Builder
	call *call
}

func (*collector) answered(*http.Response) {}
func (*collector) alarm(time.Duration)     {}

func (c *collector) received(data []byte) error {
	c.Write(data)
	return nil
}

func (c *collector) ended(err error) {
	c.call.hangUp(false)
	c.WriteString(err.Error())
}
