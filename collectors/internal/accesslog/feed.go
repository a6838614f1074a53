package accesslog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"stormwatch/model"
	"stormwatch/model/observe"
)

const (
	// patience is how long lines may be late before that is a warning. It outlasts the usual buffers of proxies.
	patience = 65 * second
	// A line that is later than maxLag, or earlier than maxLead, has a wrong time.
	maxLag, maxLead = zoneStep - patience, 5 * second
	// A file with too few lines to have a rhythm is silent after this long.
	longQuiet = 3600 * second
	// So many lines in a row that cannot be read are a log of another format.
	minUnreadable = 20
)

const lateLines = "lines come up to %s late, and the figures lag by as much"

// feed is a file or a pipe that is being followed.
type feed struct {
	*input
	parser   *parser
	follower *follower
	piped    *lineWriter
	err      error

	pulse pulse
	lag   lag
	// began is the time before which lines are history, and polled that of the previous read, or 0.
	began, polled observe.Millis
	// fresh holds the records of the present read, and grew is set if it had any line.
	fresh []record
	grew  bool
	// heard is set once a line has come while we watched.
	heard bool
}

func newFeed(in *input, p *parser, began observe.Millis) *feed {
	f := &feed{input: in, parser: p, began: began}
	in.dated, f.piped = f.date, f.writer()
	return f
}

func (f *feed) writer() *lineWriter {
	return f.parser.writer(&f.tally, func(r record) { f.fresh = append(f.fresh, r) })
}

// date measures a line against those before it, since workers with a buffer each write out of order, and
// against the previous read, which should have had it.
func (f *feed) date(at observe.Millis) {
	late := max(f.pulse.last, f.polled) - at
	if f.polled == 0 {
		late *= 2 // two workers that take turns are out of order by half their delay
	}
	if at >= f.began && late < maxLag {
		f.lag.add(late)
	}
	f.pulse.beat(at)
	f.grew, f.heard = true, f.heard || f.polled != 0
}

// read returns the records that are new.
func (f *feed) read(now observe.Millis) (records []record) {
	switch {
	case f.pipe:
		f.correctClock(now)
	case f.follower != nil:
		f.err = f.follower.read()
		f.correctClock(now)
	default:
		f.err = f.start()
	}
	for _, r := range f.fresh {
		if r.end() > f.began-second && r.end() <= now+maxLead {
			records = append(records, r)
		}
	}
	f.fresh, f.grew, f.polled = nil, false, now
	return records
}

// start opens the file, and reads the lines since began, and a few before.
func (f *feed) start() (err error) {
	f.follower, err = follow(f.path, f.writer, func(block []byte) bool { return f.parser.timeIn(block) >= f.began })
	if err != nil {
		return err
	}
	return f.follower.read()
}

// correctClock moves the times of a file whose new lines are in the future, or in another time zone.
func (f *feed) correctClock(now observe.Millis) {
	ahead := f.latest - now
	zones := nearestZoneStep(ahead)
	switch {
	case !f.grew:
		return
	case zones != 0 && max(ahead-zones, zones-ahead) < patience && -zones < 26*3600*second:
		ahead = zones
	case ahead <= maxLead:
		return
	}
	for i := range f.fresh {
		f.fresh[i].start -= ahead
	}
	f.shift, f.latest, f.pulse, f.lag = f.shift-ahead, f.latest-ahead, pulse{}, lag{}
	f.pulse.beat(f.latest)
}

// completeUntil is the time up to which the file has given every line. A silence that its rhythm does not
// explain is lines on their way, until they are overdue. So is any silence before the first new line, which
// shows whether the file is written in batches.
func (f *feed) completeUntil(now observe.Millis) observe.Millis {
	lag := f.lag.at(now)
	if (!f.pulse.hasRhythm() && f.heard) || f.err != nil {
		return now - lag
	}
	return min(now-lag, max(f.pulse.last+f.pulse.usualQuiet(), now-lag-patience))
}

// failure says why the file gives nothing, or is nil.
func (f *feed) failure() error {
	if f.err == nil && f.unreadableRun >= minUnreadable {
		which := "its last "
		if f.unreadableRun == f.lines {
			which = "its "
		}
		return f.parser.unknownFormat(which + model.CountOf(f.unreadableRun, "line"))
	}
	return withoutPath(f.err)
}

// warnings lists the reasons not to take the file for the present.
func (f *feed) warnings(now observe.Millis) (list []string) {
	warn := func(applies bool, format string, args ...any) {
		if applies {
			list = append(list, fmt.Sprintf(format, args...))
		}
	}
	lag, quiet, usual := f.lag.at(now), now-f.pulse.last, max(f.pulse.usualQuiet(), longQuiet)
	if f.pulse.hasRhythm() {
		usual = max(f.pulse.usualQuiet(), patience) + lag
	}
	const clock = "new lines are dated %s %s: check the proxy's clock, and set TZ to its zone"
	warn(f.shift < 0, clock, roughly(-f.shift), "ahead")
	warn(f.shift > 0, clock, roughly(f.shift), "ago")
	warn(lag > patience, lateLines, roughly(lag))
	warn(f.pulse.last != 0 && quiet > usual, "no line since %s: check that the proxy runs and still writes this log",
		timeOf(f.pulse.last).Format(time.DateTime))
	warn(f.recentUnreadable*unreadableOneIn > f.recent, "more than 5%% of the latest lines could not be read")
	return list
}

func roughly(span observe.Millis) time.Duration { return span.Duration().Round(time.Second) }

// delivery is bytes from a pipe, or why there will be no more.
type delivery struct {
	to    *feed
	bytes []byte
	err   error
}

func (d delivery) arrive() {
	_, _ = d.to.piped.Write(d.bytes) // it takes everything
	if d.to.err = d.err; d.err != nil {
		d.to.piped.flush()
	}
}

// pump reads a pipe until it or ctx ends.
func (f *feed) pump(ctx context.Context, deliveries chan<- delivery) {
	deliver := func(chunk []byte, err error) bool {
		if errors.Is(err, io.EOF) {
			err = errors.New("it has ended: pipe in tail -F, or read a past log with replay or report")
		}
		select {
		case deliveries <- delivery{f, bytes.Clone(chunk), err}:
			return err == nil
		case <-ctx.Done():
			return false
		}
	}
	file, err := f.open()
	if err != nil {
		deliver(nil, err)
		return
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	for buffer := make([]byte, 64<<10); ; {
		if n, err := file.Read(buffer); !deliver(buffer[:n], err) {
			return
		}
	}
}
