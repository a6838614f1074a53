package fleet

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"stormwatch/internal/protocol/coding"
)

var errBadChunk = errors.New("the answer's chunked encoding is not valid")

type bodyState uint8

const (
	untilClose bodyState = iota
	untilLength
	inChunkSize
	inChunkExtension
	inChunk
	afterChunk
)

// body undoes an answer's framing and compression. It is handed bytes, where net/http would wait for them.
type body struct {
	// left is what is still to come of the chunk or the body.
	left         int64
	decompressor *decompressor
	state        bodyState
}

func (b *body) frame(response *http.Response, method string) {
	switch {
	case response.StatusCode == http.StatusSwitchingProtocols:
	case method == http.MethodHead || response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusNotModified:
		b.state = untilLength
	case slices.Contains(response.TransferEncoding, "chunked"):
		b.state = inChunkSize
	case response.ContentLength >= 0:
		b.state, b.left = untilLength, response.ContentLength
	}
}

func (b *body) decompress(header http.Header, pass func([]byte) error) {
	if name := word(header.Get("Content-Encoding")); name != "" {
		d := &decompressor{name: name, pass: pass}
		if d.Decoder = coding.NewDecoder(name, d); d.Decoder != nil {
			b.decompressor = d
		}
	}
}

// decode passes on the content in data. It returns io.EOF once the body is whole.
func (b *body) decode(data []byte, pass func([]byte) error) (err error) {
	for len(data) > 0 && err == nil {
		n := 1
		switch b.state {
		case untilClose:
			return b.content(data, pass)
		case untilLength, inChunk:
			n = int(min(b.left, int64(len(data))))
			if b.left -= int64(n); b.left == 0 && b.state == inChunk {
				b.state = afterChunk
			} else if b.left == 0 {
				data = data[:n]
			}
			err = b.content(data[:n], pass)
		default:
			err = b.chunkLine(data[0])
		}
		data = data[n:]
	}
	if errors.Is(err, io.EOF) || (err == nil && b.state == untilLength && b.left == 0) {
		return b.whole()
	}
	return err
}

func (b *body) chunkLine(c byte) error {
	digit := strings.IndexByte("0123456789abcdef", c|0x20)
	switch {
	case c == '\n' && b.state == afterChunk:
		b.state = inChunkSize
	case c == '\n' && b.left == 0:
		return io.EOF
	case c == '\n':
		b.state = inChunk
	case c == '\r', b.state == inChunkExtension:
	case b.state == inChunkSize && (c == ';' || c == ' '):
		b.state = inChunkExtension
	case b.state == inChunkSize && c >= '0' && digit >= 0 && b.left < 1<<58:
		b.left = b.left<<4 | int64(digit)
	default:
		return errBadChunk
	}
	return nil
}

func (b *body) content(data []byte, pass func([]byte) error) error {
	if b.decompressor == nil {
		return pass(data)
	}
	b.decompressor.Feed(data) // a stream that does not decode is reported as silent, with its coding
	return b.decompressor.err
}

// end takes the error that ended the connection, and returns what that means for the body.
func (b *body) end(err error) error {
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case b.state != untilClose:
		return io.ErrUnexpectedEOF
	}
	return b.whole()
}

func (b *body) whole() error {
	if b.close(); b.decompressor != nil && b.decompressor.err != nil {
		return b.decompressor.err
	}
	return io.EOF
}

func (b *body) close() {
	if b.decompressor != nil {
		b.decompressor.Stop()
	}
}

type decompressor struct {
	*coding.Decoder
	name string
	pass func([]byte) error
	err  error
}

func (d *decompressor) Write(decoded []byte) (int, error) {
	d.err = d.pass(decoded)
	return len(decoded), d.err
}
