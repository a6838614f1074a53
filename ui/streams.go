package ui

import (
	"math"

	"stormwatch/model/view"
)

const (
	capGlyph = "╌"
	noAnswer = "No source has answered yet."
)

func panelTitle(key, name string) line { return line{{key + " ", accent}, {name, bold}} }

// origin says which layer a figure comes from, and whether it is only a lower bound.
func origin(o view.Origin) []line {
	if o.Partial {
		return []line{text(warn, "lower bound"), text(muted, o.Layer)}
	}
	return []line{text(muted, o.Layer)}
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

func answered(s *view.Snapshot) bool {
	for _, source := range s.Sources {
		if source.Age != nil {
			return true
		}
	}
	return false
}

// drawStreams charts the open streams against their cap.
func (d *dashboard) drawStreams(c canvas) {
	s := d.shown
	inside := c.box(faint, panelTitle("1", "Active streams"), origin(s.Streams.Origin)...)
	labels, plot := inside.splitLeft(gutter)
	t := newTimeline(s, d.timeWindow(), plot.width)
	active, caps := extremes(t.points), t.series(func(p view.Point) float64 { return p.Cap })
	peak, found := highest(t.series(func(p view.Point) float64 { return p.ActiveHigh }))
	if !found {
		explain(inside, whyEmpty(s, s.Streams.Origin, "--active"))
		return
	}
	// A cap far above the streams is left off, or it would flatten them against the floor.
	for x := range caps {
		if caps[x] > 4*max(peak, 1) {
			caps[x] = math.NaN()
		}
	}
	limit, capped := highest(caps)
	scale := newScale(max(peak, limit), plot.height)
	scale.label(labels)
	scale.plot(plot, active, accent|bold)
	for x, p := range t.points {
		if measured(p.ActiveHigh) {
			for y := scale.y(p.ActiveHigh); y <= scale.y(p.ActiveLow); y++ {
				plot.underlay(x, y, "│", accent|bold)
			}
		}
		if atCap(active[x], caps[x]) {
			restyle(plot, x, warn|bold)
		}
		if measured(caps[x]) {
			plot.underlay(x, scale.y(caps[x]), capGlyph, warn)
		}
	}
	t.mark(plot, s.Log)
	scale.shade(plot, active, faint)
	t.label(below(c, plot))
	if capped {
		c.part(1, c.height-1, gutter, 1).write(0, 0, text(warn, capGlyph+" cap "))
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
