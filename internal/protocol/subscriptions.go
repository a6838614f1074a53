package protocol

import (
	"cmp"

	"stormwatch/internal/policy"
	"stormwatch/model/observe"
)

// subscriptions decides when a session is live. A test client needs all that it asked for. A real one
// needs any: applications try channels that they may not have, and carry on.
type subscriptions struct {
	// options is nil in a session that only follows.
	options          *Options
	agreement        *Agreement
	pending, granted int32
}

func (s *subscriptions) following() bool { return s.options == nil }

// Track implements Session.
func (s *subscriptions) Track(notes *Agreement) { s.agreement = notes }

// Open implements Session for a protocol whose server speaks first.
func (*subscriptions) Open(Client) {}

// Ping implements Session for a protocol whose server sends the heartbeats.
func (*subscriptions) Ping(Client) {}

// subscribe sends a request for each of a test client's subscriptions, which are numbered from 1.
func (s *subscriptions) subscribe(to Client, request func(n int, topic string) string) {
	if s.following() {
		return
	}
	for i, topic := range s.options.Subscribe {
		s.pending++
		to.Send([]byte(request(i+1, topic)))
	}
}

func (s *subscriptions) grant(to Client) {
	s.pending, s.granted = max(s.pending-1, 0), s.granted+1
	if s.pending == 0 || s.following() {
		to.Live()
	}
}

// deny is final unless the server says "later": libraries do not reconnect over a subscription that was denied.
func (s *subscriptions) deny(to Client, r Refusal) {
	s.agreement.deny()
	r.Final, r.Within = r.Final || r.Outcome == observe.Rejected, cmp.Or(r.Within, policy.AtSubscription)
	s.pending = max(s.pending-1, 0)
	if !s.following() || s.pending+s.granted == 0 {
		to.Refused(r)
	}
}

// revoke takes the server's end of a subscription that it had granted.
func (s *subscriptions) revoke(to Client, reason string, how policy.Within) {
	if s.granted = max(s.granted-1, 0); !s.following() || s.granted == 0 {
		to.Refused(Refusal{Outcome: observe.Closed, Reason: reason, Within: how})
	}
}
