package recording

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"stormwatch/model/observe"
)

const (
	// flushEvery, with what waits in a [Queue], bounds what a kill -9 can lose.
	flushEvery = 500 * time.Millisecond
	// maxBacklog is how many compressed bytes may wait for a disk that hangs.
	maxBacklog = 64 << 20
)

// Writer records a run to a file. It is safe for concurrent use.
type Writer struct {
	file          io.WriteCloser
	failed        func(error)
	backlog       int
	closing, done chan struct{}

	mu                sync.Mutex
	packer            packer
	flushed           int64
	closed, abandoned bool
	err               error
}

// Create starts a recording in a file that must not exist yet. At the first write error the recording
// stops, what it holds stays readable, and failed is called from another goroutine.
func Create(path string, failed func(error)) (*Writer, error) {
	return create(path, plainHeader, nil, failed)
}

// create starts the recording with members that are packed already.
func create(path string, h header, members []byte, failed func(error)) (*Writer, error) {
	file, err := createNew(path)
	if err != nil {
		return nil, err
	}
	w, err := newWriter(file, append(new(packer).member(h), members...), failed)
	if err != nil {
		_ = file.Close()
		_ = os.Remove(path) // left there, an empty file would make the next try fail too
	}
	return w, err
}

func newWriter(file io.WriteCloser, start []byte, failed func(error)) (*Writer, error) {
	if _, err := file.Write(start); err != nil {
		return nil, err
	}
	w := &Writer{file: file, failed: failed, backlog: maxBacklog, flushed: int64(len(start)), closing: make(chan struct{}), done: make(chan struct{})}
	go w.flushUntilClosed()
	return w, nil
}

// size is what the file will hold once the packer has been flushed, less a block that is still being compressed.
func (w *Writer) size() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.flushed + int64(w.packer.packed.Len())
}

// Abandon makes Close leave the recording as one that was cut short.
func (w *Writer) Abandon() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.abandoned = true
}

// Append adds an observation. It compresses in the caller's time (see [Queue]), and never waits for the disk.
func (w *Writer) Append(o observe.Observation) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.closed || w.err != nil:
	case w.packer.packed.Len() > w.backlog:
		w.fail(errors.New("the disk does not keep up"))
	default:
		w.packer.observation(o)
	}
}

// Close writes what is left and marks the recording as whole. It returns the error that stopped it, if any.
func (w *Writer) Close() error {
	w.mu.Lock()
	if !w.closed {
		w.closed = true
		close(w.closing)
		if w.err == nil && !w.abandoned {
			_ = w.packer.line(trailer{End: true}) // it always encodes
		}
	}
	w.mu.Unlock()
	<-w.done
	return w.err
}

func (w *Writer) flushUntilClosed() {
	defer close(w.done)
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	var err error
	for last := false; !last && err == nil; {
		select {
		case <-ticker.C:
		case <-w.closing:
			last = true
		}
		err = w.flush()
	}
	if err = cmp.Or(err, w.file.Close()); err != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.fail(err)
	}
}

func (w *Writer) flush() (err error) {
	w.mu.Lock()
	packed := w.packer.take()
	w.flushed += int64(len(packed))
	w.mu.Unlock()
	if len(packed) > 0 {
		_, err = w.file.Write(packed)
	}
	return err
}

// fail stops the recording for good, because one with a hole in it would replay wrongly. The caller holds mu.
func (w *Writer) fail(cause error) {
	if w.err == nil {
		w.err = fmt.Errorf("recording stopped: %w", cause)
		go w.failed(w.err)
	}
}
