package identity

import (
	"slices"
	"time"
)

const (
	// Two sightings must be this far apart to be sure which came first.
	clockTolerance = 2 * time.Second
	// keptSightings is enough for one odd reading not to decide.
	keptSightings = 8
	// Two counts of open streams are apart when they differ by this share and by this many.
	apartShare, apartStreams = 0.25, 5
)

// Sighting is what one read showed of a process.
type Sighting struct {
	At time.Time
	// Started is zero when the server exports no start time.
	Started time.Time
	Streams float64
	// Count is the sum of its counters of arrivals, and 0 when it has none.
	Count float64
}

// Trail is the sightings of one view, oldest first.
type Trail []Sighting

// Recent drops all but the latest sightings.
func (t Trail) Recent() Trail {
	if cap(t) > 4*keptSightings {
		return slices.Clone(t[max(0, len(t)-keptSightings):])
	}
	return slices.Delete(t, 0, max(0, len(t)-keptSightings))
}

// evidence is what two trails say about being one process.
type evidence struct {
	differ bool
	// preciseStart is set when the start time that they share is finer than a second.
	sameStart, preciseStart bool
	// counting is set when their counters were seen to rise, and countersAgree when each count lay between the other's.
	counting, countersAgree bool
}

// tally counts the comparisons of one kind, and those that one process could not have produced.
type tally struct{ made, failed int }

func (t *tally) add(failed bool) {
	if t.made++; failed {
		t.failed++
	}
}

// comparison holds each sighting of one trail against those of another just before and after it.
type comparison struct{ starts, counters, streams tally }

func compare(a, b Trail) (e evidence) {
	var c comparison
	c.hold(a, b)
	c.hold(b, a)
	for _, x := range slices.CompactFunc(slices.Clone(a), func(x, y Sighting) bool { return x.Started.Equal(y.Started) }) {
		if !x.Started.IsZero() && slices.ContainsFunc(b, func(y Sighting) bool { return y.Started.Equal(x.Started) }) {
			e.sameStart, e.preciseStart = true, e.preciseStart || x.Started.Nanosecond() != 0
		}
	}
	hasCounted := func(s Sighting) bool { return s.Count > 0 }
	counted := slices.ContainsFunc(a, hasCounted) && slices.ContainsFunc(b, hasCounted)
	// Of two different counters, the lower fails every comparison and the higher none, which makes half.
	e.differ = 2*c.starts.failed > c.starts.made || 5*c.counters.failed > c.counters.made ||
		(!counted && 2*c.streams.failed > c.streams.made)
	e.counting = counted && (a[0].Count != a[len(a)-1].Count || b[0].Count != b[len(b)-1].Count)
	e.countersAgree = counted && !e.differ && c.counters.made > 1
	return e
}

func (c *comparison) hold(sightings, against Trail) {
	if len(against) == 0 {
		return
	}
	find := func(at time.Time) int {
		i, _ := slices.BinarySearchFunc(against, at, func(s Sighting, at time.Time) int { return s.At.Compare(at) })
		return i
	}
	for _, x := range sightings {
		if i := find(x.At.Add(time.Nanosecond)) - 1; i >= 0 && !x.Started.IsZero() && !against[i].Started.IsZero() {
			// A start after the other's sighting is a restart.
			c.starts.add(!x.Started.Equal(against[i].Started) && x.Started.Before(against[i].At.Add(-clockTolerance)))
		}
		i, j := find(x.At.Add(-clockTolerance))-1, find(x.At.Add(clockTolerance))
		if i < 0 {
			continue
		}
		before := against[i]
		sameRun := !x.Started.IsZero() && x.Started.Equal(before.Started)
		if j < len(against) {
			after := against[j]
			sameRun = after.Started.Equal(before.Started) && after.Count >= before.Count
			low, high := min(before.Streams, after.Streams), max(before.Streams, after.Streams)
			c.streams.add(x.Streams*(1+apartShare)+apartStreams < low || x.Streams > high*(1+apartShare)+apartStreams)
		}
		if sameRun {
			c.counters.add(x.Count < before.Count)
		}
	}
}
