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

// cursor is one pass over a recording. One goroutine advances it; others may query it under mu.
type cursor struct {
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

func openCursor(path string) (*cursor, error) {
	reader, err := recording.Open(path)
	if err != nil {
		return nil, err
	}
	reader.ReuseLists()
	return &cursor{path: path, reader: reader, analyzer: monitor.NewAnalyzer()}, nil
}

func atFirstTick(ctx context.Context, path string) (*cursor, error) {
	c, err := openCursor(path)
	if err != nil {
		return nil, err
	}
	if err := c.advance(ctx); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *cursor) close() { _ = c.reader.Close() } // it was only read

// advance folds up to the next tick, or returns io.EOF when there is none.
func (c *cursor) advance(ctx context.Context) error {
	for ctx.Err() == nil {
		o, err := c.reader.Next()
		if errors.Is(err, io.EOF) && c.snapshot == nil {
			return fmt.Errorf("%s: the recording ends before its first snapshot", c.path)
		}
		if c.ended = err != nil; c.ended {
			return err
		}
		c.mu.Lock()
		c.analyzer.Apply(o)
		c.mu.Unlock()
		switch {
		case o.Tick:
			if c.snapshot != nil {
				c.before = c.snapshot.Time
			}
			c.snapshot = c.analyzer.Snapshot()
			return nil
		case o.Mark != "":
			c.marks++
		}
	}
	return context.Cause(ctx)
}

// warn puts trouble with the file itself on the latest snapshot.
func (c *cursor) warn(text string) {
	warned := *c.snapshot
	warned.Warning = model.Plain(text)
	c.snapshot = &warned
}

func (c *cursor) each(ctx context.Context, visit func(*view.Snapshot) error) error {
	for {
		err := c.advance(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = visit(c.snapshot)
		}
		if err != nil {
			return err
		}
	}
}

// Each gives visit every snapshot of a recording, as fast as it can, and stops at its first error. cut
// reports whether the recording ends before its run did.
func Each(ctx context.Context, path string, visit func(*view.Snapshot) error) (cut bool, err error) {
	c, err := openCursor(path)
	if err != nil {
		return false, err
	}
	defer c.close()
	err = c.each(ctx, visit)
	return c.reader.Cut(), err
}
