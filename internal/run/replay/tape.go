// Package replay folds a recording again: at full speed, or as a player that a dashboard controls.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"stormwatch/internal/run/monitor"
	"stormwatch/internal/run/recording"
	"stormwatch/model"
	"stormwatch/model/view"
)

// tape is one pass over a recording. One goroutine advances it; others may query it under mu.
type tape struct {
	path   string
	reader *recording.Reader
	// snapshot is that of the latest tick, and before the time of the tick before it.
	snapshot *view.Snapshot
	before   time.Time
	ended    bool
	// marks counts the marks that have been passed.
	marks int

	mu       sync.Mutex
	analyzer *monitor.Analyzer
}

func openTape(path string) (*tape, error) {
	reader, err := recording.Open(path)
	if err != nil {
		return nil, err
	}
	return &tape{path: path, reader: reader, analyzer: monitor.NewAnalyzer()}, nil
}

func (t *tape) close() { _ = t.reader.Close() } // it was only read

// advance folds up to the next tick, or returns io.EOF when there is none.
func (t *tape) advance(ctx context.Context) error {
	for ctx.Err() == nil {
		o, err := t.reader.Next()
		if errors.Is(err, io.EOF) && t.snapshot == nil {
			return fmt.Errorf("%s: the recording ends before its first snapshot", t.path)
		}
		if t.ended = err != nil; t.ended {
			return err
		}
		t.mu.Lock()
		t.analyzer.Apply(o)
		t.mu.Unlock()
		switch {
		case o.Tick:
			if t.snapshot != nil {
				t.before = t.snapshot.Time
			}
			t.snapshot = t.analyzer.Snapshot()
			return nil
		case o.Mark != "":
			t.marks++
		}
	}
	return context.Cause(ctx)
}

// warn puts trouble with the file itself on the latest snapshot.
func (t *tape) warn(text string) {
	warned := *t.snapshot
	warned.Warning = model.Plain(text)
	t.snapshot = &warned
}

func (t *tape) each(ctx context.Context, visit func(*view.Snapshot) error) error {
	for {
		err := t.advance(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(t.snapshot)
		}
		if err != nil {
			return err
		}
	}
}

// Each gives visit every snapshot of a recording, as fast as it can, and stops at its first error. cut
// reports whether the recording ends before its run did.
func Each(ctx context.Context, path string, visit func(*view.Snapshot) error) (cut bool, err error) {
	t, err := openTape(path)
	if err != nil {
		return false, err
	}
	defer t.close()
	err = t.each(ctx, visit)
	return t.reader.Cut(), err
}
