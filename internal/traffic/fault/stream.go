package fault

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"stormwatch/model/observe"
)

// A handler that is stuck writing to a slow reader cannot see that it was cut. Its socket is reset after this long.
var cutGrace = map[observe.DropMode]time.Duration{observe.DropReset: 250 * time.Millisecond, observe.DropClose: 10 * time.Second}

// Stream is one admitted request. Its handler watches Context and, once that ends, finishes the response
// in the manner that Cut gives.
type Stream struct {
	registry *Registry
	arrival  Arrival
	socket   *socket
	// ready is when its handshake is done, on the registry's clock.
	ready  time.Duration
	ctx    context.Context
	cancel context.CancelFunc

	// Guarded by the registry's lock.
	open     bool
	openedAt time.Time
	timers   []*time.Timer

	// lastByte is a time.Duration since openedAt.
	lastByte atomic.Int64

	// These have their own lock because every write consults them.
	mu    sync.Mutex
	cutBy observe.DropMode
	holds []*fault
}

// Context ends when the stream is cut or its client has gone.
func (s *Stream) Context() context.Context { return s.ctx }

// AwaitHandshake waits for the stream's turn with the worker, and reports whether it is still wanted.
func (s *Stream) AwaitHandshake() bool {
	wait := s.ready - s.registry.now()
	if wait <= 0 {
		return true
	}
	select {
	case <-time.After(wait):
		return true
	case <-s.ctx.Done():
		return false
	}
}

// Open counts the stream as open and exposes it to faults. Call it just before the answer is sent, so
// that a client never holds a stream that a drop would miss.
func (s *Stream) Open() {
	r := s.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	s.openedAt = time.Now()
	if _, held := r.streams[s]; !held {
		return
	}
	s.open = true
	r.opened++
	for _, f := range r.faults {
		// An outage has had its say at admission, and asking twice would skew its share.
		if s.open && f.Kind != observe.ActionOutage && f.covers(s.arrival) {
			f.effect.opened(f, s)
		}
	}
}

// Touch records that bytes passed, which is what an idle timeout watches.
func (s *Stream) Touch() { s.lastByte.Store(int64(time.Since(s.openedAt))) }

func (s *Stream) silence() time.Duration {
	return time.Since(s.openedAt) - time.Duration(s.lastByte.Load())
}

// Pass waits out any blackhole and reports whether the stream may still carry bytes.
func (s *Stream) Pass() bool {
	for s.ctx.Err() == nil {
		hold := s.hold()
		if hold == nil {
			return true
		}
		select {
		case <-hold.lifted:
		case <-s.ctx.Done():
		}
	}
	return false
}

// Held reports whether a blackhole is on the stream.
func (s *Stream) Held() bool { return s.hold() != nil }

func (s *Stream) hold() *fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds = slices.DeleteFunc(s.holds, (*fault).over)
	if len(s.holds) == 0 {
		return nil
	}
	return s.holds[0]
}

// Cut returns how an action ended the stream, or "" if none has.
func (s *Stream) Cut() observe.DropMode {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cutBy
}

// Leave frees the slot and ends Context, for a handler that has seen the stream end.
func (s *Stream) Leave() {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	s.leave()
}

// Release is the last call on a stream.
func (s *Stream) Release() {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	s.leave()
	for _, timer := range s.timers {
		timer.Stop()
	}
	s.registry.handlers.Done()
}

func (s *Stream) leave() {
	delete(s.registry.streams, s)
	if s.open {
		s.open = false
		s.registry.opened--
	}
	s.cancel()
}

// cut frees the slot at once, so that a client that comes straight back does not find its own stream in it.
func (s *Stream) cut(mode observe.DropMode) {
	if _, held := s.registry.streams[s]; !held {
		return
	}
	mode = cmp.Or(mode, observe.DropReset)
	s.mu.Lock()
	s.cutBy = mode
	s.mu.Unlock()
	s.leave()
	if s.socket != nil {
		s.timers = append(s.timers, time.AfterFunc(cutGrace[mode], s.Reset))
	}
}
