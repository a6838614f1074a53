package accesslog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

const (
	// A new line whose time is further than this from ours is worth a note. Proxies buffer for up to 10 s.
	maxLag, maxLead = 60 * second, 5 * second
	// So many lines that cannot be read, and none that can, are a log of another format.
	minUnreadable = 20
)

// Backfill returns what the file says of the time since now less Options.Since.
func (l *Log) Backfill(_ context.Context, now time.Time) []observe.Observation {
	if l.Since <= 0 || l.isPipe() {
		return nil
	}
	line := newTimeline(l.tracker, unixOf(now.Add(-l.Since)), unixOf(now))
	if l.startFollowing(line.from) != nil {
		return nil // Run says why
	}
	for _, r := range l.pending {
		line.add(r)
	}
	l.pending, l.tracker.late = nil, true
	if l.parser.last < line.from {
		return nil
	}
	return slices.Collect(l.tell(line, max(line.from, line.earliest(l.parser.first)-second), line.to, nil))
}

func (l *Log) isPipe() bool {
	info, err := os.Stat(l.Path)
	return l.Path == StandardInput || (err == nil && !info.Mode().IsRegular())
}

// startFollowing opens the file, and reads the lines from a time on, and a few before.
func (l *Log) startFollowing(from observe.Millis) (err error) {
	l.follower, err = follow(l.Path, l.pendingWriter, func(block []byte) bool {
		for line := range bytes.Lines(block[bytes.IndexByte(block, '\n')+1:]) {
			if l.parser.parse(string(bytes.TrimSpace(line))) {
				return l.parser.request.end >= from
			}
		}
		return false
	})
	if err != nil {
		return err
	}
	return l.follower.read()
}

func (l *Log) pendingWriter() *lineWriter {
	return l.parser.writer(func(r record) { l.pending = append(l.pending, r) })
}

// Run follows the log until ctx ends.
func (l *Log) Run(ctx context.Context, sink source.Sink) {
	sink.Observe(l.contact(sink.Now(), observe.Contact{State: observe.ContactPending}))
	l.tracker.late = true
	read := l.readFile
	if l.isPipe() {
		read = l.pipeReader(ctx)
	}
	var skew []string
	for p := l.parser; ctx.Err() == nil; {
		next, readable := time.Now().Add(l.Every), p.lines-p.unreadable
		following := l.follower != nil || l.isPipe()
		err := read(sink.Now(), next)
		if following && p.lines-p.unreadable > readable {
			skew = skewNote(p.latest - unixOf(sink.Now()))
		}
		l.publish(sink, skew, err)
		source.Sleep(ctx, time.Until(next))
	}
	if l.follower != nil {
		l.follower.close()
	}
}

func (l *Log) readFile(now, _ time.Time) error {
	if l.follower != nil {
		return l.follower.read()
	}
	err := l.startFollowing(unixOf(now))
	l.pending = nil // they ended before we came
	return err
}

// pipeReader returns a function that takes a pipe's lines until a deadline.
func (l *Log) pipeReader(ctx context.Context) func(_, deadline time.Time) error {
	chunks, lines := make(chan []byte), l.pendingWriter()
	var failure error
	go func() {
		defer close(chunks)
		failure = l.pump(ctx, chunks)
	}()
	return func(_, deadline time.Time) error {
		for timeout := time.After(time.Until(deadline)); ; {
			select {
			case chunk, open := <-chunks:
				if !open {
					lines.flush()
					return failure
				}
				_, _ = lines.Write(chunk) // it takes everything
			case <-timeout:
				return nil
			case <-ctx.Done():
				return nil
			}
		}
	}
}

func (l *Log) pump(ctx context.Context, chunks chan<- []byte) error {
	file, err := l.open()
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	for buffer := make([]byte, 64<<10); ; {
		n, err := file.Read(buffer)
		select {
		case chunks <- bytes.Clone(buffer[:n]):
		case <-ctx.Done():
			return ctx.Err()
		}
		if errors.Is(err, io.EOF) {
			return errors.New("it has ended: pipe in tail -F, or read a past log with replay or report")
		} else if err != nil {
			return err
		}
	}
}

// publish sends the pending records, and the state of the log.
func (l *Log) publish(sink source.Sink, notes []string, err error) {
	p, t, now := l.parser, l.tracker, unixOf(sink.Now())
	if err == nil && p.unreadable == p.lines && p.lines >= minUnreadable {
		err = p.problem()
	}
	for _, r := range l.pending {
		if !t.classOf(r).isStream() {
			continue
		}
		r = t.aligned(r)
		if r.start -= max(0, r.end()-now); t.attempt(r) {
			t.end(r)
		}
		if len(t.events) >= maxPageEvents {
			sink.Observe(l.observation(t.page(now)))
		}
	}
	l.pending = nil
	// A quiet log has pages too, or a drop that writes its first lines would have no calm to differ from.
	if len(t.events) > 0 || err == nil {
		sink.Observe(l.observation(t.page(now)))
	}
	if problem := p.problem(); problem != nil {
		notes = append(slices.Clip(notes), "so far, "+problem.Error())
	}
	contact := l.up(notes)
	if err != nil {
		contact = observe.Contact{State: observe.ContactDown, Error: withoutPath(err).Error()}
	}
	sink.Observe(l.contact(timeOf(now), contact))
}

func skewNote(ahead observe.Millis) []string {
	const advice = "new lines are dated %s %s: check the proxy's clock, and set TZ to its zone"
	switch {
	case ahead > maxLead:
		return []string{fmt.Sprintf(advice, ahead.Duration().Round(time.Second), "ahead")}
	case ahead < -maxLag:
		return []string{fmt.Sprintf(advice, (-ahead).Duration().Round(time.Second), "ago")}
	}
	return nil
}
