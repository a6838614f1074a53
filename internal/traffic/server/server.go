// Package server is the reference server: a feature-flag stream with every defence against a
// reconnection storm, each of which can be turned off. docs/protocol.md describes its wire protocol.
package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"stormwatch/internal/traffic/fault"
	"stormwatch/model/observe"
)

// Server is one instance, from its start to its crash or drain. A restart is a new Server on the same Origin.
type Server struct {
	config  Config
	cache   cache
	streams *fault.Registry
	metrics *metrics
}

// New returns an instance that does not listen yet.
func New(config Config) (*Server, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if config.Origin == nil {
		config.Origin = NewOrigin(config)
	}
	if config.broken(DefenceHeartbeat) {
		config.Heartbeat = 0
	}
	s := &Server{config: config, cache: cache{origin: config.Origin, ttl: config.CacheTTL}}
	s.streams = fault.NewRegistry(config.Limits)
	s.metrics = newMetrics(s)
	return s, nil
}

// Serve answers on listener until Close, the end of a Drain, or the end of ctx, which is a Close. It
// takes over the listener, and may be called once.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	return s.streams.Serve(ctx, listener, s.routes(), s.config.TLS)
}

// Close stops as a crash would: the port closes and every stream is reset.
func (s *Server) Close() { s.streams.Close() }

// Drain closes the port, ends the streams cleanly and evenly over the window, and then stops.
func (s *Server) Drain(window time.Duration) { s.streams.Drain(window) }

// Streams returns how many are open.
func (s *Server) Streams() int {
	open, _ := s.streams.Load()
	return open
}

// OutOfFiles reports whether connections are waiting because the process can open no more files.
func (s *Server) OutOfFiles() bool { return s.streams.OutOfFiles() }

// Act implements control.Target. A publish hits the streams that are open on this instance.
func (s *Server) Act(action observe.Action) (int, error) {
	if action.Kind == observe.ActionPublish {
		s.config.Origin.Publish()
		return s.Streams(), nil
	}
	return s.streams.Act(action)
}

// Metrics implements control.Target.
func (s *Server) Metrics() http.Handler { return s.metrics.handler }

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /flags/stream", s.serveSSE)
	mux.HandleFunc("GET /flags/ws", s.serveWebSocket)
	mux.HandleFunc("HEAD /flags/stream", s.serveHead)
	mux.HandleFunc("HEAD /flags/ws", s.serveHead)
	mux.HandleFunc("GET /flags/poll", s.servePoll)
	mux.HandleFunc("GET /healthz", s.serveHealth)
	mux.Handle("GET /metrics", s.Metrics())
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "Stormwatch reference server: /flags/stream /flags/ws /flags/poll /healthz /metrics")
	})
	return allowAnyPage(mux)
}

// allowAnyPage lets a browser client on any origin read the flags, which are made up and need no credentials.
func allowAnyPage(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Origin") == "" {
			next.ServeHTTP(w, r)
			return
		}
		for _, name := range []string{"Allow-Origin", "Allow-Headers", "Expose-Headers"} {
			w.Header().Set("Access-Control-"+name, "*")
		}
		if r.Method != http.MethodOptions {
			next.ServeHTTP(w, r)
		}
	})
}
