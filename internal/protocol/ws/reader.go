package ws

import (
	"errors"

	"stormwatch/internal/protocol/spool"
)

const maxControlPayload = 125

// ErrBadFrame is the error of bytes that break the rules of WebSocket.
var ErrBadFrame = errors.New("a WebSocket frame is not valid")

// Handler takes what a [Reader] finds. Payloads are valid only during the call.
type Handler interface {
	Message(payload []byte) error
	Control(opcode Opcode, payload []byte) error
}

// Reader puts the frames of one direction together. The zero Reader is ready to use.
type Reader struct {
	scanner Scanner
	message spool.Buffer
	control []byte
	// Inflater is set if permessage-deflate was agreed.
	Inflater *Inflater
	// InParts passes on each part of a message as it comes, for a protocol that is a stream of bytes.
	InParts    bool
	compressed bool
}

// Read takes the next bytes. After an error it must not be called again.
func (r *Reader) Read(chunk []byte, to Handler) error {
	return r.scanner.Scan(chunk, func(part Part) error {
		switch part.Opcode {
		case Close, Ping, Pong:
			return r.takeControl(part, to)
		case Text, Binary:
			r.compressed = part.Compressed
		case Continuation:
		default:
			return ErrBadFrame
		}
		ends := part.Last && part.Final
		switch {
		case !r.compressed:
			return r.take(part.Data, ends, to)
		case r.Inflater == nil:
			return ErrBadFrame
		}
		return r.Inflater.take(part.Data, ends, func(data []byte, ends bool) error { return r.take(data, ends, to) })
	})
}

func (r *Reader) take(data []byte, ends bool, to Handler) (err error) {
	switch {
	case r.InParts:
		return to.Message(data)
	case !ends:
		return r.message.Append(data)
	}
	tooLarge := r.message.Finish(data, func(message []byte) { err = to.Message(message) })
	return errors.Join(tooLarge, err)
}

func (r *Reader) takeControl(part Part, to Handler) error {
	if len(r.control)+len(part.Data) > maxControlPayload || !part.Final {
		return ErrBadFrame
	}
	if r.control = append(r.control, part.Data...); !part.Last {
		return nil
	}
	payload := r.control
	r.control = nil
	return to.Control(part.Opcode, payload)
}
