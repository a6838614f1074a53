package auditor

import (
	"errors"
	"fmt"
	"io"
	"time"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/ws"
)

// refuseInBand lets the client open its socket, and then says in its protocol that the server is busy.
func (c *clientCopy) refuseInBand(x *exchange, until time.Duration, r *audit.Reaction) error {
	s := c.front.open(x, treatment{busy: c.known.Load().spoken})
	defer s.reset()
	select {
	case <-s.saidBusy:
		s.locked(func() { r.Ended = s.lastByte.Sub(c.began) })
		s.hangUp(x.request != nil)
	case <-s.failed:
		return s.err
	case <-time.After(liveTimeout):
		return fmt.Errorf("the client did not start its protocol within %s", liveTimeout)
	case <-c.timer(until):
		r.Partial = true
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
	return nil
}

// sayBusy answers on an open socket in the server's place.
func (s *stream) sayBusy(l *link) error {
	shed, framed := s.busy.Shed, l.request != nil
	var first firstMessage
	if shed.Answer != nil && !shed.ServerFirst {
		if err := first.read(l.reader, framed); err != nil {
			return fmt.Errorf("the client left before its first message: %w", err)
		}
	}
	var answer []byte
	if shed.Answer != nil {
		answer = frameFor(s.busy, shed.Answer(first), framed)
	}
	if framed {
		answer = append(answer, goodbye(shed.Code)...)
	}
	s.locked(func() { s.lastByte = time.Now() })
	_, _ = l.conn.Write(answer) // a client that has left needs none
	s.locked(func() { signal(s.saidBusy) })
	_, _ = io.Copy(io.Discard, l.reader)
	s.locked(func() { signal(s.left) })
	return nil
}

func frameFor(spoken *protocol.Protocol, message []byte, framed bool) []byte {
	switch {
	case !framed:
		return message
	case spoken.Binary:
		return ws.AppendFrame(nil, ws.Binary, message, false)
	}
	return ws.AppendFrame(nil, ws.Text, message, false)
}

// firstMessage is the start of what a client says. It implements ws.Handler.
type firstMessage []byte

func (m *firstMessage) read(from io.Reader, framed bool) error {
	const enough = 12 // to tell the version of MQTT
	var frames ws.Reader
	for buffer := make([]byte, 4096); len(*m) < enough; {
		n, err := from.Read(buffer)
		if framed {
			err = errors.Join(err, frames.Read(buffer[:n], m))
		} else {
			*m = append(*m, buffer[:n]...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *firstMessage) Message(payload []byte) error {
	*m = append(*m, payload...)
	return nil
}

func (*firstMessage) Control(ws.Opcode, []byte) error { return nil }
