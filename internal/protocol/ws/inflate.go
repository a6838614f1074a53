package ws

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
	"strings"
	"sync"

	"stormwatch/internal/protocol/spool"
)

const (
	windowSize    = 32 << 10
	maxCompressed = 1 << 20
	// The sender cuts the first four of these bytes off each message. The rest are a last, empty block.
	deflateEnd = "\x00\x00\xff\xff\x01\x00\x00\xff\xff"
)

var errCompressedTooLarge = errors.New("a compressed WebSocket message is larger than 1 MiB")

// Inflater undoes permessage-deflate (RFC 7692) in one direction. Between messages it keeps only the
// window that the next may refer to, and borrows the decompressor.
type Inflater struct {
	keepsWindow        bool
	window, compressed []byte
}

// NewInflaters reads the Sec-WebSocket-Extensions of a 101. Both are nil if nothing is compressed.
func NewInflaters(extensions string) (fromServer, fromClient *Inflater) {
	if !strings.Contains(extensions, "permessage-deflate") {
		return nil, nil
	}
	return &Inflater{keepsWindow: !strings.Contains(extensions, "server_no_context_takeover")},
		&Inflater{keepsWindow: !strings.Contains(extensions, "client_no_context_takeover")}
}

type decompressor struct {
	reader io.Reader
	output [windowSize]byte
}

var decompressors = sync.Pool{New: func() any { return &decompressor{reader: flate.NewReader(nil)} }}

func (f *Inflater) take(data []byte, ends bool, emit func(data []byte, ends bool) error) error {
	if len(f.compressed)+len(data) > maxCompressed {
		return errCompressedTooLarge
	}
	if f.compressed = append(f.compressed, data...); !ends {
		return nil
	}
	source := bytes.NewReader(append(f.compressed, deflateEnd...))
	f.compressed = nil
	d, _ := decompressors.Get().(*decompressor)
	defer decompressors.Put(d)
	resetter, _ := d.reader.(flate.Resetter)
	_ = resetter.Reset(source, f.window) // it never fails
	for size := 0; size <= spool.MaxMessage; {
		n, err := d.reader.Read(d.output[:])
		if err != nil && !errors.Is(err, io.EOF) {
			return ErrBadFrame
		}
		f.remember(d.output[:n])
		if failed := emit(d.output[:n], err != nil); failed != nil || err != nil {
			return failed
		}
		size += n
	}
	return spool.ErrTooLarge
}

func (f *Inflater) remember(output []byte) {
	if f.keepsWindow {
		kept := f.window[max(len(f.window)+len(output)-windowSize, 0):]
		f.window = append(append(f.window[:0], kept...), output...)
	}
}
