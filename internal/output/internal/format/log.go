package format

import (
	"slices"

	"stormwatch/model/view"
)

// NewEntries returns what a log has gained. It does not go by place: the log is trimmed from the front, and
// both a backfill and a storm's onset put entries before those already seen.
func NewEntries(before, now []view.LogEntry) (entries []view.LogEntry) {
	if len(now) == 0 || len(before) == len(now) && before[0] == now[0] {
		return nil
	}
	before = before[max(0, slices.Index(before, now[0])):]
	for len(before) > 0 && len(now) > 0 && before[0] == now[0] {
		before, now = before[1:], now[1:]
	}
	seen := make(map[view.LogEntry]bool, len(before))
	for _, entry := range before {
		seen[entry] = true
	}
	for _, entry := range now {
		if !seen[entry] {
			entries = append(entries, entry)
		}
	}
	return entries
}
