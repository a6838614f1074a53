package timeline

import (
	"fmt"
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	maxLog    = 1000
	maxDoubts = 20
	// A doubt is listed for this long after it last kept the screen from green.
	doubtMemory = Minute
)

// Log holds the events of a run, and the reasons not to trust it in full.
type Log struct {
	entries  []view.LogEntry
	unsorted bool
	doubts   []doubt
}

type doubt struct {
	reason string
	// until is when the figures can be trusted again, unless its cause recurs.
	until Instant
}

// Note adds an event, which may lie in the past.
func (l *Log) Note(at Instant, kind view.LogKind, format string, args ...any) {
	if len(l.entries) >= 2*maxLog {
		l.entries = slices.Clone(l.entries[maxLog:])
	}
	l.unsorted = l.unsorted || (len(l.entries) > 0 && at.Time().Before(l.entries[len(l.entries)-1].At))
	l.entries = append(l.entries, view.LogEntry{At: at.Time(), Kind: kind, Text: text.Plain(fmt.Sprintf(format, args...))})
}

// Entries returns the events in order of time. Snapshots share them, so they are only ever moved in a copy.
func (l *Log) Entries() []view.LogEntry {
	if l.unsorted {
		l.entries, l.unsorted = slices.Clone(l.entries), false
		slices.SortStableFunc(l.entries, func(a, b view.LogEntry) int { return a.At.Compare(b.At) })
	}
	return slices.Clip(l.entries)
}

// Doubt records a passing reason not to trust the figures.
func (l *Log) Doubt(at Instant, format string, args ...any) {
	l.DoubtFor(at, 3*Second, format, args...)
}

// DoubtFor records a reason not to trust the figures for a span. Only its first mention is logged.
func (l *Log) DoubtFor(at Instant, span observe.Millis, format string, args ...any) {
	d := doubt{text.Plain(fmt.Sprintf(format, args...)), at.Add(span)}
	if i := slices.IndexFunc(l.doubts, func(other doubt) bool { return other.reason == d.reason }); i >= 0 {
		l.doubts[i].until = max(l.doubts[i].until, d.until)
		return
	}
	if len(l.doubts) == maxDoubts {
		l.doubts[maxDoubts-1].until = max(l.doubts[maxDoubts-1].until, d.until)
		return
	}
	l.doubts = append(l.doubts, d)
	l.Note(at, view.LogWarning, "%s", d.reason)
}

// Doubts forgets the old ones, and returns the rest.
func (l *Log) Doubts(now Instant) []string {
	l.doubts = slices.DeleteFunc(l.doubts, func(d doubt) bool { return now.Since(d.until) > doubtMemory })
	reasons := make([]string, len(l.doubts))
	for i, d := range l.doubts {
		reasons[i] = d.reason
	}
	return reasons
}

// Doubted returns the first doubt that still holds, or nothing.
func (l *Log) Doubted(now Instant) string {
	for _, d := range l.doubts {
		if now < d.until {
			return d.reason
		}
	}
	return ""
}
