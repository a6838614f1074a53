package report

import (
	"slices"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// lastReading remembers where a run's data ends. A window may run past that, and its last snapshots then
// show only the samples growing old.
type lastReading struct {
	sampled  time.Time
	snapshot *view.Snapshot
	// storm is a copy of the latest storm as it stood then.
	storm      *storm
	whole      part
	unmeasured time.Duration
}

func (r *Run) noteReading(s *view.Snapshot) {
	sampled := newestSample(s)
	if r.silent(s) || !sampled.After(r.read.sampled) {
		return
	}
	r.read = lastReading{sampled: sampled, snapshot: s, whole: r.whole, unmeasured: r.unmeasured}
	if n := len(r.storms); n > 0 {
		r.read.storm = r.storms[n-1].clone()
	}
}

// silent reports whether a snapshot has no data, or has lost track of streams that were counted before.
func (r *Run) silent(s *view.Snapshot) bool {
	counted := r.read.snapshot != nil && r.read.snapshot.Streams.Active != nil
	return s.State == view.StateNoData || (counted && s.Streams.Active == nil && s.Streams.Missing == nil)
}

func newestSample(s *view.Snapshot) time.Time {
	newest := s.Clients.AsOf
	note := func(age observe.Millis) {
		if at := s.Time.Add(-age.Duration()); at.After(newest) {
			newest = at
		}
	}
	for _, in := range s.Instances {
		note(in.Age)
	}
	for _, source := range s.Sources {
		if len(s.Instances) == 0 && source.Age != nil {
			note(*source.Age)
		}
	}
	return newest
}

// measured returns the run without the time at its end in which there was no data. A drill is left whole,
// because its verdict comes last.
func (r *Run) measured() *Run {
	end := r.read.snapshot
	if !r.silent(r.last) || r.last.Drill != nil || r.last.Verdict != nil || end == nil {
		return r
	}
	short := *r
	short.last, short.silentEnd, short.unmeasured, short.storms = end, r.last.Time.Sub(end.Time), r.read.unmeasured, nil
	short.whole = r.read.whole
	if latest := r.read.storm; latest != nil {
		short.storms = append(slices.DeleteFunc(slices.Clone(r.storms), func(s *storm) bool { return s.Number >= latest.Number }), latest)
	}
	late := func(entry view.LogEntry) bool { return entry.At.After(end.Time) }
	short.keyEvents, short.otherEvents = slices.DeleteFunc(slices.Clone(r.keyEvents), late), slices.DeleteFunc(slices.Clone(r.otherEvents), late)
	short.logged -= len(r.keyEvents) + len(r.otherEvents) - len(short.keyEvents) - len(short.otherEvents)
	short.findings = slices.DeleteFunc(slices.Clone(r.findings), func(f findingSpan) bool { return f.from.After(end.Time) })
	short.doubts = slices.DeleteFunc(slices.Clone(r.doubts), func(d doubtSpan) bool { return d.from.After(end.Time) })
	return &short
}
