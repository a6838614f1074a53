// Package ws is the framing of WebSocket, as RFC 6455 defines it. Unlike the libraries, it is handed
// bytes and does not read them, so a connection needs no goroutine and can be followed from outside.
package ws

import (
	"encoding/binary"
	"math/rand/v2"
)

// Opcode is the kind of a frame.
type Opcode byte

// The opcodes.
const (
	Continuation Opcode = 0x0
	Text         Opcode = 0x1
	Binary       Opcode = 0x2
	Close        Opcode = 0x8
	Ping         Opcode = 0x9
	Pong         Opcode = 0xa
)

// Close codes.
const (
	NormalClosure = 1000
	GoingAway     = 1001
	NoStatus      = 1005
	TryAgainLater = 1013
)

const (
	finalBit      = 0x80
	compressedBit = 0x40
	maskBit       = 0x80
)

// AppendFrame adds a whole message as one frame. A client's frames are masked, and a server's are not.
func AppendFrame(to []byte, opcode Opcode, payload []byte, masked bool) []byte {
	var mask byte
	if masked {
		mask = maskBit
	}
	switch to = append(to, finalBit|byte(opcode)); {
	case len(payload) < 126:
		to = append(to, mask|byte(len(payload)))
	case len(payload) < 1<<16:
		to = binary.BigEndian.AppendUint16(append(to, mask|126), uint16(len(payload)))
	default:
		to = binary.BigEndian.AppendUint64(append(to, mask|127), uint64(len(payload)))
	}
	if !masked {
		return append(to, payload...)
	}
	to = append(binary.BigEndian.AppendUint32(to, rand.Uint32()), payload...)
	start := len(to) - len(payload)
	applyMask(to[start:], to[start-4:start], 0)
	return to
}

// ClosePayload is that of a close frame.
func ClosePayload(code int, reason string) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(code)), reason...)
}

// ParseClose reads the payload of a close frame.
func ParseClose(payload []byte) (code int, reason string) {
	if len(payload) < 2 {
		return NoStatus, ""
	}
	return int(binary.BigEndian.Uint16(payload)), string(payload[2:])
}

func applyMask(data, key []byte, offset uint8) {
	for i := range data {
		data[i] ^= key[(int(offset)+i)%4]
	}
}

// Part is some or all of a frame's payload, unmasked.
type Part struct {
	Opcode Opcode
	// Compressed is set on the first frame of a compressed message, and Final on its last.
	Compressed, Final bool
	// Data is valid only during the call. Last is set when it ends the frame.
	Data []byte
	Last bool
}

// Scanner follows the frames of one direction, however their bytes are split. It keeps no payload.
type Scanner struct {
	// left is how much of the payload is still to come, once the header is whole.
	left       uint64
	header     [14]byte
	headerRead uint8
	maskOffset uint8
}

// AtBoundary reports whether no frame is half read.
func (s *Scanner) AtBoundary() bool { return s.headerRead == 0 }

func (s *Scanner) headerLength() uint8 {
	length := uint8(2)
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

// Scan passes on the payloads in chunk, which it leaves unchanged, and stops at the first error of take.
func (s *Scanner) Scan(chunk []byte, take func(Part) error) error {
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
		first := s.header[0]
		part := Part{Opcode: Opcode(first & 0x0f), Compressed: first&compressedBit != 0, Final: first&finalBit != 0, Data: s.unmasked(chunk[:n])}
		s.left, chunk = s.left-n, chunk[n:]
		if part.Last = s.left == 0; part.Last {
			s.headerRead = 0
		}
		if err := take(part); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scanner) beginPayload() {
	switch s.left, s.maskOffset = uint64(s.header[1]&^maskBit), 0; s.left {
	case 126:
		s.left = uint64(binary.BigEndian.Uint16(s.header[2:]))
	case 127:
		s.left = binary.BigEndian.Uint64(s.header[2:])
	}
}

func (s *Scanner) unmasked(data []byte) []byte {
	if s.header[1]&maskBit == 0 {
		return data
	}
	data = append([]byte(nil), data...)
	applyMask(data, s.header[s.headerRead-4:s.headerRead], s.maskOffset)
	s.maskOffset += uint8(len(data))
	return data
}
