package fleet

import (
	"cmp"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/ws"
)

// This file makes a stream the protocol.Client of its session.

func (s *stream) openSession() {
	config := &s.fleet.config
	options := config.options(s.personal)
	options.ClientID, options.Token, options.Resumes = s.id, s.token, s.profile().Resumes
	s.session = config.Protocol.New(options, s.session)
	s.session.Open(s)
}

func (s *stream) isRefused() bool { return s.refusal != nil }

func (s *stream) Live() { s.becomesLive = s.becomesLive || !s.isRefused() }

// Joined gives a server that has been slow to connect as long again to say no.
func (s *stream) Joined() {
	if s.attempt != nil {
		now := s.fleet.now()
		s.graceEnds = now + max(protocol.JoinGrace, s.fleet.config.joinGrace, (s.fleet.offset(now)-s.attempt.At).Duration())
		s.setAlarm()
	}
}

func (s *stream) Event(e protocol.Event) {
	if !e.IsHeartbeat() || s.events != nil {
		s.hasNews, s.lastEvent = true, s.fleet.now()
	}
	s.client.Event(e)
}

func (s *stream) Refused(r protocol.Refusal) {
	if !s.isRefused() {
		s.refusal = &refusal{
			outcome: r.Outcome, reason: s.redact(r.Reason), fatal: r.Final, badToken: r.BadToken, inBand: true, closeCode: r.CloseCode, within: r.Within,
		}
	}
}

func (*stream) Presented(string) {}

func (s *stream) Send(message []byte) {
	switch {
	case s.frames == nil:
		s.call.write(message)
	case s.fleet.config.Protocol.Binary:
		s.writeFrame(ws.Binary, message)
	default:
		s.writeFrame(ws.Text, message)
	}
}

// Heartbeats leaves a read timeout that the profile has, since that is what the user is rehearsing.
func (s *stream) Heartbeats(every, timeout time.Duration) {
	s.connected = true
	if s.pingEvery, s.readTimeout = every, cmp.Or(s.readTimeout, max(timeout, 0)); every > 0 {
		s.nextPing = s.fleet.now() + every
	}
	s.setAlarm()
}

// redact makes the server's words fit to show.
func (c *client) redact(words string) string {
	return protocol.Redact(words, append([]string{c.token}, c.fleet.secrets...)...)
}
