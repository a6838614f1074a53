// Package replay folds a recording again: at full speed, or as a player that a dashboard controls.
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"stormwatch/internal/monitor"
	"stormwatch/internal/recording"
	"stormwatch/model"
)

// tape is one pass over a recording. One goroutine advances it; others may query it under mu.
type tape struct {
	path   string
	reader *recording.Reader
	ticks  int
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

// advance folds up to the next tick and returns its snapshot, or io.EOF when there is none.
func (t *tape) advance(ctx context.Context) (*model.Snapshot, error) {
	for ctx.Err() == nil {
		o, err := t.reader.Next()
		if errors.Is(err, io.EOF) && t.ticks == 0 {
			return nil, fmt.Errorf("%s: the recording ends before its first snapshot", t.path)
		}
		if err != nil {
			return nil, err
		}
		t.mu.Lock()
		t.analyzer.Apply(o)
		t.mu.Unlock()
		if o.Mark != "" {
			t.marks++
		}
		if o.Tick {
			t.ticks++
			return t.analyzer.Snapshot(), nil
		}
	}
	return nil, context.Cause(ctx)
}

func (t *tape) each(ctx context.Context, visit func(*model.Snapshot) error) error {
	for {
		s, err := t.advance(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(s)
		}
		if err != nil {
			return err
		}
	}
}

// Each gives visit every snapshot of a recording, as fast as it can, and stops at its first error. cut
// reports whether the recording ends before its run did.
func Each(ctx context.Context, path string, visit func(*model.Snapshot) error) (cut bool, err error) {
	t, err := openTape(path)
	if err != nil {
		return false, err
	}
	defer t.close()
	err = t.each(ctx, visit)
	return t.reader.Cut(), err
}
