package policy

import (
	"time"

	"stormwatch/model/observe"
)

// PollAfterRetries is how many retries without a healthy stream show that a client cannot hold one, and should poll.
const PollAfterRetries = 3

// Slots is what a server says of its room for streams.
type Slots uint8

// What it can say.
const (
	SlotsUnknown Slots = iota
	SlotsFree
	SlotsNone
)

// fallback is a client's polling while it has no stream.
type fallback struct {
	// notBefore is when the latest Retry-After has passed.
	notBefore               time.Duration
	nextPoll, lastPollDelay time.Duration
	pollRetries             int32

	polling, pollFailing bool
	// askFirst is set after a shed: the client returns only when told that there is room.
	askFirst bool
	// noRoom is set when the latest poll said that no slot is free.
	noRoom bool
}

// Transport is how a client with no stream gets its updates.
func (s *State) Transport() observe.Transport {
	if s.polling && !s.pollFailing {
		return observe.Polling
	}
	return observe.Waiting
}

// KnowsFull reports whether the latest poll said that no slot is free.
func (s *State) KnowsFull() bool { return s.noRoom && !s.pollFailing }

// Postpone moves the planned attempt by the time that another request held it up. Waiting for the server
// is not the client running late.
func (s *State) Postpone(began, ended time.Duration) {
	s.Due += max(min(ended-began, ended-s.Due), 0)
}

func (p *Profile) considerPolling(s *State, now time.Duration, rng *RNG) {
	wanted := p.Polls && s.canPoll && (s.polling || s.askFirst || s.retries >= PollAfterRetries)
	// A poll that is still planned stays, or a client whose streams keep ending would never get to it.
	if wanted && !s.polling && s.nextPoll <= now {
		s.nextPoll = now + rng.within(p.PollJitter)
		s.pollRetries, s.pollFailing, s.noRoom = 0, false, false
	}
	s.polling = wanted
}

func (p *Profile) polled(s *State, e Event, now time.Duration, rng *RNG) Decision {
	wait, retries, resync := p.PollInterval+rng.within(p.PollJitter), int32(0), false
	s.pollFailing = e.Outcome != observe.Accepted
	switch {
	case !s.pollFailing:
		s.noRoom = e.Slots == SlotsNone
		if e.Slots == SlotsFree && now >= s.notBefore {
			s.Due, s.askFirst = now, false
		}
	case e.Outcome == observe.Expired:
		if resync = p.OnExpired == ExpiryResync; resync {
			wait = rng.within(p.ResyncJitter)
		}
	case !p.stopsAt(s, e) && int(s.pollRetries) < p.PollRetries:
		s.lastPollDelay = p.PollBackoff.Delay(int(s.pollRetries), s.lastPollDelay, rng.Float64())
		wait, retries = s.lastPollDelay, s.pollRetries+1
		if e.Wait > 0 && p.HonoursRetryAfter {
			wait = e.Wait
		}
	case p.HonoursRetryAfter:
		wait = max(wait, e.Wait)
	}
	s.nextPoll, s.pollRetries = now+wait, retries
	decision := s.plan()
	decision.DropCursor = resync
	return decision
}
