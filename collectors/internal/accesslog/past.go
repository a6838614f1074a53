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
	"strings"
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
			yield(observe.Observation{}, err)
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
	if l.Alone {
		p.zone.leaveAsWritten()
	}
	var beat pulse
	for _, in := range l.inputs {
		if line.to != 0 {
			in.dated = beat.beat
		}
	}
	warnings, err := l.readInputs(ctx, line.add, -1)
	if err != nil {
		return nil, err
	}
	if err := p.problem(); err != nil {
		return nil, l.wrap(err)
	}

	// Counters count from the first page, so that comes before the first attempt.
	first := max(line.earliest(p.first)-second, p.first-maxLeadIn, line.from)
	last := p.last
	if beat.hasRhythm() { // a window may end in a pause that is usual for this log
		last += beat.usualQuiet()
	}
	last = min(last, cmp.Or(line.to, last))
	layout := time.RFC3339
	if p.zone.guessed {
		layout = time.DateTime
	}
	times := fmt.Sprintf("its lines run from %s to %s", timeOf(p.first).Format(layout), timeOf(p.last).Format(layout))
	switch {
	case secondOf(first) > secondOf(last):
		return nil, l.wrap(fmt.Errorf("%s, outside --from and --to", times))
	case last-first > maxSpan:
		return nil, l.wrap(fmt.Errorf("%s: choose 32 days or less with --from and --to", times))
	}
	s := p.summary()
	l.tracker.late = s.untimed*20 > s.accepted // fewer do not change a rate
	l.tracker.lines = span{max(p.first, line.from), p.last}
	return func(yield func(observe.Observation) bool) {
		for o := range l.tell(line, first, last, warnings) {
			if !yield(o) {
				return
			}
		}
		if ended := secondOf(last) + second; ended < line.to {
			yield(l.contact(timeOf(ended), observe.Contact{State: observe.ContactDown, Error: "its last line is of " + timeOf(p.last).Format(layout)}))
		}
	}, nil
}

func (l *Log) wrap(err error) error { return wrap(strings.Join(l.Paths, ", "), err) }

// readInputs reads each file, up to a number of bytes unless that is negative. It returns the reasons to doubt them.
func (l *Log) readInputs(ctx context.Context, keep func(record), limit int64) (warnings []string, err error) {
	for _, in := range l.inputs {
		cutShort, err := in.readAll(ctx, l.parser.writer(&in.tally, keep), limit)
		if err != nil {
			return nil, wrap(in.path, err)
		}
		if cutShort {
			warnings = append(warnings, l.about(in, "the compressed file is cut short"))
		}
		if in.unreadable*unreadableOneIn > in.lines {
			warnings = append(warnings, l.about(in, "more than 5% of the lines could not be read"))
		}
	}
	return warnings, nil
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

// readAll writes the file's text to w, up to a number of bytes unless that is negative.
func (in *input) readAll(ctx context.Context, w *lineWriter, limit int64) (cutShort bool, err error) {
	file, err := in.open()
	if err != nil {
		return false, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()

	buffered := bufio.NewReaderSize(file, 64<<10)
	var text io.Reader = buffered
	if head, _ := buffered.Peek(len(gzipMagic)); bytes.Equal(head, gzipMagic) {
		if text, err = gzip.NewReader(buffered); err != nil {
			return false, err
		}
	}
	text = transform.NewReader(text, unicode.BOMOverride(transform.Nop))
	if limit >= 0 {
		text = io.LimitReader(text, limit)
	}
	n, err := io.Copy(w, text)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return true, nil
	case err == nil && n != limit:
		w.flush()
	}
	return false, cmp.Or(ctx.Err(), err)
}
