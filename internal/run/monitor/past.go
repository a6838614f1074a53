package monitor

import (
	"iter"
	"time"

	"stormwatch/model/observe"
)

// A tick's cost grows with the instances. With manyInstances, the past that nobody is shown is ticked only every
// sparseTick, which is still more often than any Prometheus of that size scrapes.
const (
	manyInstances = 1000
	sparseTick    = 5 * time.Second
)

// Stream is observations, oldest first. An error ends it.
type Stream = iter.Seq2[observe.Observation, error]

// WithTicks adds the ticks that a live run would have made, from the first observation up to until, or
// with a zero until to just after the last.
//
// They fall on the whole seconds of the wall clock, so that the same past gives the same snapshots wherever
// its window begins. An instance with two samples in one second gets a tick between them. Snapshots are
// shown from shownFrom on.
func WithTicks(past Stream, shownFrom, until time.Time) Stream {
	return func(yield func(observe.Observation, error) bool) {
		t := pastTicker{yield: yield, shownFrom: shownFrom, sampled: map[instance]time.Time{}, listed: map[instance]bool{}}
		for o, err := range past {
			if err != nil {
				yield(o, err)
				return
			}
			if !t.before(o) || !yield(o, nil) {
				return
			}
		}
		end := until
		if end.IsZero() {
			end = t.next
		}
		// The last samples must show, even if the window ends within their second.
		if !t.next.IsZero() && t.tickBefore(end) {
			t.tick(end)
		}
	}
}

type instance struct{ source, name string }

type pastTicker struct {
	yield           func(observe.Observation, error) bool
	next, shownFrom time.Time
	// listed has the instances that have been read and not removed.
	listed map[instance]bool
	// sampled has the time of each sample since the latest tick.
	sampled map[instance]time.Time
}

// before makes the ticks that come before an observation. Like the other methods, it reports whether to go on.
func (t *pastTicker) before(o observe.Observation) bool {
	at := o.At.Truncate(time.Millisecond)
	if t.next.IsZero() {
		t.next = at.Add(slowestTick - 1).Truncate(slowestTick)
	}
	if !t.tickBefore(at) {
		return false
	}
	if o.Reading != nil {
		key := instance{o.Source, o.Reading.Instance}
		if earlier, again := t.sampled[key]; again && earlier.Before(at) && !t.tick(at.Add(-time.Millisecond)) {
			return false
		}
		if t.sampled[key], t.listed[key] = at, true; o.Reading.Removed {
			delete(t.listed, key)
		}
	}
	return true
}

func (t *pastTicker) tickBefore(end time.Time) bool {
	for ; t.next.Before(end); t.next = t.next.Add(slowestTick) {
		sparse := len(t.listed) >= manyInstances && t.next.Before(t.shownFrom) && !t.next.Equal(t.next.Truncate(sparseTick))
		if !sparse && !t.tick(t.next) {
			return false
		}
	}
	return true
}

func (t *pastTicker) tick(at time.Time) bool {
	clear(t.sampled)
	return t.yield(observe.Observation{At: at.UTC(), Tick: true}, nil)
}

// WithSettings puts the settings of a run before its first observation.
func WithSettings(past Stream, settings observe.Settings) Stream {
	return func(yield func(observe.Observation, error) bool) {
		began := false
		for o, err := range past {
			if !began && err == nil && !yield(observe.Observation{At: o.At, Settings: &settings}, nil) {
				return
			}
			if began = true; !yield(o, err) {
				return
			}
		}
	}
}
