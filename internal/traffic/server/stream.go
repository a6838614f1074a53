package server

import (
	"math"
	"net/http"
	"time"

	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/traffic/fault"
)

// racyCapGap stands for the work, such as a token check, that a careless server does between checking
// its cap and taking the slot.
const racyCapGap = 250 * time.Millisecond

// subscription is an admitted stream, and what it must be sent first.
type subscription struct {
	*fault.Stream
	state   *state
	backlog []*event
}

// subscribe admits a request or answers it. The cap comes first, so that a shed costs next to nothing.
func (s *Server) subscribe(w http.ResponseWriter, r *http.Request, isSSE bool) (subscription, bool) {
	s.metrics.attempts.Inc()
	stream, refusal := s.admit(r)
	if refusal != nil {
		s.shed(w, r, refusal, isSSE)
		return subscription{}, false
	}
	s.metrics.pending.Inc()
	ready := stream.AwaitHandshake()
	s.metrics.pending.Dec()
	if !ready {
		if stream.Cut() == "" {
			s.metrics.abandoned.Inc()
		}
		stream.Release()
		fault.Abort(r)
	}
	state, backlog := s.resync(w, r)
	if state == nil {
		stream.Release()
		return subscription{}, false
	}
	if s.config.broken(DefenceReplay) && len(backlog) > 0 && backlog[0] != state.snapshot {
		backlog = nil
	}
	w.Header().Set(flagset.HeaderIDs, flagset.SharedIDs)
	s.metrics.accepted.Inc()
	stream.Open()
	return subscription{stream, state, backlog}, true
}

// shed answers a refused request once the worker has got to it, unless its client leaves first.
func (s *Server) shed(w http.ResponseWriter, r *http.Request, refusal *fault.Refusal, isSSE bool) {
	if refusal.Takes > 0 {
		s.metrics.pending.Inc()
		defer s.metrics.pending.Dec()
		select {
		case <-time.After(refusal.Takes):
		case <-r.Context().Done():
			s.metrics.abandoned.Inc()
			fault.Abort(r)
		}
	}
	s.metrics.shed.WithLabelValues(string(refusal.Reason)).Inc()
	s.config.Answer(refusal, isSSE).Send(w, r)
}

func (s *Server) admit(r *http.Request) (*fault.Stream, *fault.Refusal) {
	arrival := arrivalOf(r)
	if s.config.broken(DefenceCap) {
		if _, refusal := s.streams.Slots(arrival); refusal != nil {
			return nil, refusal
		}
		time.Sleep(racyCapGap)
		arrival.Uncapped = true
	}
	return s.streams.Admit(r, arrival)
}

// follow sends the backlog and then every change, until the stream is cut, its client leaves or a send
// fails. Each stream pulls for itself, so a publish queues nothing and a slow reader delays nobody.
func (s *Server) follow(sub *subscription, send func([]*event) error) error {
	quiet := s.config.Heartbeat
	if quiet == 0 {
		quiet = math.MaxInt64
	}
	timer := time.NewTimer(quiet)
	defer timer.Stop()
	// Only the head is kept: holding the state would pin a snapshot for as long as the stream is idle.
	at, events := sub.state.head, sub.backlog
	sub.state, sub.backlog = nil, nil
	for sub.Pass() {
		if len(events) > 0 {
			if err := send(events); err != nil {
				return err
			}
			sub.Touch()
			timer.Reset(quiet)
		}
		select {
		case <-sub.Context().Done():
		case <-timer.C:
			events = []*event{heartbeat}
		case <-at.superseded:
			state := s.cache.get()
			events, _ = state.since(at.version, math.MaxInt)
			at = state.head
		}
	}
	return nil
}
