package accesslog

import (
	"cmp"
	"iter"
	"slices"

	"stormwatch/model/observe"
)

// maxPageEvents bounds a page, and so a line of a recording.
const maxPageEvents = 20_000

// timeline puts records, which a log has in the order of their ends, in the order in which things happened.
// It files them by second, so that no sort is large, and lets go of each second that it has told.
type timeline struct {
	tracker *tracker
	// Nothing before from or after to is told; 0 is no limit.
	from, to     observe.Millis
	starts, ends map[observe.Millis][]record
}

func newTimeline(t *tracker, from, to observe.Millis) *timeline {
	t.strangersUntil = from
	return &timeline{tracker: t, from: from, to: to, starts: map[observe.Millis][]record{}, ends: map[observe.Millis][]record{}}
}

// secondOf rounds up, to the time of the page that tells of a moment.
func secondOf(at observe.Millis) observe.Millis { return (at + second - 1) / second * second }

func file(by map[observe.Millis][]record, at observe.Millis, r record) {
	by[secondOf(at)] = append(by[secondOf(at)], r)
}

func (l *timeline) add(r record) {
	switch k := l.tracker.classOf(r); {
	case l.to != 0 && r.start > l.to:
	case r.start >= l.from:
		file(l.starts, r.start, r)
	case r.end() >= l.from && k.outcome == observe.Accepted && !k.unended:
		file(l.ends, r.end(), r)
	}
}

// earliest returns the first time at which a stream was asked for, or otherwise if that is earlier.
func (l *timeline) earliest(otherwise observe.Millis) observe.Millis {
	for _, by := range []map[observe.Millis][]record{l.starts, l.ends} {
		for _, records := range by {
			for _, r := range records {
				if r.start < otherwise && l.tracker.classOf(r).isStream() {
					otherwise = r.start
				}
			}
		}
	}
	return otherwise
}

// pages yields at least one page for each second from first to last. The first also has all earlier attempts.
func (l *timeline) pages(first, last observe.Millis) iter.Seq[*observe.ProbePage] {
	first = secondOf(first)
	for at, records := range l.starts {
		if at < first {
			l.starts[first] = append(l.starts[first], records...)
			delete(l.starts, at)
		}
	}
	return func(yield func(*observe.ProbePage) bool) {
		for now := first; now <= secondOf(last); now += second {
			at := now
			if l.to != 0 {
				at = min(now, l.to)
			}
			for range l.tell(now) {
				if len(l.tracker.events) >= maxPageEvents && !yield(l.tracker.page(at)) {
					return
				}
			}
			if !yield(l.tracker.page(at)) {
				return
			}
		}
	}
}

// tell gives the tracker one second's starts and ends in order, and yields after each.
func (l *timeline) tell(now observe.Millis) func(yield func() bool) {
	t := l.tracker
	starts, earlier := l.take(l.starts, now), l.take(l.ends, now)
	for _, r := range starts {
		_ = t.clients[r.client] // in a loop this tight, the waits for memory overlap
	}
	for i, r := range starts {
		starts[i] = t.aligned(r)
	}
	slices.SortFunc(starts, func(a, b record) int { return cmp.Or(int(a.start-b.start), cmp.Compare(a.duration, b.duration)) })
	// A step is one number, so that it sorts fast. The end of a stream comes before a start at the same moment,
	// unless the stream began then too.
	const indexBits, earlierEnd, start, ownEnd = 32, 0, 1, 2
	steps := make([]int64, 0, len(earlier)+2*len(starts))
	add := func(at observe.Millis, kind, index int) {
		steps = append(steps, (int64(max(at-now, -maxLeadIn))<<2|int64(kind))<<indexBits|int64(index))
	}
	for i, r := range starts {
		if r.start > now {
			file(l.starts, r.start, r)
			continue
		}
		switch add(r.start, start, i); {
		case t.classOf(r).unended:
		case r.end() > now:
			file(l.ends, r.end(), r)
		case r.end() <= max(r.start, now-maxLeadIn):
			add(r.end(), ownEnd, i)
		default:
			earlier = append(earlier, r)
		}
	}
	for i, r := range earlier {
		add(r.end(), earlierEnd, i)
	}
	slices.Sort(steps)
	return func(yield func() bool) {
		for _, step := range steps {
			if !yield() {
				return
			}
			switch i := uint32(step); step >> indexBits & 3 {
			case earlierEnd:
				t.end(earlier[i])
			case start:
				t.attempt(starts[i])
			default:
				t.end(starts[i])
			}
		}
	}
}

// take removes a second's records, and returns those of streams.
func (l *timeline) take(by map[observe.Millis][]record, now observe.Millis) []record {
	records := by[now]
	delete(by, now)
	return slices.DeleteFunc(records, func(r record) bool { return !l.tracker.classOf(r).isStream() })
}
