package policy

import (
	"time"

	"stormwatch/model/observe"
)

// State is where one client stands in its retries. It holds no pointer, so millions cost the collector nothing.
type State struct {
	// Due is when the next attempt is planned.
	Due time.Duration
	// lastDelay is the latest of the delays that retries counts.
	lastDelay time.Duration
	// hint is the server's latest retry: value.
	hint time.Duration
	// resetAt is when the client started, or its backoff was last reset.
	resetAt time.Duration
	// basePoint is where in the profile's range of base delays this client lies, from 0 to 1.
	basePoint float64
	fallback
	retries int32
	// newHint is set from a retry: field until the next decision.
	hasHint, newHint, canPoll bool
	hadStream                 bool
}

// NewState returns a client that has made no attempt. canPoll says that its server has a polling route.
func NewState(rng *RNG, canPoll bool) State {
	return State{basePoint: rng.forDelay(), canPoll: canPoll}
}

// Start plans an attempt with a clean slate.
func (s *State) Start(at time.Duration) Decision {
	s.retries, s.resetAt, s.Due, s.fallback = 0, at, at, fallback{}
	return s.plan()
}

// Retries counts the delays taken since the backoff was last reset.
func (s *State) Retries() int { return int(s.retries) }

// Hint returns the server's latest retry: value, or 0.
func (s *State) Hint() time.Duration { return s.hint }

// SetHint takes a retry: value, which lasts from one stream to the next.
func (s *State) SetHint(hint time.Duration) { s.hint, s.hasHint, s.newHint = hint, true, true }

// EventKind is what happened to a client.
type EventKind uint8

// The kinds of event. An accepted attempt is none: nothing is decided until its stream ends.
const (
	Refused EventKind = iota // an attempt gave no stream
	Ended                    // a stream ended
	Polled                   // a poll was answered, or failed
	NoRoom                   // the server, asked for room, is still full
)

// Event is what a client decides on.
type Event struct {
	Kind    EventKind
	Outcome observe.Outcome
	// Status is the HTTP status of a refusal, or 0 if there was no answer. A shed with retry: has 200.
	Status int
	// Wait is what the server asked for, by Retry-After or in a shed with retry:, or 0.
	Wait time.Duration
	// Fatal is set for what no client gets past by trying again, such as a bad certificate.
	Fatal bool
	// WrongType is set for a 200 that is no stream.
	WrongType bool
	// CloseCode is that of the server's close frame, if it sent one.
	CloseCode int
	// Connected is set for an attempt that got as far as subscribing, which resets a backoff that resets on connect.
	Connected bool
	Within    Within
	// NewToken is set if the client was refused for an old token, and will get another whatever its profile.
	NewToken bool

	// Lifetime is how long an ended stream was open, and SinceEvent how long ago it last had an event, or opened.
	Lifetime, SinceEvent time.Duration
	// Slots is what a poll's answer said of free slots.
	Slots Slots
}

// Step is what a client does next.
type Step uint8

// The steps.
const (
	Attempt    Step = iota // ask for a stream
	Poll                   // ask the polling route
	AskForRoom             // ask whether a stream would be accepted: attempt if so, or else report NoRoom
	GiveUp
)

// Decision is a client's next step, and its time.
type Decision struct {
	Step Step
	At   time.Duration
	// DropCursor tells the client to forget its cursor.
	DropCursor bool
	// OutOfAttempts is set when the client gives up because of max_attempts or give_up_after.
	OutOfAttempts bool
	// Duplicate tells the client to open a second stream beside the one that it asks for.
	Duplicate bool
	// SameSocket tells the client to keep its socket, and make the attempt by subscribing again.
	SameSocket bool
}

// Next decides what a client of this profile does after an event, and advances its state.
func (p *Profile) Next(s *State, e Event, now time.Duration, rng *RNG) Decision {
	switch {
	case e.Outcome == observe.Left:
		return Decision{Step: GiveUp}
	case e.Kind == Refused:
		return p.refused(s, e, now, rng)
	case e.Kind == Ended:
		return p.ended(s, e, now, rng)
	case e.Kind == Polled:
		return p.polled(s, e, now, rng)
	}
	return p.retry(s, e.Wait, now, rng)
}

