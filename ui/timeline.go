package ui

import (
	"slices"
	"time"

	"stormwatch/model/view"
	"stormwatch/themes"
)

// windows are the lengths of time that the charts can show.
var windows = []time.Duration{
	30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour, day, 2 * day, 4 * day, 8 * day,
}

const day = 24 * time.Hour

// recent is how long the automatic window looks back when no storm is going on.
const recent = 15 * time.Minute

// autoWindow shows the latest storm with the calm before it, or else what there is of recent time.
func autoWindow(s *view.Snapshot) time.Duration {
	var wanted time.Duration
	if len(s.History) > 0 {
		wanted = min(recent, s.Time.Sub(s.History[0].From))
	}
	if storm := s.Storm; storm != nil {
		if age := s.Time.Sub(storm.Onset); storm.Recovered == nil || age < recent {
			wanted = age + age/10
		}
	}
	i, _ := slices.BinarySearch(windows, wanted)
	return windows[min(i, len(windows)-1)]
}

// timeline is a snapshot's history, cut into the columns of one chart.
type timeline struct {
	window time.Duration
	points []view.Point
}

func (d *dashboard) timeline(columns int) timeline {
	return newTimeline(d.shown.History, d.shown.Time, d.timeWindow(), columns)
}

func newTimeline(h view.History, now time.Time, window time.Duration, columns int) timeline {
	// Columns keep their place in time. Otherwise a chart's shape would shimmer as it scrolls.
	step := window / time.Duration(max(1, columns))
	to := now.Add(step - 1).Truncate(step)
	return timeline{window, h.Resample(to.Add(-step*time.Duration(columns)), to, columns)}
}

func (t timeline) series(value func(view.Point) float64) []float64 {
	values := make([]float64, len(t.points))
	for i, p := range t.points {
		values[i] = value(p)
	}
	return values
}

// label writes the time axis into the border below a plot.
func (t timeline) label(border canvas) {
	parts := 2
	if border.width >= 60 {
		switch parts = 3; {
		case t.window == 5*time.Minute:
			parts = 5
		case t.window == 2*time.Minute, t.window > day:
			parts = 4
		}
	}
	axis(border, parts, func(part int) string {
		if part == parts {
			return "now"
		}
		return "-" + briefSpan(t.window*time.Duration(parts-part)/time.Duration(parts))
	})
}

// marked lists the kinds of log entry that charts show. In a shared column the last one wins.
var marked = []view.LogKind{view.LogMark, view.LogPublish, view.LogRestart, view.LogDeploy, view.LogStorm}

// mark draws events behind what a plot already holds: a glyph as high as there is room, and a rule below it.
func (t timeline) mark(plot canvas, log []view.LogEntry) {
	found := make([]int, len(t.points))
	for _, entry := range log {
		rank := slices.Index(marked, entry.Kind) + 1
		if rank == 0 {
			continue
		}
		x, _ := slices.BinarySearchFunc(t.points, entry.At, func(p view.Point, at time.Time) int { return p.To.Compare(at) })
		if x < len(t.points) && entry.At.After(t.points[x].From) {
			found[x] = max(found[x], rank)
		}
	}
	for x, rank := range found {
		if rank == 0 {
			continue
		}
		sign := logSign(marked[rank-1])
		y := 0
		for y < plot.height && !slices.Contains([]string{blank.glyph, capGlyph, expectedGlyph}, plot.row(y)[x].glyph) {
			y++
		}
		if y == plot.height { // the line fills the column, and its ends must stay in sight
			y /= 2
		}
		plot.set(x, y, sign.text, sign.style)
		for ; y < plot.height; y++ {
			plot.underlay(x, y, "┊", sign.style)
		}
	}
}

func logSign(kind view.LogKind) span {
	switch kind {
	case view.LogStorm:
		return span{themes.GlyphStorm, bad}
	case view.LogRecovered:
		return span{themes.GlyphGood, accent}
	case view.LogAction:
		return span{themes.GlyphCurrent, accent}
	case view.LogPublish:
		return span{themes.GlyphPublish, second}
	case view.LogRestart:
		return span{themes.GlyphRestart, warn}
	case view.LogDeploy:
		return span{themes.GlyphDeploy, accent}
	case view.LogMark:
		return span{themes.GlyphMark, normal}
	case view.LogWarning:
		return span{themes.GlyphWarn, warn}
	default:
		return span{"·", muted}
	}
}
