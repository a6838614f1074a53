package accesslog

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sort"
	"time"
)

const (
	// A renamed file is read until its successor has lines, and it has had none for this long.
	renamedFor = time.Minute
	// This many bytes before a tail's offset show whether the file is still the one that was read.
	markBytes = 256
	// A read ends after maxRead bytes, and the next one carries on.
	maxRead = 256 << 20
	// seekBlock is how closely seek places an offset.
	seekBlock = 64 << 10
)

var errCompressed = errors.New("it is compressed, so no line will be added: read it with replay or report")

// tail is an open file, read up to an offset.
type tail struct {
	file   *os.File
	offset int64
	mark   []byte
	lines  *lineWriter
	grew   time.Time
}

func bytesBefore(file *os.File, offset int64) []byte {
	mark := make([]byte, min(offset, markBytes))
	n, _ := file.ReadAt(mark, offset-int64(len(mark))) // a short read differs from the mark, which is the answer
	return mark[:n]
}

func (t *tail) moveTo(offset int64) { t.offset, t.mark = offset, bytesBefore(t.file, offset) }

func (t *tail) continuesIn(file *os.File) bool {
	return bytes.Equal(bytesBefore(file, t.offset), t.mark)
}

// Write takes the bytes at the offset.
func (t *tail) Write(chunk []byte) (int, error) {
	t.offset, t.grew = t.offset+int64(len(chunk)), time.Now()
	t.mark = append(t.mark, chunk[max(0, len(chunk)-markBytes):]...)
	t.mark = t.mark[max(0, len(t.mark)-markBytes):]
	return t.lines.Write(chunk)
}

func (t *tail) readFrom(file *os.File) error {
	_, err := io.Copy(t, io.NewSectionReader(file, t.offset, maxRead))
	return err
}

func (t *tail) close() {
	if t != nil {
		t.lines.flush()
		_ = t.file.Close()
	}
}

// follower reads what is added to a file, through rotation by renaming or by copying and truncating.
type follower struct {
	path             string
	newLines         func() *lineWriter
	current, renamed *tail
}

// follow opens a file at the first line that is wanted, of which there are none before one that is not.
func follow(path string, newLines func() *lineWriter, wanted func(block []byte) bool) (*follower, error) {
	f := &follower{path: path, newLines: newLines}
	if err := f.open(); err != nil {
		return nil, err
	}
	info, err := f.current.file.Stat()
	if bytes.Equal(bytesBefore(f.current.file, int64(len(gzipMagic))), gzipMagic) {
		err = errCompressed
	}
	if err != nil {
		f.close()
		return nil, err
	}
	f.current.moveTo(seek(f.current.file, info.Size(), wanted))
	return f, nil
}

// seek returns the start of a line in the block before the first that is wanted.
func seek(file io.ReaderAt, size int64, wanted func(block []byte) bool) int64 {
	buffer := make([]byte, seekBlock)
	block := func(i int) []byte {
		n, _ := file.ReadAt(buffer, int64(i)*seekBlock) // the read that follows reports an error
		return buffer[:n]
	}
	i := sort.Search(int(size/seekBlock)+1, func(i int) bool { return wanted(block(i)) }) - 1
	for ; i > 0; i-- {
		if end := bytes.IndexByte(block(i), '\n'); end >= 0 {
			return int64(i)*seekBlock + int64(end) + 1
		}
	}
	return 0
}

func (f *follower) open() error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	f.renamed.close()
	f.renamed, f.current = f.current, &tail{file: file, lines: f.newLines()}
	return nil
}

// read takes what was added since the last call.
func (f *follower) read() error {
	if err := f.readCurrent(); err != nil {
		return err
	}
	named, err := os.Stat(f.path)
	if err != nil {
		if time.Since(f.current.grew) < renamedFor {
			return nil // between the renaming and the new file
		}
		return err
	}
	if open, err := f.current.file.Stat(); err == nil && os.SameFile(open, named) {
		return nil
	}
	if err := f.open(); err != nil {
		return err
	}
	f.renamed.grew = time.Now()
	return f.readCurrent()
}

func (f *follower) readCurrent() error {
	// A proxy writes to the renamed file until it is told to reopen its log.
	if old := f.renamed; old != nil {
		if err := old.readFrom(old.file); err != nil || (f.current.offset > 0 && time.Since(old.grew) > renamedFor) {
			old.close()
			f.renamed = nil
		}
	}
	t := f.current
	if !t.continuesIn(t.file) {
		// It was truncated. The lines since the last read are in the copy, if that has logrotate's usual name.
		if copied, err := os.Open(f.path + ".1"); err == nil {
			if t.continuesIn(copied) {
				_ = t.readFrom(copied) // no worse than without a copy
			}
			_ = copied.Close()
		}
		t.lines.flush()
		t.moveTo(0)
	}
	return t.readFrom(t.file)
}

func (f *follower) close() {
	f.renamed.close()
	f.current.close()
}
