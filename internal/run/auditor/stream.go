package auditor

import (
	"io"
	"net"
	"sync"
	"time"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/traffic/fault"
)

// stream is an accepted attempt, on all the connections that it takes.
type stream struct {
	front *front
	hint  time.Duration
	// negotiated is set if it began with a request of SignalR's.
	negotiated bool
	// live, left and failed are closed when it is subscribed, the client has closed it, and the server has refused or ended it.
	live, left, failed chan struct{}

	mu sync.Mutex
	follower
	links []*link
	// main is the connection that stays open, once there is one.
	main          *link
	carrier       audit.Carrier
	silent, ended bool
	lastByte      time.Time
	err           error
}

// link is one connection of a stream, on both sides.
type link struct {
	*exchange
	server net.Conn
	// out writes to the client. farewell returns the bytes of a clean end, or false in the middle of a message.
	out      io.Writer
	farewell func() ([]byte, bool)
}

// open passes an attempt on to the server. An SSE stream gets a retry: field if hint is not 0.
func (f *front) open(x *exchange, hint time.Duration) *stream {
	s := &stream{
		front: f, hint: hint, negotiated: x.request != nil && x.isNegotiation(), carrier: x.carrier(),
		live: make(chan struct{}), left: make(chan struct{}), failed: make(chan struct{}),
	}
	s.follower = follower{stream: s, protocol: f.upstream.protocol, resumed: f.presentsCursor(x)}
	f.mu.Lock()
	f.current = s
	f.mu.Unlock()
	go s.carry(x)
	return s
}

// locked runs do under the stream's lock.
func (s *stream) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// signal closes a channel once. The lock must be held.
func signal(c chan struct{}) {
	if !isClosed(c) {
		close(c)
	}
}

// fail needs the lock. A server that misses a silenced client is not at fault.
func (s *stream) fail(err error) {
	if s.err == nil && !s.silent && !s.ended && !isClosed(s.left) {
		s.err = err
		close(s.failed)
	}
}

func (s *stream) failure() error { return s.err } // written before failed is closed

func (s *stream) facts() (carrier audit.Carrier, gaveCursor, resumed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.carrier, s.gaveCursor, s.resumed
}

// isHeld reports whether the client keeps a connection open for the stream.
func (s *stream) isHeld() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.main != nil && !s.ended && s.err == nil && !isClosed(s.left)
}

// silence stops every byte in both directions, and returns when the client got its last.
func (s *stream) silence() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.silent = true
	return s.lastByte
}

// end stops the relaying, and returns the connections that are now the caller's to close.
func (s *stream) end() (links []*link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	links, s.links, s.ended = s.links, nil, true
	return links
}

func (s *stream) reset() {
	for _, l := range s.end() {
		l.reset()
		fault.Reset(l.server)
	}
}

// closeCleanly ends the stream between two messages, as a server that is shutting down does.
func (s *stream) closeCleanly() {
	for tries, done := 0, false; !done && tries < 100; tries++ {
		s.locked(func() {
			var farewell []byte
			if done = s.main == nil; done {
				return
			}
			if farewell, done = s.main.farewell(); done {
				s.ended = true
				_, _ = s.main.conn.Write(farewell) // a client that has left needs none
			}
		})
		if !done {
			time.Sleep(10 * time.Millisecond)
		}
	}
	// To close with the client's reply unread would be a reset.
	select {
	case <-s.left:
	case <-time.After(100 * time.Millisecond):
	}
	for _, l := range s.end() {
		_ = l.conn.Close()
		_ = l.server.Close()
		l.forget()
	}
}
