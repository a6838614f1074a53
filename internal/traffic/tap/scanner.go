package tap

import "encoding/binary"

// WebSocket opcodes, from RFC 6455 section 5.2.
const (
	opText  = 0x1
	opClose = 0x8
	opPing  = 0x9

	finalBit = 0x80
	maskBit  = 0x80
)

// frameScanner follows the frames of one direction of a WebSocket, however their bytes are split. It keeps
// only the first bytes of the frame that is passing.
type frameScanner struct {
	header     [14]byte
	headerRead int
	// left is how much of the payload is still to come, once the header is whole.
	left     uint64
	head     [64]byte
	headRead int
	// closed is set once a close frame has begun.
	closed bool
}

func (s *frameScanner) atBoundary() bool { return s.headerRead == 0 }

func (s *frameScanner) headerLength() int {
	length := 2
	if s.headerRead < length {
		return length
	}
	switch s.header[1] &^ maskBit {
	case 126:
		length += 2
	case 127:
		length += 8
	}
	if s.header[1]&maskBit != 0 {
		length += 4
	}
	return length
}

// scan calls message, which may be nil, with the first bytes of each whole uncompressed text frame.
func (s *frameScanner) scan(chunk []byte, message func(head []byte)) {
	for len(chunk) > 0 {
		if s.headerRead < s.headerLength() {
			s.header[s.headerRead] = chunk[0]
			s.headerRead, chunk = s.headerRead+1, chunk[1:]
			if s.headerRead < s.headerLength() {
				continue
			}
			s.beginPayload()
		}
		n := min(s.left, uint64(len(chunk)))
		if message != nil {
			s.headRead += copy(s.head[s.headRead:], chunk[:n])
		}
		s.left, chunk = s.left-n, chunk[n:]
		if s.left == 0 {
			if message != nil && s.header[0] == finalBit|opText {
				message(s.head[:s.headRead])
			}
			clear(s.head[:])
			s.headerRead, s.headRead = 0, 0
		}
	}
}

func (s *frameScanner) beginPayload() {
	switch s.left = uint64(s.header[1] &^ maskBit); s.left {
	case 126:
		s.left = uint64(binary.BigEndian.Uint16(s.header[2:]))
	case 127:
		s.left = binary.BigEndian.Uint64(s.header[2:])
	}
	s.closed = s.closed || s.header[0]&0x0f == opClose
}
