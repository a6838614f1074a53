package timeline

import (
	"fmt"
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/view"
)

const (
	maxLog    = 1000
	maxDoubts = 20
)

// Log holds the events of a run, and the reasons not to trust it in full.
type Log struct {
	entries []view.LogEntry
	doubts  []string
}

// Note adds an event. Snapshots share the backing array, so it is trimmed by copying.
func (l *Log) Note(at Instant, kind view.LogKind, format string, args ...any) {
	if len(l.entries) >= 2*maxLog {
		l.entries = slices.Clone(l.entries[maxLog:])
	}
	l.entries = append(l.entries, view.LogEntry{At: at.Time(), Kind: kind, Text: text.Plain(fmt.Sprintf(format, args...))})
}

// Doubt records a reason not to trust the run in full.
func (l *Log) Doubt(at Instant, format string, args ...any) {
	reason := text.Plain(fmt.Sprintf(format, args...))
	if len(l.doubts) < maxDoubts && !slices.Contains(l.doubts, reason) {
		l.doubts = append(l.doubts, reason)
		l.Note(at, view.LogWarning, "%s", reason)
	}
}

// Entries returns the events, oldest first.
func (l *Log) Entries() []view.LogEntry { return slices.Clip(l.entries) }

// Doubts returns the reasons not to trust the run.
func (l *Log) Doubts() []string { return append([]string{}, l.doubts...) }
