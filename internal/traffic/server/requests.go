package server

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/protocol/sse"
	"stormwatch/internal/traffic/fault"
)

func arrivalOf(r *http.Request) fault.Arrival {
	return fault.Arrival{Client: r.Header.Get(flagset.HeaderClient), Cohort: r.Header.Get(flagset.HeaderCohort)}
}

// cursorOf prefers the header, because EventSource keeps that up to date and repeats its first URL.
// A cursor that this server cannot have issued is the same as none.
func cursorOf(r *http.Request) uint64 {
	text := cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("cursor"))
	cursor, _ := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	return cursor
}

// resync returns the state and the events that a request's cursor lacks. When it returns no state, it
// has answered 410.
func (s *Server) resync(w http.ResponseWriter, r *http.Request) (*state, []*event) {
	read := s.cache.get
	if s.config.broken(DefenceCache) {
		read = s.cache.bypass
	}
	state := read()
	events, expired := state.since(cursorOf(r), s.config.Retain)
	if expired && s.config.RefuseExpired {
		http.Error(w, "the cursor has expired: ask again without one", http.StatusGone)
		return nil, nil
	}
	return state, events
}

// offerSlots sets the slot header, and returns how a stream would be refused now, if it would.
func (s *Server) offerSlots(w http.ResponseWriter, r *http.Request) *fault.Refusal {
	slots, refusal := s.streams.Slots(arrivalOf(r))
	w.Header().Set(flagset.HeaderSlots, strconv.Itoa(slots))
	w.Header().Set("Cache-Control", "no-store")
	return refusal
}

func (s *Server) serveHead(w http.ResponseWriter, r *http.Request) {
	refusal := s.offerSlots(w, r)
	if refusal == nil {
		w.Header().Set("Content-Type", sse.ContentType)
		return
	}
	answer := s.config.Answer(refusal, false)
	answer.Status = http.StatusServiceUnavailable
	answer.Send(w, r)
}

func (s *Server) servePoll(w http.ResponseWriter, r *http.Request) {
	s.metrics.polls.Inc()
	if refusal := s.offerSlots(w, r); refusal != nil && s.config.broken(DefencePoll) {
		s.config.Answer(refusal, false).Send(w, r)
		return
	}
	state, events := s.resync(w, r)
	if state == nil {
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(s.config.WriteTimeout))
	// This is a flagset.Poll, put together from events that are serialised already.
	_, _ = io.WriteString(w, `{"events":[`)
	for i, e := range events {
		if i > 0 {
			_, _ = io.WriteString(w, ",")
		}
		_, _ = w.Write(e.message)
	}
	_, _ = io.WriteString(w, "]}\n")
}

// serveHealth passes a full instance: taking it out of rotation would push its streams onto the others.
func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request) {
	_, refusal := s.streams.Slots(fault.Arrival{})
	if refusal != nil && (refusal.Reason == policy.ReasonDraining || s.config.broken(DefenceHealth)) {
		s.config.Answer(refusal, false).Send(w, r)
		return
	}
	fmt.Fprintln(w, "ok")
}
