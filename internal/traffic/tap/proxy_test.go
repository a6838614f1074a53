package tap

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/policy"
	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
	"stormwatch/model/observe"
)

func TestAnOrdinaryRequestPassesUnchangedAndUnreported(t *testing.T) {
	tap := start(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Set-Cookie", "a=b")
		w.Header()["Content-Type"] = nil
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprintf(w, "%s %s %s %v", r.Method, r.RequestURI, body, r.Header)
	}))
	tap.act(`{"kind": "outage", "status": 503}`)
	request, _ := http.NewRequest(http.MethodPut, tap.url+"/a%2Fb//c?x=1;y=%zz", strings.NewReader("body"))
	request.Header = http.Header{"Accept-Encoding": {"br"}, "Authorization": {"t"}, "X-Forwarded-For": {"10.0.0.1"}, "User-Agent": {""}}
	response, err := streamtest.Client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	want(t, "the request", string(body),
		"PUT /a%2Fb//c?x=1;y=%zz body map[Accept-Encoding:[br] Authorization:[t] Content-Length:[4] X-Forwarded-For:[10.0.0.1]]")
	want(t, "the answer", fmt.Sprint(response.StatusCode, response.Header["Set-Cookie"], response.Header["Content-Type"]), "418 [a=b] []")
	want(t, "clients", len(tap.Clients("", "").Clients), 0)
}

func TestAPathInTheUpstreamURLAndTheHostHeader(t *testing.T) {
	upstream := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, r.URL.Path) })
	tap := start(t, upstream+"/api")
	for path, reaches := range map[string]string{"/": "/api", "/api": "/api", "/api/sse": "/api/sse", "/sse": "/api/sse", "/apis": "/api/apis"} {
		got, _ := streamtest.Get(t, tap.url+path).Rest()
		want(t, path, "http://"+got, upstream+reaches)
	}
	tap = start(t, upstream, func(c *Config) { c.KeepHost = true })
	got, _ := streamtest.Get(t, tap.url).Rest()
	want(t, "with the host kept", "http://"+got, tap.url+"/")
}

func TestAnswersThatAreNotStreamsAreReportedAndPassedOn(t *testing.T) {
	tap := start(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		var status int
		_, _ = fmt.Sscanf(r.URL.Path, "/%d", &status)
		w.Header().Set("Date", "Mon, 05 Jan 2026 14:00:00 GMT")
		w.Header().Set("Retry-After", r.Header.Get("Ask"))
		w.WriteHeader(status)
	}))
	for _, step := range []struct {
		status int
		ask    string
	}{{503, "7"}, {429, "Mon, 05 Jan 2026 14:00:09 GMT"}, {410, "soon"}, {307, ""}, {401, "-1"}, {200, ""}} {
		got := streamtest.Get(t, fmt.Sprint(tap.url, "/", step.status), "Accept: text/event-stream", "Ask: "+step.ask, "Last-Event-ID: 4")
		want(t, "status", got.StatusCode, step.status)
	}
	events := tap.wantEvents("attempt shed", "attempt shed", "attempt expired", "attempt rejected", "attempt rejected")
	for i, wait := range []observe.Millis{7000, 9000, 0, 0} {
		want(t, "Retry-After", events[i].RetryAfter, wait)
		want(t, "cursor", events[i].Cursor, "4")
	}
}

func TestADeadUpstreamGivesAStreamNoAnswer(t *testing.T) {
	tap := start(t, "http://"+testkit.FreeAddress(t))
	_, err := streamtest.Try(t, streamtest.Client, http.MethodGet, tap.url, "Accept: text/event-stream")
	want(t, "a stream", streamtest.Ending(err), "reset")
	want(t, "a page", streamtest.Get(t, tap.url).StatusCode, http.StatusBadGateway)
	tap.wantEvents("attempt failed")
}

func TestAClientThatSendsNoAcceptHeaderIsStillAStream(t *testing.T) {
	upstream, feeds := serveFeeds(t)
	tap := start(t, upstream)
	tap.act(`{"kind": "outage", "status": 503}`)
	for range 2 {
		want(t, "status", streamtest.Get(t, tap.url).StatusCode, 503)
	}
	tap.wantEvents("attempt shed", "attempt shed")
	want(t, "the first request's connection", ending(<-feeds), "clean")
	want(t, "later requests that reached the upstream", len(feeds), 0)
}

