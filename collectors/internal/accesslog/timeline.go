package accesslog

import (
	"cmp"
	"container/heap"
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
	starts, ends := l.take(l.starts, now), endQueue(l.take(l.ends, now))
	for i, r := range starts {
		starts[i] = t.aligned(r)
	}
	slices.SortFunc(starts, func(a, b record) int { return cmp.Or(int(a.start-b.start), cmp.Compare(a.duration, b.duration)) })
	slices.SortFunc(ends, func(a, b record) int { return cmp.Compare(a.end(), b.end()) })
	return func(yield func() bool) {
		for len(starts)+len(ends) > 0 && yield() {
			if len(starts) == 0 || (len(ends) > 0 && ends[0].end() <= starts[0].start) {
				t.end(ends[0])
				ends.pop()
				continue
			}
			r := starts[0]
			switch starts = starts[1:]; {
			case r.start > now:
				file(l.starts, r.start, r)
			case !t.attempt(r):
			case r.end() > now:
				file(l.ends, r.end(), r)
			default:
				ends.push(r)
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

// endQueue is a heap with the earliest end first, which a sorted list is too.
type endQueue []record

func (q endQueue) Len() int           { return len(q) }
func (q endQueue) Less(i, j int) bool { return q[i].end() < q[j].end() }
func (q endQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }

// Push and Pop only resize the queue, so that no record is boxed.
func (q *endQueue) Push(any) {}

func (q *endQueue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}

func (q *endQueue) push(r record) {
	*q = append(*q, r)
	heap.Push(q, nil)
}

func (q *endQueue) pop() { heap.Pop(q) }
