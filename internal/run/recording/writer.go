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
	// flushEvery bounds what a kill -9 can lose.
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

	mu     sync.Mutex
	packer packer
	closed bool
	err    error
}

// Create starts a recording in a file that must not exist yet. At the first write error the recording
// stops, what it holds stays readable, and failed is called from another goroutine.
func Create(path string, failed func(error)) (*Writer, error) {
	file, err := createNew(path)
	if err != nil {
		return nil, err
	}
	w, err := newWriter(file, failed)
	if err != nil {
		_ = file.Close()
		_ = os.Remove(path) // left there, an empty file would make the next try fail too
	}
	return w, err
}

func newWriter(file io.WriteCloser, failed func(error)) (*Writer, error) {
	w := &Writer{file: file, failed: failed, backlog: maxBacklog, closing: make(chan struct{}), done: make(chan struct{})}
	if _, err := file.Write(w.packer.member(header{formatName, formatVersion})); err != nil {
		return nil, err
	}
	go w.flushUntilClosed()
	return w, nil
}

// Append adds an observation. It compresses in the caller's time, and never waits for the disk.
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
		if w.err == nil {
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
	w.mu.Unlock()
	if packed != nil {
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
