package tap

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"
)

const (
	connectTimeout = 10 * time.Second
	maxHeaderBytes = 256 << 10
	// A stream holds its buffer for as long as it is open, so this is a quarter of ReverseProxy's own.
	bufferBytes = 8 << 10
)

// upstream is the way to the real server.
type upstream struct {
	url       url.URL
	keepHost  bool
	transport *http.Transport
	buffers   sync.Pool
}

func newUpstream(config Config) *upstream {
	u := &upstream{url: *config.Upstream, keepHost: config.KeepHost}
	u.url.Scheme = strings.Replace(u.url.Scheme, "ws", "http", 1)
	// HTTP/1.1 only: with a connection per stream, the server feels the storm as it would without the tap.
	u.transport = &http.Transport{
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        &tls.Config{RootCAs: config.RootCAs},
		TLSHandshakeTimeout:    connectTimeout,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	return u
}

// rewrite aims a request at the upstream, and puts back what ReverseProxy strips.
func (u *upstream) rewrite(r *httputil.ProxyRequest) {
	// A path in the upstream URL is a prefix for requests that do not have it already.
	prefix := strings.TrimSuffix(u.url.Path, "/")
	switch path := r.In.URL.Path; {
	case path == "/":
		r.Out.URL.Path, r.Out.URL.RawPath = u.url.Path, u.url.RawPath
	case path != prefix && !strings.HasPrefix(path, prefix+"/"):
		r.SetURL(&u.url)
	}
	r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = u.url.Scheme, u.url.Host, r.In.URL.RawQuery
	r.Out.Host = ""
	if u.keepHost {
		r.Out.Host = r.In.Host
	}
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, sent := r.In.Header[name]; sent {
			r.Out.Header[name] = values
		}
	}
}

// Get implements httputil.BufferPool.
func (u *upstream) Get() []byte {
	if buffer, ok := u.buffers.Get().(*[bufferBytes]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferBytes)
}

// Put implements httputil.BufferPool.
func (u *upstream) Put(buffer []byte) { u.buffers.Put((*[bufferBytes]byte)(buffer)) }
