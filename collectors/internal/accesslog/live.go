package accesslog

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sort"
	"strings"
	"time"

	"stormwatch/collectors/internal/source"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const (
	// Lines whose time has been told already go into the next page, if they are so few or so nearly on time
	// that they cannot look like a storm.
	fewLate, nearlyOnTime = 15, 5 * second
	// Lines that were left out are a warning for this long.
	missedFor = 60 * second
)

// live is a log that is being followed. Its pages end where every file is complete, which lies in the past
// when lines come late or in batches. So each line counts at its own time.
type live struct {
	feeds []*feed
	// pending holds the records that end after told, the time of the latest page, in the order of their ends.
	pending []record
	told    observe.Millis
	// missed counts the lines that came too late for their page, the last of them at missedAt.
	missed   int
	missedAt observe.Millis
}

func (l *Log) follow(from observe.Millis) {
	l.live, l.tracker.late, l.tracker.lines.first = &live{told: from}, true, from
	for _, in := range l.inputs {
		if !in.rotated {
			l.live.feeds = append(l.live.feeds, newFeed(in, l.parser, from))
		}
	}
}

// read takes each feed's new lines, and returns the time up to which all are complete.
func (v *live) read(now observe.Millis) (complete observe.Millis) {
	complete = now
	for _, f := range v.feeds {
		v.pending = append(v.pending, f.read(now)...)
		complete = min(complete, f.completeUntil(now))
	}
	slices.SortStableFunc(v.pending, func(a, b record) int { return cmp.Compare(a.end(), b.end()) })
	return complete
}

// take removes the pending records that ended by a time.
func (v *live) take(until observe.Millis) (records []record) {
	n := sort.Search(len(v.pending), func(i int) bool { return v.pending[i].end() > until })
	records, v.pending = v.pending[:n], v.pending[n:]
	return records
}

// Backfill returns what the files say of the time since now less Options.Since.
func (l *Log) Backfill(ctx context.Context, now time.Time) []observe.Observation {
	if l.Since <= 0 || slices.ContainsFunc(l.inputs, func(in *input) bool { return in.pipe }) {
		return nil
	}
	since := observe.ToMillis(l.Since)
	recent := unixOf(now) - since
	from := recent
	if l.LookBack {
		from = min(from, l.earliestAffordable(from-lookBack))
	}
	l.follow(from)
	v, p := l.live, l.parser
	for _, in := range l.inputs {
		if info, err := os.Stat(in.path); in.rotated && err == nil && unixOf(info.ModTime()) >= from {
			// What cannot be read of it only shortens the past.
			_, _ = in.readAll(ctx, p.writer(&in.tally, func(r record) {
				if r.end() >= from && r.end() <= unixOf(now) {
					v.pending = append(v.pending, r)
				}
			}), -1)
		}
	}
	v.told = max(recent, v.read(unixOf(now)))
	if loss, found := l.firstLoss(v.pending, max(from, p.first), v.told); found && loss < recent {
		from = max(from, loss-since)
	} else {
		from = recent
	}
	if l.tracker.lines.first = min(max(from, cmp.Or(p.first, v.told)), v.told); p.last < from {
		return nil
	}
	line := newTimeline(l.tracker, from, v.told)
	for _, r := range v.take(v.told) {
		line.add(r)
	}
	return slices.Collect(l.tell(line, min(max(from, line.earliest(p.first)-second), v.told), v.told, nil))
}

// Run follows the log until ctx ends.
func (l *Log) Run(ctx context.Context, sink source.Sink) {
	sink.Observe(l.contact(sink.Now(), observe.Contact{State: observe.ContactPending}))
	if l.live == nil {
		now := unixOf(sink.Now())
		l.follow(now)
		l.live.read(now)
		l.live.pending = nil // they ended before we came
	}
	deliveries := make(chan delivery)
	for _, f := range l.live.feeds {
		if f.pipe {
			go f.pump(ctx, deliveries)
		}
	}
	for first := true; ctx.Err() == nil; first = false {
		next := time.After(l.Every)
		l.publish(sink, first)
		for waiting := true; waiting; {
			select {
			case d := <-deliveries:
				d.arrive()
			case <-next:
				waiting = false
			case <-ctx.Done():
				waiting = false
			}
		}
	}
	for _, f := range l.live.feeds {
		if f.follower != nil {
			f.follower.close()
		}
	}
}

// publish reads, and sends the pages that are complete and the state of the log.
func (l *Log) publish(sink source.Sink, first bool) {
	v, now := l.live, unixOf(sink.Now())
	complete := v.read(now)
	if late := sort.Search(len(v.pending), func(i int) bool { return v.pending[i].end() > v.told-nearlyOnTime }); late > fewLate {
		v.pending, v.missed, v.missedAt = v.pending[late:], v.missed+late, now
	}
	contact := l.state(now)
	// A quiet log has pages too, or a drop that writes its first lines would have no calm to differ from.
	due := first || complete-v.told >= min(observe.ToMillis(l.Every), second)/2
	if due && (contact.State == observe.ContactUp || len(v.pending) > 0) {
		from, span := v.told, max(0, complete-v.told)
		for i, pages := observe.Millis(1), max(1, (span+second/2)/second); i <= pages; i++ {
			l.tellUntil(sink, from+span*i/pages)
		}
	}
	o := l.contact(timeOf(now), contact)
	if contact.State == observe.ContactUp {
		o.Contact.Every = max(o.Contact.Every, (now-v.told)/2) // the latest page is not stale while the next is on its way
	}
	sink.Observe(o)
}

func (l *Log) tellUntil(sink source.Sink, until observe.Millis) {
	t := l.tracker
	for _, r := range l.live.take(until) {
		if !t.classOf(r).isStream() {
			continue
		}
		if r = t.aligned(r); t.attempt(r) {
			t.end(r)
		}
		if len(t.events) >= maxPageEvents {
			sink.Observe(l.observation(t.page(until)))
		}
	}
	l.live.told = until
	sink.Observe(l.observation(t.page(until)))
}

// state is down when no file can be read, and otherwise has a warning for each that is in trouble.
func (l *Log) state(now observe.Millis) observe.Contact {
	v := l.live
	var failures, warnings []string
	for _, f := range v.feeds {
		if err := f.failure(); err != nil {
			failures = append(failures, l.about(f.input, err.Error()))
			continue
		}
		for _, warning := range f.warnings(now) {
			warnings = append(warnings, l.about(f.input, warning))
		}
	}
	if len(failures) == len(v.feeds) {
		return observe.Contact{State: observe.ContactDown, Error: cmp.Or(strings.Join(failures, "; "), errCompressed.Error())}
	}
	if v.missed > 0 && now-v.missedAt < missedFor {
		warnings = append(warnings, model.CountOf(v.missed, "line")+" came too late to be counted: read that time again with replay")
	}
	if problem := l.parser.problem(); problem != nil {
		warnings = append(warnings, "so far, "+problem.Error())
	}
	var advice []string
	for _, f := range v.feeds {
		if lag := f.lag.at(now); lag > 0 && lag <= patience {
			advice = append(advice, l.about(f.input, fmt.Sprintf(lateLines, roughly(lag))))
		}
	}
	return l.up(slices.Concat(failures, warnings), advice...)
}
