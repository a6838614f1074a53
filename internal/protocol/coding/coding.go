// Package coding undoes the content coding of a stream that is handed over in pieces.
package coding

import (
	"compress/gzip"
	"compress/zlib"
	"io"
	"iter"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// maxWindow is the most history that browsers keep for zstd (RFC 9659), and bounds a stream's memory here.
const maxWindow = 8 << 20

// codings are the content codings that browsers ask for.
var codings = map[string]func(io.Reader) (io.Reader, error){
	"gzip":    func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"deflate": func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
	"br":      func(r io.Reader) (io.Reader, error) { return brotli.NewReader(r), nil },
	"zstd": func(r io.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	},
}

// Decoder decodes a stream, a chunk at a time. Decompressors pull their input, so one runs as a
// coroutine that pauses whenever it has used up the chunk.
type Decoder struct {
	chunk  []byte
	pause  func(struct{}) bool
	resume func() (struct{}, bool)
	stop   func()
}

// NewDecoder returns nil for a coding that it does not know. Call Stop when the stream has ended.
func NewDecoder(coding string, decoded io.Writer) *Decoder {
	open := codings[coding]
	if open == nil {
		return nil
	}
	d := &Decoder{}
	d.resume, d.stop = iter.Pull(func(pause func(struct{}) bool) {
		d.pause = pause
		if plain, err := open(d); err == nil {
			_, _ = io.CopyBuffer(decoded, struct{ io.Reader }{plain}, make([]byte, 1<<10)) // Feed reports the end
		}
	})
	return d
}

// Feed returns once all that can be decoded so far has been written. It is false if no more can follow.
func (d *Decoder) Feed(chunk []byte) bool {
	d.chunk = chunk
	_, more := d.resume()
	return more
}

// Stop writes what the decompressor had held back, and frees it.
func (d *Decoder) Stop() { d.stop() }

// Read is the decompressor's input.
func (d *Decoder) Read(p []byte) (int, error) {
	for len(d.chunk) == 0 {
		if !d.pause(struct{}{}) {
			return 0, io.EOF
		}
	}
	n := copy(p, d.chunk)
	d.chunk = d.chunk[n:]
	return n, nil
}
