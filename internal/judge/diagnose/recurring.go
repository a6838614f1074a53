package diagnose

import (
	"slices"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// An action, a restart or a departure explains a storm that begins this close to it, on top of a reading.
const explainsWithin observe.Millis = 2000

// recurringStorm finds storms that come at a regular interval, with no action or restart behind them.
func recurringStorm(f *facts) ruling {
	onsets := slices.DeleteFunc(slices.Clone(f.evidence.Onsets), f.explainsOnset)
	storms, period := f.longestSeries(onsets)
	if len(onsets) > 3 {
		// The latest storm may have another cause.
		if before, then := f.longestSeries(onsets[:len(onsets)-1]); before > storms {
			storms, period, onsets = before, then, onsets[:len(onsets)-1]
		}
	}
	if storms < 3 || f.since(onsets[len(onsets)-1]) > 2*period+f.onsetError(period) {
		return ruling{}
	}
	r := raise("recurring-storm", "%d storms began at regular intervals, about every %s", storms, roundPeriod(period, f.Arrivals.Bin))
	if storms == 3 && !f.cutNearlyAll() {
		return r.unproven("a rolling deploy of three servers looks the same", "Wait for one more interval, and see whether it happens again.")
	}
	return r
}

// cutNearlyAll judges the latest storm. The last of three servers to be deployed can hold three quarters of the streams.
func (f *facts) cutNearlyAll() bool {
	lost := 0
	for _, c := range f.evidence.Cohorts {
		if n := len(c.Waves); n > 0 && f.Storm != nil && !c.Waves[n-1].LastLoss.Before(f.Storm.Onset) {
			lost += c.Waves[n-1].Lost
		}
	}
	s := f.Storm
	return (lost > 0 && lost*100 >= 85*(f.Clients.Total+f.Clients.Logged)) || (s != nil && s.Baseline != nil && s.Low != nil && *s.Low*100 < 15**s.Baseline)
}

// onsetError is how far an onset may be from its place in a series. One from metrics is known only to a reading.
func (f *facts) onsetError(period observe.Millis) observe.Millis {
	return min(period/4, period/25+max(f.Arrivals.Bin, 250))
}

// longestSeries returns the most storms at one interval that end with the latest, and that interval. A quarter of
// the storms in that time may have other causes.
func (f *facts) longestSeries(onsets []time.Time) (most int, period observe.Millis) {
	last := len(onsets) - 1
	between := func(i, j int) observe.Millis { return observe.ToMillis(onsets[j].Sub(onsets[i])) }
	for second := last - 1; second >= max(0, last-2); second-- {
		storms, first := 2, second
		for i := first - 1; i >= 0; i-- {
			mean := between(first, last) / observe.Millis(storms-1)
			if off := between(i, first) - mean; max(off, -off) <= f.onsetError(mean) {
				storms, first = storms+1, i
			}
		}
		if storms > most && storms*4 >= (last-first+1)*3 {
			most, period = storms, between(first, last)/observe.Millis(storms-1)
		}
	}
	return most, period
}

// roundPeriod drops the digits that the onsets' own error makes meaningless.
func roundPeriod(period, reading observe.Millis) observe.Millis {
	if period < 5000 && reading < 1000 {
		return (period + 50) / 100 * 100
	}
	return (period + 500) / 1000 * 1000
}

// explainsOnset reports whether something that the run knows of began the storm.
func (f *facts) explainsOnset(onset time.Time) bool {
	within := (explainsWithin + 2*f.Arrivals.Bin).Duration()
	near := func(at time.Time) bool { return at.Sub(onset).Abs() <= within }
	from, _ := slices.BinarySearchFunc(f.Log, onset.Add(-within), func(e view.LogEntry, t time.Time) int { return e.At.Compare(t) })
	for _, e := range f.Log[from:] {
		if !near(e.At) {
			break
		}
		if e.Kind == view.LogAction || e.Kind == view.LogRestart || e.Kind == view.LogDeploy {
			return true
		}
	}
	// A server that crashes is seen to have restarted only once it is back.
	restarted := func(in view.Instance) bool {
		return in.Restarts > 0 && in.Uptime != nil && *in.Uptime < f.since(onset)
	}
	return slices.ContainsFunc(f.Instances, restarted) || slices.ContainsFunc(f.evidence.Departures, func(d view.Departure) bool { return near(d.Left) })
}

// endsByAge reports whether a cohort's streams end one by one as each gets old, and not together by the clock.
func endsByAge(f *facts, c *view.CohortEvidence) bool {
	if periodicDrop(f, c).outcome != raised {
		return false
	}
	return slices.ContainsFunc(c.Waves, func(w *view.Wave) bool {
		return w.Repeated*2 > w.Lost && w.EndedAfter.Percentile(75)-w.EndedAfter.Percentile(25) > 100
	})
}
