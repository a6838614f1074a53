package accesslog

import (
	"cmp"

	"stormwatch/model/observe"
)

const (
	// More unreadable lines than one in this many are a reason to doubt a log.
	unreadableOneIn = 20
	// Of a live log's lines, the older ones count for half after each recentLines.
	recentLines = 200
)

// tally is what a parser keeps about one file.
type tally struct {
	lines, unreadable int
	// recent and recentUnreadable count the latest lines, and unreadableRun those since one could be read.
	recent, recentUnreadable, unreadableRun int
	// latest is the time of the line that was read last.
	latest observe.Millis
	// shift is added to each time, to correct a live log's clock.
	shift observe.Millis
	// dated, if set, learns the time of each request.
	dated func(observe.Millis)
}

func (t *tally) count(readable bool) {
	if t.recent >= 2*recentLines {
		t.recent, t.recentUnreadable = t.recent/2, t.recentUnreadable/2
	}
	if t.lines, t.recent = t.lines+1, t.recent+1; readable {
		t.unreadableRun = 0
	} else {
		t.unreadable, t.recentUnreadable, t.unreadableRun = t.unreadable+1, t.recentUnreadable+1, t.unreadableRun+1
	}
}

// span is the times of the earliest and the latest line.
type span struct{ first, last observe.Millis }

func (s *span) add(at observe.Millis) {
	s.first, s.last = min(cmp.Or(s.first, at), at), max(s.last, at)
}
