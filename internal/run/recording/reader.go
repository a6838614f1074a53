package recording

import (
	"bufio"
	"bytes"
	"cmp"

	"errors"
	"fmt"
	"io"
	"os"

	"encoding/json"

	"stormwatch/model/observe"
)

var (
	errNotRecording = errors.New("not a Stormwatch recording: make one with --record")
	errNewer        = errors.New("install a newer release")
)

// Reader streams the observations of a recording, compressed or not.
type Reader struct {
	name    string
	closer  io.Closer
	header  header
	decoder decoder
	text    *text
	lines   *bufio.Reader
	// long holds the latest line that did not fit in the buffer of lines.
	long []byte
	// drill is the latest, which a line may give as a change of steps.
	drill *observe.Drill
	// number is that of the line last read, and spent is set once the input has ended.
	number       int
	spent, whole bool
}

// Open opens a recording and checks its header.
func Open(path string) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r, err := newReader(path, file)
	if err != nil {
		_ = file.Close()
	}
	return r, err
}

// Is reports whether a file begins as a recording does, of any version.
func Is(path string) bool {
	r, err := Open(path)
	if err == nil {
		_ = r.Close() // it was only read
	}
	return err == nil || errors.Is(err, errNewer)
}

func newReader(name string, file io.ReadCloser) (*Reader, error) {
	r := &Reader{name: name, closer: file}
	if err := r.begin(file); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return r, nil
}

func (r *Reader) begin(file io.Reader) (err error) {
	if r.text, err = newText(file, offset{}); err != nil {
		return err
	}
	r.lines = bufio.NewReaderSize(r.text, maxHeader)

	h := &r.header
	line, err := r.line(maxHeader)
	switch {
	case err != nil || json.Unmarshal(line, h) != nil || h.Format != formatName || h.Version < 1:
		return errNotRecording
	case h.Version > formatVersion:
		return fmt.Errorf("the recording has format version %d, and this Stormwatch reads version %d: %w", h.Version, formatVersion, errNewer)
	}
	return nil
}

// Next returns the next observation, or io.EOF after the last. A recording that was cut short ends
// with its last whole line.
func (r *Reader) Next() (observe.Observation, error) {
	for {
		var entry entry
		line, err := r.line(maxLine)
		if err == nil {
			entry, err = r.decoder.decode(line)
		}
		if err == nil && len(entry.Steps) > 0 {
			entry.Drill, err = entry.Steps.applyTo(r.drill)
		}
		_, malformed := errors.AsType[*json.SyntaxError](err)
		switch {
		case errors.Is(err, io.EOF), malformed && r.spent:
			return observe.Observation{}, io.EOF
		case err != nil:
			return observe.Observation{}, r.damaged(err)
		case entry.Format == formatName:
			return observe.Observation{}, r.damaged(errors.New("another recording begins here"))
		case entry.Observation == observe.Observation{At: entry.At, Source: entry.Source}: // no kind that we know
			r.whole = r.whole || entry.End
		case entry.At.Unix() <= 0:
			return observe.Observation{}, r.damaged(errors.New(`the observation has no time in "at"`))
		default:
			r.drill = cmp.Or(entry.Drill, r.drill)
			return entry.Observation, nil
		}
	}
}

// ReuseLists makes the clients and events of a probe's page valid only until the next call of Next. A fold
// copies what it needs of them, and they are most of the garbage of a large run.
func (r *Reader) ReuseLists() { r.decoder.reuse = true }

// Position is a place between two observations.
type Position struct {
	restart offset
	text    int64
	line    int
	drill   *observe.Drill
	whole   bool
}

// Position returns the place of the observation that Next would return.
func (r *Reader) Position() Position {
	at := r.text.read.text - int64(r.lines.Buffered())
	return Position{restart: r.text.restartFor(at), text: at, line: r.number, drill: r.drill, whole: r.whole}
}

// OpenAt opens a recording at a position that an earlier reader of it gave.
func OpenAt(path string, p Position) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &Reader{name: path, closer: file, number: p.line, drill: p.drill, whole: p.whole}
	if _, err = file.Seek(p.restart.file, io.SeekStart); err == nil {
		r.text, err = newText(file, p.restart)
	}
	if err == nil {
		r.lines = bufio.NewReaderSize(r.text, maxHeader)
		_, err = r.lines.Discard(int(p.text - p.restart.text))
	}
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("%s has changed since it was opened: %w", path, err)
	}
	return r, nil
}

// Cut reports, once Next has returned io.EOF, whether the recording stops before its run did.
func (r *Reader) Cut() bool { return !r.whole }

// Close closes the file.
func (r *Reader) Close() error { return r.closer.Close() }

func (r *Reader) damaged(cause error) error {
	return fmt.Errorf("%s: line %d: %w\nto keep what comes before it: gzip -dcf %[1]s | head -n %[4]d > rest.jsonl", r.name, r.number, cause, r.number-1)
}

// line returns the next line that is not blank. It is valid until the next call.
func (r *Reader) line(limit int) ([]byte, error) {
	for !r.spent {
		r.number++
		line, err := r.lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			line, err = r.longLine(line, limit)
		}
		r.spent = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err != nil && !r.spent {
			return nil, err
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			return line, nil
		}
	}
	return nil, io.EOF
}

// longLine reads the rest of a line. What the buffer of earlier ones cannot hold is joined only once the line
// is known to fit, so that refusing one takes no more than the limit.
func (r *Reader) longLine(part []byte, limit int) ([]byte, error) {
	parts, size, err := [][]byte{r.long[:0]}, 0, bufio.ErrBufferFull
	for {
		switch size += len(part); {
		case size > limit:
			return nil, errLongLine
		case size <= cap(r.long):
			parts[0] = append(parts[0], part...)
		default:
			parts = append(parts, bytes.Clone(part))
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
		part, err = r.lines.ReadSlice('\n')
	}
	if r.long = parts[0]; len(parts) > 1 {
		r.long = make([]byte, 0, min(withHeadroom(size), limit))
		for _, part := range parts {
			r.long = append(r.long, part...)
		}
	}
	return r.long, err
}
