package ui

import (
	"math"

	"github.com/charmbracelet/x/ansi"

	"stormwatch/model/view"
)

const (
	capGlyph      = "╌"
	expectedGlyph = "·"
	rangeGlyph    = "▒"
	noAnswer      = "No source has answered yet."
)

func panelTitle(key, name string) line { return line{{key + " ", accent}, {name, bold}} }

// origin says whether a figure is only a lower bound, what more there is to say, and which layer it comes from.
func origin(o view.Origin, more ...line) []line {
	if o.Partial {
		more = append([]line{text(warn, "lower bound")}, more...)
	}
	return append(more, text(muted, o.Layer))
}

// routeNote cuts a long route short, where leaving it out would hide that one was chosen.
func routeNote(route string, room int) line {
	return labelled("route", ansi.Truncate(route, max(4, room-len("route ")), "…"))
}

// whyEmpty says why a chart has nothing in it, and which flag would fill it.
func whyEmpty(s *view.Snapshot, o view.Origin, flag string) string {
	if o.Layer == "" && answered(s) {
		return "Not exported. Name its metric with " + flag + ", or add --probe."
	}
	if o.Layer == "" {
		return noAnswer
	}
	return "Nothing was measured in this window."
}

func whyNoStreams(s *view.Snapshot) string {
	if s.Streams.Layer == "" && s.Clients.Logged > 0 {
		return "A log has a stream only once it ends. Add --prometheus to count the open ones."
	}
	return whyEmpty(s, s.Streams.Origin, "--active")
}

func answered(s *view.Snapshot) bool {
	for _, source := range s.Sources {
		if source.Age != nil {
			return true
		}
	}
	return false
}

// drawStreams charts the open streams against those expected, with their range, and their cap.
func (d *dashboard) drawStreams(c canvas) {
	s := d.shown
	title := panelTitle("1", "Active streams")
	inside := c.box(faint, title, origin(s.Streams.Origin, routeNote(s.Streams.Route, c.width-title.width()-6))...)
	labels, plot := inside.splitLeft(gutter)
	t := d.timeline(plot.width)
	expected, caps := t.series(func(p view.Point) float64 { return p.Expected }), t.series(func(p view.Point) float64 { return p.Cap })
	peak, found := highest(t.series(func(p view.Point) float64 { return p.ActiveHigh }))
	if !found {
		explain(inside, whyNoStreams(s))
		return
	}
	// A cap far above the streams is left off, or it would flatten them against the floor.
	for x := range caps {
		if caps[x] > 4*max(peak, 1) {
			caps[x] = math.NaN()
		}
	}
	limit, capped := highest(caps)
	wanted, _ := highest(expected, t.series(func(p view.Point) float64 { return p.ExpectedHigh }))
	scale := newScale(max(peak, limit, wanted), plot.height)
	scale.label(labels)
	active := scale.plotRange(plot, t.points, accent|bold)
	for x := range t.points {
		if atCap(active[x], caps[x]) {
			restyle(plot, x, warn|bold)
		}
		if measured(expected[x]) && expected[x] > 0 {
			plot.underlay(x, scale.y(expected[x]), expectedGlyph, second|bold)
		}
		if measured(caps[x]) {
			plot.underlay(x, scale.y(caps[x]), capGlyph, warn)
		}
	}
	t.mark(plot, s.Log)
	nameExpected(plot)
	scale.shade(plot, active, faint)
	banded := scale.band(plot, t.points)
	t.label(below(c, plot))
	if legend := c.part(1, c.height-1, gutter, 1); capped {
		legend.write(0, 0, text(warn, capGlyph+" cap "))
	} else if banded {
		legend.write(0, 0, text(second, rangeGlyph).and(muted, "range"))
	}
}

// band fills the range of the expected streams, where it is wide enough to matter. It reports whether it drew any.
func (s scale) band(c canvas, points []view.Point) (drawn bool) {
	for x, p := range points {
		if !measured(p.ExpectedHigh) || p.ExpectedHigh-p.ExpectedLow < p.ExpectedHigh/10 {
			continue
		}
		for y := s.y(p.ExpectedHigh); y <= s.y(p.ExpectedLow); y++ {
			c.underlay(x, y, rangeGlyph, second)
			drawn = drawn || c.row(y)[x].glyph == rangeGlyph
		}
	}
	return drawn
}

// nameExpected writes the name of the expected line into its last stretch that is long enough.
func nameExpected(plot canvas) {
	const name = "expected"
	for y := range plot.height {
		for x, run := plot.width-1, 0; x >= 0; x-- {
			if run++; plot.row(y)[x].glyph != expectedGlyph {
				run = 0
			}
			if run == len(name)+2 {
				plot.write(x+1, y, text(second, name))
				return
			}
		}
	}
}

// atCap allows for the few slots that are free at any instant while a server sheds.
func atCap(active, limit float64) bool { return active >= 0.99*limit }

func capStyle(active, limit *int64) style {
	return styleIf(active != nil && limit != nil && atCap(float64(*active), float64(*limit)), warn)
}

// extremes picks for each column the end of its range that is further from the column before, so that
// the line follows a dip as well as a peak.
func extremes(points []view.Point) []float64 {
	values := make([]float64, len(points))
	for i, p := range points {
		values[i] = p.ActiveHigh
		if i > 0 && values[i-1]-p.ActiveLow > p.ActiveHigh-values[i-1] {
			values[i] = p.ActiveLow
		}
	}
	return values
}
