package fleet

import (
	"compress/gzip"
	"errors"
	"io"
	"iter"
	"net/http"
	"slices"
	"strings"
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
	left  int64
	gzip  *gunzipper
	state bodyState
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

func (b *body) decompress(header http.Header) {
	if word(header.Get("Content-Encoding")) == "gzip" {
		b.gzip = newGunzipper()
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
		return b.whole(pass)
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
	if b.gzip != nil {
		return b.gzip.decode(data, pass)
	}
	return pass(data)
}

// end takes the error that ended the connection, and returns what that means for the body.
func (b *body) end(err error, pass func([]byte) error) error {
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case b.state != untilClose:
		return io.ErrUnexpectedEOF
	}
	return b.whole(pass)
}

func (b *body) whole(pass func([]byte) error) error {
	if b.gzip == nil {
		return io.EOF
	}
	b.gzip.atEnd = true
	return b.gzip.decode(nil, pass)
}

func (b *body) close() {
	if b.gzip != nil {
		b.gzip.stop()
	}
}

// gunzipper runs a gzip reader as a coroutine, which yields nil when it has used up its input.
type gunzipper struct {
	input []byte
	atEnd bool
	err   error
	yield func([]byte) bool
	next  func() ([]byte, bool)
	stop  func()
}

func newGunzipper() *gunzipper {
	g := &gunzipper{}
	g.next, g.stop = iter.Pull(func(yield func([]byte) bool) {
		g.yield = yield
		var reader *gzip.Reader
		reader, g.err = gzip.NewReader(g)
		for output, n := make([]byte, 4<<10), 0; g.err == nil; {
			if n, g.err = reader.Read(output); n > 0 && !yield(output[:n]) {
				return
			}
		}
	})
	return g
}

func (g *gunzipper) Read(p []byte) (int, error) {
	for len(g.input) == 0 {
		if g.atEnd || !g.yield(nil) {
			return 0, io.EOF
		}
	}
	n := copy(p, g.input)
	g.input = g.input[n:]
	return n, nil
}

func (g *gunzipper) decode(data []byte, pass func([]byte) error) error {
	for g.input = data; ; {
		output, running := g.next()
		if !running {
			return g.err
		}
		if output == nil {
			return nil
		}
		if err := pass(output); err != nil {
			return err
		}
	}
}
