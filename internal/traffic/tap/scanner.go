package tap

import "stormwatch/internal/protocol/ws"

// frameScanner follows the frames of one direction of a WebSocket, and keeps only the first bytes of the
// one that is passing.
type frameScanner struct {
	ws.Scanner
	head     [64]byte
	headRead int
	// closed is set once a close frame has begun.
	closed bool
}

// scan calls message, which may be nil, with the first bytes of each whole uncompressed text frame.
func (s *frameScanner) scan(chunk []byte, message func(head []byte)) {
	_ = s.Scan(chunk, func(part ws.Part) error { // only this function could fail it
		s.closed = s.closed || part.Opcode == ws.Close
		if message == nil {
			return nil
		}
		if s.headRead += copy(s.head[s.headRead:], part.Data); !part.Last {
			return nil
		}
		if part.Opcode == ws.Text && part.Final && !part.Compressed {
			message(s.head[:s.headRead])
		}
		s.head, s.headRead = [64]byte{}, 0
		return nil
	})
}
