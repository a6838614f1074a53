package accesslog

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"stormwatch/model/observe"
)

const (
	// maxSpan bounds the seconds that are told, whatever times the lines claim.
	maxSpan = 32 * 24 * 3600 * second
	// A stream can have begun days before a log's first line. The timeline begins at most this long before it.
	maxLeadIn = 900 * second
)

var gzipMagic = []byte{0x1f, 0x8b}

// Past reads the whole log, and then yields what happened between two times, oldest first. A zero time is no limit.
func (l *Log) Past(ctx context.Context, from, to time.Time) iter.Seq2[observe.Observation, error] {
	return func(yield func(observe.Observation, error) bool) {
		observations, err := l.past(ctx, from, to)
		if err != nil {
			yield(observe.Observation{}, l.wrap(err))
			return
		}
		for o := range observations {
			if err := ctx.Err(); !yield(o, err) || err != nil {
				return
			}
		}
	}
}

func (l *Log) past(ctx context.Context, from, to time.Time) (iter.Seq[observe.Observation], error) {
	line := newTimeline(l.tracker, 0, 0)
	if !from.IsZero() {
		line.from = unixOf(from)
	}
	if !to.IsZero() {
		line.to = unixOf(to)
	}
	p := l.parser
	notes, err := l.readAll(ctx, p.writer(line.add), -1)
	if err = cmp.Or(err, p.problem()); err != nil {
		return nil, err
	}

	// Counters count from the first page, so that comes before the first attempt.
	first := max(line.earliest(p.first)-second, p.first-maxLeadIn, line.from)
	last := min(p.last, cmp.Or(line.to, p.last))
	span := fmt.Sprintf("its lines run from %s to %s", timeOf(p.first).Format(time.RFC3339), timeOf(p.last).Format(time.RFC3339))
	switch {
	case secondOf(first) > secondOf(last):
		return nil, fmt.Errorf("%s, outside --from and --to", span)
	case last-first > maxSpan:
		return nil, fmt.Errorf("%s: choose 32 days or less with --from and --to", span)
	}
	s := p.summary()
	l.tracker.late = s.untimed*20 > s.accepted // fewer do not change a rate
	return l.tell(line, first, last, notes), nil
}

// tell yields each page of a timeline, and a contact after it.
func (l *Log) tell(line *timeline, first, last observe.Millis, warnings []string) iter.Seq[observe.Observation] {
	contact := l.up(warnings)
	return func(yield func(observe.Observation) bool) {
		for page := range line.pages(first, last) {
			if o := l.observation(page); !yield(o) || !yield(l.contact(o.At, contact)) {
				return
			}
		}
	}
}

// readAll writes the log's text to w, up to a number of bytes unless that is negative.
func (l *Log) readAll(ctx context.Context, w *lineWriter, limit int64) (notes []string, err error) {
	file, err := l.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()

	buffered := bufio.NewReaderSize(file, 64<<10)
	var text io.Reader = buffered
	if head, _ := buffered.Peek(len(gzipMagic)); bytes.Equal(head, gzipMagic) {
		if text, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	text = transform.NewReader(text, unicode.BOMOverride(transform.Nop))
	if limit >= 0 {
		text = io.LimitReader(text, limit)
	}
	n, err := io.Copy(w, text)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return []string{"the compressed file is cut short"}, nil
	case err == nil && n != limit:
		w.flush()
	}
	return nil, cmp.Or(ctx.Err(), err)
}

func (l *Log) open() (*os.File, error) {
	if l.Path == StandardInput {
		return os.Stdin, nil
	}
	return os.Open(l.Path)
}