func (p *Profile) refused(s *State, e Event, now time.Duration, rng *RNG) Decision {
	if s.hadStream = s.hadStream || e.Connected; e.Connected && p.ResetAfter == 0 {
		s.retries, s.resetAt = 0, now
	}
	switch {
	case e.Outcome == observe.Local:
		// The server saw nothing, so this neither grows the backoff nor uses up an attempt.
		s.Due = now + time.Second/2 + rng.within(time.Second)
		return s.plan()
	case e.Outcome == observe.Expired && p.OnExpired == ExpiryResync:
		s.Due = now + time.Duration(rng.forDelay()*float64(p.ResyncJitter))
		decision := s.plan()
		decision.DropCursor = true
		return decision
	case p.stopsAt(s, e):
		return Decision{Step: GiveUp}
	case p.keepsSocket(e):
		return p.resubscribe(s, now, rng)
	case p.AtOnceCodes.Has(e.CloseCode):
		s.Due = now
		return s.plan()
	}
	s.askFirst = e.Outcome == observe.Shed
	return p.retry(s, e.Wait, now, rng)
}

func (p *Profile) ended(s *State, e Event, now time.Duration, rng *RNG) Decision {
	if s.hadStream = true; (p.stopsInside(e) && !e.NewToken) || (e.Outcome == observe.Closed && p.StopsOnClose) {
		return Decision{Step: GiveUp}
	}
	if e.Outcome != observe.Closed && p.StopsOnReset > 0 && rng.Float64() < float64(p.StopsOnReset) {
		return Decision{Step: GiveUp}
	}
	healthy := e.Lifetime
	if p.ResetFromEvent {
		healthy = e.SinceEvent
	}
	if healthy >= p.ResetAfter {
		s.retries, s.resetAt = 0, now
	}
	if p.Hint == HintPerStream && !s.newHint {
		s.hasHint = false
	}
	switch s.polling, s.askFirst = false, false; {
	case p.keepsSocket(e):
		return p.resubscribe(s, now, rng)
	case p.AtOnceCodes.Has(e.CloseCode):
		s.Due = now
		return s.plan()
	}
	decision := p.retry(s, 0, now, rng)
	decision.Duplicate = p.Duplicates > 0 && decision.Step != GiveUp && rng.Float64() < float64(p.Duplicates)
	return decision
}

// resubscribe plans the next attempt on a socket that stays open, which no limit on attempts applies to.
func (p *Profile) resubscribe(s *State, now time.Duration, rng *RNG) Decision {
	if steps := p.ResubscribeSteps; len(steps) > 0 {
		s.lastDelay = steps[min(s.Retries(), len(steps)-1)]
	} else {
		s.lastDelay = p.delay(s, rng)
	}
	s.retries++
	s.Due = now + s.lastDelay
	return Decision{Step: Attempt, At: s.Due, SameSocket: true}
}

// retry plans the next attempt, if the profile allows one more. The server asked for a wait, or 0.
func (p *Profile) retry(s *State, asked, now time.Duration, rng *RNG) Decision {
	if s.newHint && (p.Hint == HintResets || p.Hint == HintPerStream) {
		s.retries, s.resetAt = 0, now
	}
	s.newHint = false
	if (p.MaxAttempts > 0 && s.Retries() >= p.MaxAttempts) || (p.GiveUpAfter > 0 && now-s.resetAt > p.GiveUpAfter) {
		return Decision{Step: GiveUp, OutOfAttempts: true}
	}
	s.lastDelay = p.delay(s, rng)
	s.retries++
	s.Due, s.notBefore = now+s.lastDelay, now
	if asked > 0 && p.HonoursRetryAfter {
		s.Due = now + asked
		s.notBefore = s.Due
	}
	p.considerPolling(s, now, rng)
	return s.plan()
}

func (p *Profile) delay(s *State, rng *RNG) time.Duration {
	if p.Schedule != nil {
		return p.Schedule(s.Retries())
	}
	backoff := p.Backoff
	backoff.Base = p.Base.At(s.basePoint)
	if s.hasHint && p.Hint != HintIgnored {
		backoff.Base, backoff.Steps = s.hint, nil
	}
	delay := backoff.Delay(s.Retries(), s.lastDelay, rng.forDelay())
	if p.Added.Max > 0 {
		delay += p.Added.At(rng.forDelay())
	}
	return delay
}

func (s *State) plan() Decision {
	switch {
	case s.polling && s.nextPoll < s.Due:
		return Decision{Step: Poll, At: s.nextPoll}
	case s.polling && s.askFirst:
		return Decision{Step: AskForRoom, At: s.Due}
	}
	return Decision{Step: Attempt, At: s.Due}
}
