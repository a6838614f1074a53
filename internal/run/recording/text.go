package recording

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var gzipMagic = []byte{0x1f, 0x8b}

// offset is a place in a recording, in the bytes of its file and of its text.
type offset struct{ file, text int64 }

// text reads the text of a recording, compressed or not, and knows where reading can start again.
type text struct {
	io.Reader
	file *bufio.Reader
	// read counts the bytes that file has taken in, and the bytes of text that were handed out.
	read offset
	zip  *gzip.Reader
	// members are where the latest gzip members start.
	members []offset
	// recoded is set when a byte order mark makes the text differ from what is stored.
	recoded bool
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func counting(r io.Reader, count *int64) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		*count += int64(n)
		return n, err
	})
}

// newText reads a file that stands at from: its start, or what restartFor returned.
func newText(file io.Reader, from offset) (*text, error) {
	t := &text{read: from, members: []offset{from}}
	t.file = bufio.NewReaderSize(counting(file, &t.read.file), 64<<10)
	stored := t.file
	switch magic, err := t.file.Peek(len(gzipMagic)); {
	case len(magic) == 0 && errors.Is(err, io.EOF) && from == offset{}:
		return nil, errors.New("the file is empty")
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.Equal(magic, gzipMagic):
		if t.zip, err = gzip.NewReader(t.file); err != nil {
			return nil, errNotRecording
		}
		t.zip.Multistream(false)
		stored = bufio.NewReader(t.unzipped(from.text))
	}
	t.Reader = stored
	if first, _ := stored.Peek(1); from == (offset{}) && len(first) > 0 && first[0] >= 0x80 {
		t.Reader, t.recoded = transform.NewReader(stored, unicode.BOMOverride(transform.Nop)), true
	}
	t.Reader = counting(t.Reader, &t.read.text)
	return t, nil
}

// unzipped reads one member after another, and notes where each starts.
func (t *text) unzipped(size int64) io.Reader {
	var failed error
	return readerFunc(func(p []byte) (n int, _ error) {
		for n == 0 && failed == nil {
			n, failed = t.zip.Read(p)
			if size += int64(n); !errors.Is(failed, io.EOF) {
				break
			}
			start := offset{t.read.file - int64(t.file.Buffered()), size}
			if failed = t.zip.Reset(t.file); failed == nil {
				t.zip.Multistream(false)
				t.forgetBefore(size - 2*maxHeader)
				t.members = append(t.members, start)
			}
		}
		return n, failed
	})
}

// forgetBefore drops the members that end before a place in the text.
func (t *text) forgetBefore(at int64) {
	for len(t.members) > 1 && t.members[1].text <= at {
		t.members = t.members[1:]
	}
}

// restartFor returns the latest place at or before at where reading can start. at is within maxHeader of what has been read.
func (t *text) restartFor(at int64) offset {
	if t.recoded {
		return offset{}
	}
	if t.zip == nil {
		return offset{at, at}
	}
	for _, member := range slices.Backward(t.members) {
		if member.text <= at {
			return member
		}
	}
	return offset{}
}