func TestShedWithRetryRewordsEveryShedForAnyOrigin(t *testing.T) {
	tap := start(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "9")
		w.WriteHeader(http.StatusServiceUnavailable)
	}), func(c *Config) {
		c.ShedWith, c.RetryAfter = policy.ShedRetry, input.Span{Min: 2 * time.Second, Max: 2 * time.Second}
	})
	shed := streamtest.Open(t, tap.url, "Origin: http://app.test")
	shed.Expect("retry: 9000\n\n")
	want(t, "allowed origin", shed.Header.Get("Access-Control-Allow-Origin"), "http://app.test")

	tap.act(`{"kind": "outage", "status": 503}`)
	streamtest.Open(t, tap.url).Expect("retry: 2000\n\n")
	want(t, "a WebSocket", streamtest.Get(t, tap.url, "Upgrade: websocket").StatusCode, 503)
	tap.act(`{"kind": "outage", "status": 401}`)
	want(t, "a status that is no shed", streamtest.Get(t, tap.url, "Accept: text/event-stream").StatusCode, 401)
	events := tap.wantEvents("attempt shed", "attempt shed", "attempt shed", "attempt rejected")
	want(t, "hint", events[0].RetryHint, 9000)
}

func TestPollsOnTheNamedPath(t *testing.T) {
	tap := start(t, serve(t, func(http.ResponseWriter, *http.Request) {}), func(c *Config) { c.PollPath = " flags/poll" })
	streamtest.Get(t, tap.url+"/flags")
	streamtest.Get(t, tap.url+"/flags/poll?cursor=8", "X-Client-Id: a", "User-Agent: okhttp/4.12.0")
	tap.wantEvents("poll accepted")
	want(t, "the client", tap.Clients("", "").Clients[0], observe.ClientReport{ID: "a", Cohort: "okhttp", Transport: observe.Polling, Version: "8", VersionIs: observe.VersionEventID})
}

func TestTLSOnBothSides(t *testing.T) {
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "id: 3\ndata: x\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))
	upstream.EnableHTTP2, upstream.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	upstream.Config.ErrorLog = quiet
	upstream.StartTLS()
	defer upstream.Close()
	tap := start(t, upstream.URL, func(c *Config) {
		c.TLS, c.RootCAs = &tls.Config{Certificates: upstream.TLS.Certificates}, x509.NewCertPool()
		c.RootCAs.AddCert(upstream.Certificate())
	})
	stream, err := streamtest.Try(t, upstream.Client(), http.MethodGet, tap.url, "Accept: text/event-stream")
	if err != nil {
		t.Fatal(err)
	}
	want(t, "protocol", stream.Proto, "HTTP/2.0")
	stream.Expect("id: 3\ndata: x\n\n")
	stream.Body.Close()
	tap.wantEvents("attempt accepted", "end left")

	distrustful := start(t, upstream.URL)
	page, _ := streamtest.Get(t, distrustful.url).Rest()
	want(t, "the page names the certificate", strings.Contains(page, "certificate"), true)
}

func TestNoSecretOrPayloadIsReported(t *testing.T) {
	for _, source := range []string{"cookie:user", "header:Authorization", "query:access_token", "header:X-Long"} {
		upstream, feeds := serveFeeds(t)
		tap := start(t, upstream, func(c *Config) { _ = c.ClientID.UnmarshalText([]byte(source)) })
		for _, who := range []string{"hunter2", "hunter3"} {
			stream := streamtest.Open(t, tap.url+"/hunter?access_token="+who, "Cookie: user="+who, "Authorization: "+who, "X-Long: "+strings.Repeat(who, 20))
			(<-feeds).send("data: hunter\n\n")
			stream.Block()
		}
		page := tap.Clients("", "")
		if text, _ := json.Marshal(page); strings.Contains(string(text), "hunter") || len(page.Clients) != 2 {
			t.Errorf("%s: %s", source, text)
		}
	}
}

func TestCohorts(t *testing.T) {
	const webKit = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
	for agent, cohort := range map[string]string{
		"": "unknown", "node": "node", "Go-http-client/1.1": "Go-http-client", "Flags SDK/2": "Flags",
		webKit + "HeadlessChrome/156.0.0.0 Safari/537.36":          "Chrome",
		webKit + "Chrome/156.0.0.0 Safari/537.36 Edg/156.0.0.0":    "Edge",
		webKit + "Version/18.0 Safari/605.1.15":                    "Safari",
		"Mozilla/5.0 (X11; rv:140.0) Gecko/20100101 Firefox/140.0": "Firefox",
	} {
		want(t, agent, cohortOf(&http.Request{Header: http.Header{"User-Agent": {agent}}}), cohort)
	}
}
