package accesslog

import (
	"slices"

	"stormwatch/model/observe"
)

const (
	// A log has a rhythm once it has had this many lines, over this long.
	rhythmLines, rhythmSpan = 10, 60 * second
	// Lines that come at random leave a gap of this many mean gaps once in a million.
	chanceGaps = 14
	// The rate of lines is that of about the last rateSpan.
	rateSpan = 900 * second
	// Lateness is remembered for one to two times this.
	lagMemory = 600 * second
)

// pulse is how often a file gets a line, by the lines' own times.
type pulse struct {
	// There were so many lines between from and last.
	from, last observe.Millis
	lines      float64
	longestGap observe.Millis
}

func (p *pulse) beat(at observe.Millis) {
	if p.last == 0 {
		p.from, p.last = at, at
	}
	gap := at - p.last
	if p.hasRhythm() { // one failure of the logging must not excuse the next
		gap = min(gap, p.usualQuiet())
	}
	p.longestGap, p.last, p.lines = max(p.longestGap, gap), max(p.last, at), p.lines+1
	if p.last-p.from > 2*rateSpan && p.lines > 2*rhythmLines {
		p.from, p.lines = p.from+(p.last-p.from)/2, p.lines/2
	}
}

func (p *pulse) hasRhythm() bool { return p.lines >= rhythmLines && p.last-p.from >= rhythmSpan }

// usualQuiet is the longest that the file can be expected to go without a line.
func (p *pulse) usualQuiet() observe.Millis {
	return max(second, 3*p.longestGap, observe.Millis(chanceGaps*float64(p.last-p.from)/max(p.lines, 1)))
}

// lag is how late a file's lines come. It takes three lines to raise it, so that a stray one holds nothing up.
type lag struct {
	since  observe.Millis
	latest [3]observe.Millis
	before observe.Millis
}

func (l *lag) add(late observe.Millis) {
	if late > l.latest[0] {
		l.latest[0] = late
		slices.Sort(l.latest[:])
	}
}

func (l *lag) at(now observe.Millis) observe.Millis {
	if l.since == 0 {
		l.since = now
	} else if now-l.since > lagMemory {
		*l = lag{since: now, before: l.latest[0]}
	}
	// Times in whole seconds look late by up to one.
	if late := max(l.before, l.latest[0]); late > 3*second/2 {
		return late + second
	}
	return 0
}
