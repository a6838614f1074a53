package collectors

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/source"
	"stormwatch/internal/testkit"
)

const openPage = "stormwatch_streams_active 5\n"

func readOnce(t *testing.T, c Config, url string) string {
	t.Helper()
	c.Metrics = []string{url}
	return inWords(firstReader(t, c).Read(t.Context(), time.Now))
}

func zipped(text string) []byte {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, _ = io.WriteString(w, text)
	w.Close()
	return buffer.Bytes()
}

func TestAnswers(t *testing.T) {
	// endless repeats a piece until the reader hangs up, which it must do well before 256 MiB.
	endless := func(encoding string, piece []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", encoding)
			for sent := 0; sent < 2*fetch.MaxPageBytes; sent += len(piece) {
				if _, err := w.Write(piece); err != nil {
					return
				}
			}
		}
	}
	filler := strings.Repeat("#", 1<<20) + "\n"
	var unsqueezed bytes.Buffer
	stored, _ := gzip.NewWriterLevel(&unsqueezed, gzip.NoCompression)
	_, _ = io.WriteString(stored, filler)
	stored.Close()

	for want, handler := range map[string]http.HandlerFunc{
		"active=5": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/metrics" && r.Header.Get("Accept-Encoding") == "gzip" && strings.HasPrefix(r.Header.Get("Accept"), "text/plain") {
				w.Header().Set("Content-Encoding", "gzip")
				_, _ = w.Write(zipped(openPage))
			}
		},
		"401 Unauthorized: credentials are missing or wrong": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"404 Not Found: check the path":                      http.NotFound,
		"this is an event stream": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		},
		"closed before the answer was complete": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			_, _ = io.WriteString(w, openPage)
		},
		"not the gzip that it claims": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = io.WriteString(w, openPage)
		},
		"redirects in a loop":             func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/metrics", http.StatusFound) },
		"is larger than the limit of 128": endless("identity", []byte(filler)),
		"the limit of 128 MiB":            endless("gzip", zipped(filler)),
		"the limit of 32 MiB of gzip":     endless("gzip", unsqueezed.Bytes()),
	} {
		t.Run(want, func(t *testing.T) { expectPart(t, readOnce(t, Config{}, host(serve(t, handler))), want) })
	}
}

func TestATrickleTimesOut(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			_, _ = io.WriteString(w, openPage)
			_ = http.NewResponseController(w).Flush()
			source.Sleep(r.Context(), quick)
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 10*quick)
	defer cancel()
	expectPart(t, inWords(firstReader(t, Config{Metrics: []string{server.URL}}).Read(ctx, time.Now)), "error: no complete answer within")
}

func TestCredentials(t *testing.T) {
	var seen atomic.Value
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			if _, secret, _ := r.BasicAuth(); secret == "hunter2" {
				w.Header().Set("Content-Type", "application/json")
				_, _ = io.WriteString(w, `{"access_token": "granted", "token_type": "Bearer"}`)
			}
			return
		}
		seen.Store(r.Header.Get("Authorization") + r.Header.Get("X-Tenant"))
		_, _ = io.WriteString(w, openPage)
	})
	file := func(text string) string { return testkit.WriteFile(t, "secret", text) }
	t.Setenv("SECRET", "hunter2")
	sent := func(a Auth, url string) any {
		expectPart(t, readOnce(t, Config{Auth: a}, url), "active=5")
		return seen.Load()
	}
	const basic = "Basic YTpiOmM=" // a:b:c
	expect(t, sent(Auth{}, server.URL), "")
	expect(t, sent(Auth{}, "http://a:b%3Ac@"+host(server)), basic)
	expect(t, sent(Auth{BasicAuthFile: file("a:b:c\r\n")}, server.URL), basic)
	expect(t, sent(Auth{Headers: []string{"authorization: " + basic}}, server.URL), basic)
	expect(t, sent(Auth{Headers: []string{"Authorization: Bearer ${SECRET}"}}, server.URL), "Bearer hunter2")
	expect(t, sent(Auth{Headers: []string{" x-tenant : ${SECRET} "}}, server.URL), "hunter2")
	oauth := fmt.Sprintf("oauth2: {client_id: me, client_secret: '${SECRET}', token_url: '%s/token'}", server.URL)
	expect(t, sent(Auth{HTTPConfigFile: file(oauth)}, server.URL), "Bearer granted")

	t.Setenv(BearerTokenVariable, "from-env")
	expect(t, sent(Auth{}, server.URL), "Bearer from-env")
	expect(t, sent(Auth{BearerTokenFile: file("from-file\r\n")}, server.URL), "Bearer from-file")
	expect(t, sent(Auth{BearerTokenFile: file("\ufefffrom-notepad")}, server.URL), "Bearer from-notepad")

	// A health URL is often the public front door.
	if _, err := firstReader(t, Config{Health: []string{server.URL}}).Read(t.Context(), time.Now); err != nil || seen.Load() != "" {
		t.Errorf("the health check sent %q: %v", seen.Load(), err)
	}
}

func TestCredentialsStayOnTheirHost(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away":
			http.Redirect(w, r, elsewhere.URL+"/login?state=hunter2", http.StatusFound)
		case "/moved":
			http.Redirect(w, r, "/metrics", http.StatusMovedPermanently)
		default:
			if r.Header.Get("X-Key") == "hunter2" {
				_, _ = io.WriteString(w, openPage)
			}
		}
	})
	c := Config{Auth: Auth{Headers: []string{"X-Key: hunter2"}}}
	expectPart(t, readOnce(t, c, server.URL+"/moved"), "active=5")
	expect(t, readOnce(t, c, server.URL+"/away?key=hunter2"), "error: redirects to "+elsewhere.URL+", perhaps a login page: pass credentials, or give the final URL")
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.PeerCertificates) == 0 {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprintf(w, "stormwatch_streams_active 5\nstormwatch_flags_version{hash=%q} 1\n", r.TLS.ServerName+" "+r.Host)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	pemFile := func(kind string, der []byte) string {
		return testkit.WriteFile(t, "tls.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	certificate := pemFile("CERTIFICATE", server.Certificate().Raw)
	mutual := Config{Auth: Auth{CAFile: certificate, CertFile: certificate, KeyFile: pemFile("PRIVATE KEY", key)}, Interval: quick}

	expectPart(t, readOnce(t, Config{}, server.URL), "--source-ca")
	expectPart(t, readOnce(t, Config{Auth: Auth{CAFile: certificate}}, server.URL), "403 Forbidden")
	expectPart(t, readOnce(t, mutual, server.URL), "active=5")

	// A pod that was found by its address still has the certificate, and the virtual host, of the name.
	name := strings.Replace(host(server), "127.0.0.1", "example.com", 1)
	mutual.Metrics = []string{"dns+https://" + name}
	reading := runAll(t, withDNS(build(t, mutual), newDNS("127.0.0.1"))).await(t, "a reading", isReading).Reading
	expect(t, reading.Hash, "example.com "+name)
}
