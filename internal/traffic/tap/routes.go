package tap

import (
	"cmp"
	"net/http"
	"strings"
	"sync"

	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/sse"
)

const maxRoutes = 1000

// streamRoutes remembers the requests that got an event stream without asking for one, as curl's and many
// hand-written clients' do. The next such request is then known for an attempt even if it is refused.
type streamRoutes struct {
	mu    sync.Mutex
	known map[string]bool
	// protocols holds those that the first message of a WebSocket has given away.
	protocols map[string]*protocol.Protocol
}

// routeOf is hashed, because a path can hold a token.
func routeOf(r *http.Request) string {
	return digest(r.Method + " " + r.URL.Path + " " + r.Header.Get("Accept"))
}

func (s *streamRoutes) learn(r *http.Request) {
	// Such a client takes a stream or a plain answer, as the server pleases.
	if strings.Contains(r.Header.Get("Accept"), sse.ContentType) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known == nil || len(s.known) >= maxRoutes {
		s.known = map[string]bool{}
	}
	s.known[routeOf(r)] = true
}

func (s *streamRoutes) learnProtocol(r *http.Request, p *protocol.Protocol) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.protocols == nil || len(s.protocols) >= maxRoutes {
		s.protocols = map[string]*protocol.Protocol{}
	}
	s.protocols[routeOf(r)] = p
}

// protocolOf returns what is spoken on a WebSocket or a long poll, as far as is known before its first message.
func (t *Tap) protocolOf(r *http.Request, subprotocols string) *protocol.Protocol {
	if t.config.Protocol != nil || t.config.Plain {
		return t.config.Protocol
	}
	route := routeOf(r)
	t.routes.mu.Lock()
	defer t.routes.mu.Unlock()
	p := cmp.Or(protocol.ByHandshake(r.URL, subprotocols), t.routes.protocols[route])
	if p != nil {
		t.recognised.Store(p)
	}
	return p
}

// Recognised returns a protocol that the tap follows without having been told, or nil.
func (t *Tap) Recognised() *protocol.Protocol { return t.recognised.Load() }

// wantsSSE reports whether a request is an attempt at an event stream.
func (s *streamRoutes) wantsSSE(r *http.Request) bool {
	accept := strings.ToLower(r.Header.Get("Accept"))
	switch {
	case r.Method == http.MethodHead || r.Method == http.MethodOptions:
		return false
	case accept == sse.ContentType, r.Method == http.MethodGet && strings.Contains(accept, sse.ContentType):
		return true
	}
	route := routeOf(r)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.known[route]
}

func wantsWebSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

func isEventStream(response *http.Response) bool {
	return protocol.IsEventStream(response.StatusCode, response.Header) && response.Request.Method != http.MethodHead
}
