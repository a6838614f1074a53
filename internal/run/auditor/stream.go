package auditor

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/protocol"
	"stormwatch/internal/traffic/fault"
	"stormwatch/internal/traffic/follow"
)

// stream is an accepted attempt, on all the connections that it takes.
type stream struct {
	front *front
	treatment
	// negotiated is set if it began with a request of SignalR's.
	negotiated bool
	// live, left and failed are closed when it is subscribed, the client has closed it, and the server has refused or ended it.
	live, left, failed chan struct{}
	// saidBusy is closed when the client has been refused in its own protocol.
	saidBusy chan struct{}

	mu sync.Mutex
	heard
	amnesia *amnesia
	links   []*link
	// main is the connection that stays open, once there is one.
	main          *link
	carrier       audit.Carrier
	silent, ended bool
	// lastByte is when the client was last sent anything.
	lastByte, clientsLastByte time.Time
	longestMute               time.Duration
	// err is written before failed is closed. serversWords is set if the server has ended the stream.
	err          error
	serversWords string
}

// treatment is what is done to a stream on its way. Its zero value is nothing.
type treatment struct {
	// hint is a retry: field for SSE.
	hint time.Duration
	// forget has the server seem to have lost the client's session.
	forget bool
	// busy, if set, is the protocol in which the client is refused.
	busy *protocol.Protocol
}

// link is one connection of a stream, on both sides.
type link struct {
	*exchange
	server net.Conn
	// out writes to the client. farewell returns the bytes of a clean end, or false in the middle of a message.
	out      io.Writer
	farewell func(code int) ([]byte, bool)
}

// open passes an attempt on to the server.
func (f *front) open(x *exchange, t treatment) *stream {
	s := &stream{
		front: f, treatment: t, negotiated: x.request != nil && x.isNegotiation(), carrier: x.carrier(),
		live: make(chan struct{}), left: make(chan struct{}), failed: make(chan struct{}), saidBusy: make(chan struct{}),
		heard: heard{resumed: f.presentsCursor(x)}, lastByte: time.Now(), clientsLastByte: time.Now(),
	}
	if t.forget {
		s.amnesia = &amnesia{}
	}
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
func (s *stream) fail(err error, serversWords string) {
	if s.err == nil && !s.silent && !s.ended && !isClosed(s.left) {
		s.err, s.serversWords = err, serversWords
		close(s.failed)
	}
}

// sent notes that one side has just sent something. The lock must be held.
func (s *stream) sent(by follow.Side) {
	if by == follow.Server {
		s.lastByte = time.Now()
		return
	}
	s.longestMute, s.clientsLastByte = max(s.longestMute, time.Since(s.clientsLastByte)), time.Now()
}

// loss says how a stream has ended of itself, as a fact and as an error. The fact is nil if it was the audit that failed.
func (s *stream) loss() (*audit.Loss, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	loss := &audit.Loss{ByClient: s.err == nil, Why: s.serversWords, CloseCode: s.closeCode, Quiet: time.Since(s.lastByte), Mute: time.Since(s.clientsLastByte)}
	if s.follower != nil {
		hasProtocol := s.follower.Protocol() != nil
		s.follower.Agreement(func(a *protocol.Agreement) {
			loss.ByClient, loss.WrongServer = loss.ByClient || a.Leaving, s.front.upstream.reference != nil && (hasProtocol || a.Pinged)
		})
	}
	switch {
	case loss.ByClient:
		return loss, errors.New("the client closed a healthy stream: it must keep running, and keep its stream open")
	case s.serversWords == "":
		return nil, s.err
	}
	return loss, s.err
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
	if s.follower != nil {
		s.follower.Stop()
	}
	return links
}

func (s *stream) reset() {
	for _, l := range s.end() {
		l.reset()
		fault.Reset(l.server)
	}
}

// closeCleanly ends the stream between two messages, as a server that is shutting down does.
func (s *stream) closeCleanly(code int) {
	var farewell []byte
	for tries, done := 0, false; !done && tries < 100; tries++ {
		s.locked(func() {
			if done = s.main == nil; done {
				return
			}
			if farewell, done = s.main.farewell(code); done {
				s.ended = true
				_, _ = s.main.conn.Write(farewell) // a client that has left needs none
			}
		})
		if !done {
			time.Sleep(10 * time.Millisecond)
		}
	}
	s.hangUp(len(farewell) > 0)
}

// hangUp closes the connections without a reset. To close with the client's reply to a goodbye unread would be one.
func (s *stream) hangUp(awaitReply bool) {
	if awaitReply {
		select {
		case <-s.left:
		case <-time.After(100 * time.Millisecond):
		}
	}
	for _, l := range s.end() {
		_ = l.conn.Close()
		_ = l.server.Close()
		l.forget()
	}
}
