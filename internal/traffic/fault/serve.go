package fault

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"stormwatch/model/observe"
)

const (
	headerTimeout  = 30 * time.Second
	idleConnection = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// flushGrace is how long the ends of drained responses get to leave.
	flushGrace = time.Second
)

// Serve answers on listener, over TLS if secure is not nil, until Close, the end of a Drain, or the end of
// ctx, which is a Close. It takes over the listener, and may be called once.
func (r *Registry) Serve(ctx context.Context, listener net.Listener, handler http.Handler, secure *tls.Config) error {
	server := &http.Server{
		Handler:           r.unlessDown(handler),
		TLSConfig:         secure.Clone(),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleConnection,
		MaxHeaderBytes:    maxHeaderBytes,
		// A storm is thousands of broken handshakes, and the dashboard may share this terminal.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, socketKey{}, conn)
		},
	}
	port := NewPort(listener)
	defer port.Close()
	r.mu.Lock()
	if r.stopping.Err() != nil {
		r.mu.Unlock()
		return nil
	}
	r.port, r.server = port, server
	r.syncPort()
	r.mu.Unlock()

	defer r.Close()
	defer context.AfterFunc(ctx, r.Close)()
	// A Close that was already under way has not seen this server.
	defer context.AfterFunc(r.stopping, func() { _ = server.Close() })()
	var err error
	if secure != nil {
		err = server.ServeTLS(port, "", "")
	} else {
		err = server.Serve(port)
	}
	if errors.Is(err, http.ErrServerClosed) {
		<-r.stopping.Done()
		return nil
	}
	return err
}

// unlessDown extends an outage at the socket to connections that were already open.
func (r *Registry) unlessDown(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.Down() {
			Abort(request)
		}
		next.ServeHTTP(w, request)
	})
}

// OutOfFiles reports whether connections are waiting, unseen, because the process can open no more files.
func (r *Registry) OutOfFiles() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.port != nil && r.port.outOfFiles()
}

// PortError says why the port is still closed after an outage, or is nil. It keeps trying to open.
func (r *Registry) PortError() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.port == nil {
		return nil
	}
	r.port.mu.Lock()
	defer r.port.mu.Unlock()
	return r.port.reopenError
}

func (r *Registry) syncPort() {
	if r.port != nil {
		r.port.Refuse(r.draining || r.socketOutage())
	}
}

// Close stops as a crash would: the port closes and every stream is reset. It returns once they have ended.
func (r *Registry) Close() {
	server := r.cutEverything(observe.DropReset)
	if server != nil {
		_ = server.Close()
	}
	r.stop()
}

// Drain closes the port, ends the streams cleanly and evenly over the window, and then stops.
func (r *Registry) Drain(window time.Duration) {
	r.mu.Lock()
	r.draining = true
	r.syncPort()
	streams, _ := r.choose(observe.Action{})
	r.mu.Unlock()

	start := time.Now()
	for i, s := range streams {
		if s.ctx.Err() != nil {
			continue
		}
		select {
		case <-time.After(turn(i, len(streams), window) - time.Since(start)):
		case <-s.ctx.Done():
		}
		r.mu.Lock()
		s.cut(observe.DropClose)
		r.mu.Unlock()
	}
	if server := r.cutEverything(observe.DropClose); server != nil {
		ctx, cancel := context.WithTimeout(r.stopping, flushGrace)
		defer cancel()
		_ = server.Shutdown(ctx) // Close takes what is left
	}
	r.Close()
}

// cutEverything refuses all arrivals for good and waits for the handlers of the streams to end.
func (r *Registry) cutEverything(mode observe.DropMode) *http.Server {
	r.mu.Lock()
	r.draining = true
	r.syncPort()
	for s := range r.streams {
		s.cut(mode)
	}
	r.heal()
	server := r.server
	r.mu.Unlock()

	ended := make(chan struct{})
	go func() {
		r.handlers.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(cutGrace[mode] + flushGrace): // a stuck HTTP/2 stream ends only with its connection
	}
	return server
}
