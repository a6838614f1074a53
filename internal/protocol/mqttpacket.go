package protocol

import (
	"encoding/binary"
	"errors"

	"stormwatch/internal/protocol/spool"
)

// MQTT's packet types.
const (
	mqttConnect     = 1
	mqttConnAck     = 2
	mqttPublish     = 3
	mqttPubAck      = 4
	mqttSubscribe   = 8
	mqttSubAck      = 9
	mqttUnsubscribe = 10
	mqttPingReq     = 12
	mqttDisconnect  = 14
)

var errNotMQTT = errors.New("a packet is not valid MQTT")

// mqttReader splits a stream of bytes into packets. The libraries' codecs block on a reader and copy each
// payload, which would cost a held client more than all the rest of it.
type mqttReader struct {
	body spool.Buffer
	// left is the remaining length: as far as it has been read, and then what is still to come.
	left        uint32
	first       byte
	lengthBytes uint8
	inBody      bool
}

func (r *mqttReader) read(data []byte, take func(first byte, body *mqttFields)) (err error) {
	for err == nil && (len(data) > 0 || (r.inBody && r.left == 0)) {
		switch {
		case !r.inBody:
			err, data = r.readHeader(data[0]), data[1:]
		case len(data) < int(r.left):
			r.left -= uint32(len(data))
			return r.body.Append(data)
		default:
			var fields mqttFields
			err = r.body.Finish(data[:r.left], func(body []byte) {
				fields.rest = body
				take(r.first, &fields)
			})
			if data, *r = data[r.left:], (mqttReader{}); fields.short {
				return errNotMQTT
			}
		}
	}
	return err
}

func (r *mqttReader) readHeader(b byte) error {
	if r.first == 0 {
		if r.first = b; b>>4 == 0 {
			return errNotMQTT
		}
		return nil
	}
	r.left |= uint32(b&0x7f) << (7 * r.lengthBytes)
	r.lengthBytes, r.inBody = r.lengthBytes+1, b < 0x80
	switch {
	case r.left > spool.MaxMessage:
		return spool.ErrTooLarge
	case r.lengthBytes == 4 && !r.inBody:
		return errNotMQTT
	}
	return nil
}

// mqttFields reads a packet's body. Past its end it gives zeros, and sets short.
type mqttFields struct {
	rest  []byte
	short bool
}

func (f *mqttFields) bytes(n int) []byte {
	if n > len(f.rest) {
		f.rest, f.short = nil, true
		return make([]byte, 2)
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *mqttFields) byte() byte     { return f.bytes(1)[0] }
func (f *mqttFields) uint16() uint16 { return binary.BigEndian.Uint16(f.bytes(2)) }
func (f *mqttFields) text() string   { return string(f.bytes(int(f.uint16()))) }
func (f *mqttFields) skipText()      { f.bytes(int(f.uint16())) }

// properties takes those of a version 5 packet, unread.
func (f *mqttFields) properties() mqttFields {
	length, n := binary.Uvarint(f.rest)
	f.bytes(max(n, 0))
	return mqttFields{rest: f.bytes(int(min(length, spool.MaxMessage)))}
}

// serverKeepAlive finds, among a CONNACK's properties, the seconds that replace the client's own.
func (f *mqttFields) serverKeepAlive() (seconds uint16, found bool) {
	for len(f.rest) > 0 {
		switch f.byte() {
		case 0x13:
			return f.uint16(), true
		case 0x24, 0x25, 0x28, 0x29, 0x2a:
			f.byte()
		case 0x21, 0x22:
			f.uint16()
		case 0x11, 0x27:
			f.bytes(4)
		case 0x26:
			f.skipText()
			f.skipText()
		default:
			f.skipText()
		}
	}
	return 0, false
}

func mqttPacket(first byte, body []byte) []byte {
	return append(binary.AppendUvarint([]byte{first}, uint64(len(body))), body...)
}

func appendMQTTText(to []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(to, uint16(len(text))), text...)
}
